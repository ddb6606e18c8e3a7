import { z } from 'zod';
import { clusterDomain, label, MAX_DOMAINS, MAX_TTL, POD_MODES, ROUTABLE } from '../config/fields.ts';
import { PUSH_FORMAT } from '../snapshot/formats.ts';
import { KEY_SPACE } from '../snapshot/hash.ts';
import * as limits from '../snapshot/limits.ts';
import type { Bucket, ClusterManifest } from '../snapshot/manifest.ts';

export const format = z.literal(PUSH_FORMAT, `this Worker reads format ${PUSH_FORMAT}: upgrade it`);
export const hash = z.string().regex(/^[0-9a-f]{32}$/, 'must be 32 hex digits');

const identifier = z.string().regex(/^[a-z][a-zA-Z0-9]{0,31}$/, 'must be a short word');

/** The envelope says which family's schema the entries must fit. */
export const shardEnvelope = z.strictObject({
  format,
  family: identifier,
  entries: z.array(z.tuple([z.string().max(256), z.array(z.unknown())])).min(1),
});

function coversKeySpace(list: Bucket[]): boolean {
  const starts = list.map(([start]) => start);
  return starts[0] === 0 && starts.every((start, at) => start > (starts[at - 1] ?? -1));
}

const position = z
  .int()
  .min(0)
  .max(KEY_SPACE - 1);
const buckets = z
  .array(
    z.tuple([position], hash).refine((bucket) => bucket.length <= limits.MAX_BUCKET_SHARDS + 1, {
      error: `one name holds more than ${limits.MAX_BUCKET_SHARDS} shards of data`,
    }),
  )
  .max(limits.MAX_SHARDS)
  .refine(coversKeySpace, 'must start at 0 and ascend');

const place = z.strictObject({ zone: label.exactOptional(), region: label.exactOptional() });
const warningText = z.string().max(limits.MAX_WARNING_LENGTH);
export const warning = z.strictObject({ object: warningText, message: warningText });

function smallRecord<Value>(value: z.ZodType<Value>): z.ZodType<Record<string, Value>> {
  return z.record(identifier, value).refine((record) => Object.keys(record).length <= 32, 'has more than 32 fields');
}

export const clusterManifest: z.ZodType<ClusterManifest> = z.strictObject({
  format,
  facts: z.strictObject({
    domains: z.array(clusterDomain).min(1).max(MAX_DOMAINS),
    domainSource: z.string().max(64),
    places: z.array(place).max(limits.MAX_PLACES),
    network: label,
    routable: z.enum(ROUTABLE),
    pods: z.enum(POD_MODES),
    ttl: z.int().min(0).max(MAX_TTL),
  }),
  counts: smallRecord(z.int().min(0)),
  warnings: z.array(warning).max(limits.MAX_WARNINGS),
  families: smallRecord(z.strictObject({ keys: z.int().min(0), buckets })),
});
