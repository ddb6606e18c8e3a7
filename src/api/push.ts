// The push protocol: what an exporter sends, and what it is told.

import { z } from 'zod';
import { clusterDomain, label, MAX_DOMAINS, MAX_TTL, POD_MODES, ROUTABLE } from '../config/fields.ts';
import { hostnameKey } from '../snapshot/families/hostnames.ts';
import { PUSH_FORMAT } from '../snapshot/formats.ts';
import * as limits from '../snapshot/limits.ts';
import { type Bucket, type ClusterManifest, KEY_SPACE, storedFacts } from '../snapshot/manifest.ts';
import { mention } from '../snapshot/warnings.ts';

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

const storedWarning = warning.extend({
  namespace: warningText.optional(),
  mentions: z.array(mention).max(8).optional(),
});
const tagsByKind = z.record(z.string().max(63), z.string().max(32));

function smallRecord<Value>(value: z.ZodType<Value>): z.ZodType<Record<string, Value>> {
  return z.record(identifier, value).refine((record) => Object.keys(record).length <= 64, 'has more than 64 fields');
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
  warnings: z.array(storedWarning).max(limits.MAX_WARNINGS),
  sources: z
    .array(z.strictObject({ name: label, kinds: tagsByKind, needs: tagsByKind }))
    .max(32)
    .optional(),
  families: smallRecord(z.strictObject({ keys: z.int().min(0), buckets })),
});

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
  isFiltered: z.boolean().optional().describe('The exporter was told to leave some namespaces out.'),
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
  claim: z.boolean().optional().describe('A change is waiting, so take the lease if its leader has fallen silent.'),
});
export const releaseRequest = z.strictObject({ format, holder });

export const head = z.object({
  revision: z.int(),
  manifest: hash.nullable(),
  shards: z.array(hash).describe('The shards that need not be sent again.'),
  kinds: z.array(z.string()).optional().describe('The kinds that the revision is known to have objects of.'),
  stored: z
    .object({ facts: storedFacts, intervalSeconds: z.number() })
    .optional()
    .describe("The cluster's settings, if it has pushed before."),
  ownNetwork: label.optional().describe('For a new cluster, a network that no other is on.'),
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

// A new claim answers once its exporter has looked its name up in the real zone. That follows the push, so that a slow
// resolver delays nothing else.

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

/** What a commit needs to know of a shard, to check the manifest without parsing it again. */
export interface ShardSummary {
  family: string;
  lowest: number;
  highest: number;
}

export interface CheckedShard {
  hash: string;
  text: string;
  summary: ShardSummary;
}
