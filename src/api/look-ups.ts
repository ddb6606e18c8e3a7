// A new claim answers once its exporter has looked its name up in the real zone. That follows the push, so that a slow
// resolver delays nothing else.

import { z } from 'zod';
import { label } from '../config/fields.ts';
import { hostnameKey } from '../snapshot/families/hostnames.ts';
import { format, hash } from './push-schemas.ts';

export const LOOK_UPS_PER_PAGE = 256;
export const MAX_FOUND = 16;

const subject = z.object({
  name: hostnameKey,
  namespace: label,
  version: hash.describe("This changes with the claims' addresses, so that a late finding is not taken for theirs."),
});

const lookUp = subject.extend({
  values: z.array(z.string()).describe("The claims' addresses and hostnames."),
  wildcard: z.string().optional().describe('The wildcard that could stand for the name in the real zone.'),
});

export const lookUpFilter = z.object({ after: hostnameKey.optional().describe('The `next` of the page before.') });

export const lookUpPage = z.object({ lookUps: z.array(lookUp), next: z.string().nullable() });

const finding = subject.extend({
  outcome: z
    .enum(['clear', 'elsewhere', 'unknown'])
    .describe('With `clear`, the real zone has no record of its own that leads away from the claims.'),
  found: z
    .array(z.string().regex(/^[ -~]{1,1024}$/))
    .max(MAX_FOUND)
    .optional()
    .describe('Where else the name points.'),
});

export const findingsRequest = z.strictObject({ format, findings: z.array(finding).min(1).max(LOOK_UPS_PER_PAGE) });

export type LookUp = z.output<typeof lookUp>;
export type LookUpFilter = z.output<typeof lookUpFilter>;
export type LookUpPage = z.output<typeof lookUpPage>;
export type LookUpFinding = z.output<typeof finding>;
