import { z } from 'zod';
import { isoTime } from '../base/clock.ts';
import { clusterId } from '../config/fields.ts';
import type { DrainTerms } from '../snapshot/drains.ts';

// The contract of `clusters drain` and `names drain`.

export const MAX_DRAIN_DAYS = 365;

/** Reasons are short because they are in the catalog, which every isolate reads whole. */
export const drainReason = z.string().regex(/^\P{C}{1,200}$/u, 'must be 1 to 200 printable characters');

export const drainRequest = z.strictObject({
  reason: drainReason.optional().describe('For operators. No DNS reply holds it.'),
  forSeconds: z
    .number()
    .min(1)
    .max(MAX_DRAIN_DAYS * 86_400)
    .optional()
    .describe('Without this, the drain lasts until it is undone.'),
});

export const nameDrainRequest = drainRequest.extend({ cluster: clusterId });
export const nameUndrainRequest = z.strictObject({ cluster: clusterId });

export const drainInfo = z.object({
  reason: z.string().nullable().describe('Null for a token that is limited to namespaces.'),
  until: z.iso.datetime().nullable(),
});

export const nameDrainInfo = drainInfo.extend({ kind: z.enum(['service', 'hostname']), name: z.string() });

export const drainOutcome = z.object({
  name: z.string(),
  cluster: z.string(),
  changed: z.boolean(),
  until: z.iso.datetime().nullable(),
  fault: z.string().nullable().describe('Why the cluster is now unhealthy for the name, if it is.'),
  hostnames: z.array(z.string()).describe('Those that a service is a backend of, which its drain covers too.'),
  failingOpen: z.array(z.string()).describe('Those of the names covered that now have no healthy cluster.'),
});

export type DrainRequest = z.output<typeof drainRequest>;
export type DrainInfo = z.output<typeof drainInfo>;
export type NameDrainInfo = z.output<typeof nameDrainInfo>;
export type DrainOutcome = z.output<typeof drainOutcome>;

export function drainInfoOf({ reason, until }: DrainTerms): DrainInfo {
  return { reason: reason ?? null, until: until === undefined ? null : isoTime(until) };
}
