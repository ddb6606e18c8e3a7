import { z } from 'zod';
import { format, hash } from './push-schemas.ts';

/** Any request's body, after decompression: the largest manifest with every character escaped. */
export const MAX_BODY_BYTES = 1024 * 1024 + 4096;
export const MAX_SHARDS_PER_UPLOAD = 64;

const holder = z
  .string()
  .regex(/^[-\w.]{1,128}$/)
  .describe('Names one watcher, for the lease.');

const report = {
  format,
  uid: z.string().min(1).max(128).nullable().describe("The kube-system namespace's UID, if it is known."),
  intervalSeconds: z
    .number()
    .min(1)
    .max(365 * 86_400)
    .describe('How often the exporter promises to report.'),
};

export const uploadRequest = z.strictObject({
  format,
  shards: z
    .array(z.strictObject({ hash, text: z.string() }))
    .min(1)
    .max(MAX_SHARDS_PER_UPLOAD),
});

const looksUp = z.boolean().optional().describe('The exporter will look new hostnames up in the real zone.');

export const commitRequest = z.strictObject({
  ...report,
  base: z.int().min(0).describe('The revision that was current before the listing began.'),
  manifest: z.string().describe('The manifest, as compact JSON.'),
  force: z.boolean().default(false).describe('Do not hold the push, whatever it deletes.'),
  unlisted: z
    .array(z.string().max(32))
    .max(32)
    .optional()
    .describe("Those of the head's `kinds` that the files behind this push have no object of."),
  sourcesOff: z
    .array(z.string().max(32))
    .max(32)
    .optional()
    .describe('The sources of hostnames that the exporter was told not to read. Losing their hostnames is not held.'),
  looksUp,
  holder: holder.optional(),
});

export const heartbeatRequest = z.strictObject({
  ...report,
  manifest: hash.describe('The hash of the manifest that the exporter vouches for.'),
  looksUp,
  holder: holder.optional(),
});

export const leaseRequest = z.strictObject({
  ...report,
  holder,
  claim: z.boolean().optional().describe('A change is waiting, so take the lease if its owner has fallen silent.'),
});
export const releaseRequest = z.strictObject({ format, holder });

export const head = z.object({
  revision: z.int(),
  manifest: hash.nullable(),
  shards: z.array(hash).describe('The shards that need not be sent again.'),
  kinds: z.array(z.string()).optional().describe('The kinds that the revision is known to have objects of.'),
});

export const receipt = z.object({
  revision: z.int(),
  changed: z.boolean(),
  hasLookUps: z.literal(true).optional().describe('Some claims will not answer until their names are looked up.'),
});

export type CommitRequest = z.output<typeof commitRequest>;
export type HeartbeatRequest = z.output<typeof heartbeatRequest>;
export type LeaseRequest = z.output<typeof leaseRequest>;
export type Report = Omit<HeartbeatRequest, 'manifest'>;
export type Head = z.output<typeof head>;
export type Receipt = z.output<typeof receipt>;
