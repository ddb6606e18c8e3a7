import { z } from 'zod';
import { clusterDomain, label, MAX_DOMAINS, MAX_TTL, POD_MODES, ROUTABLE } from '../config/fields.ts';
import { canonicalAddress } from '../dns/address.ts';
import { isDomain, parseName } from '../dns/name.ts';
import { KEY_SPACE } from './hash.ts';
import * as limits from './limits.ts';
import type { ClusterManifest } from './manifest.ts';
import { type Families, type Family, isSummary, POLICIES, PROTOCOLS } from './rows.ts';

export const format = z.literal(limits.FORMAT, `this Worker reads format ${limits.FORMAT}: upgrade it`);
export const hash = z.string().regex(/^[0-9a-f]{32}$/, 'must be 32 hex digits');

/** ExternalName targets in the wild hold underscores, so this is wider than a hostname. */
export function isAliasTarget(text: string): boolean {
  return /^[-a-z0-9_.]+$/.test(text) && parseName(text) === text;
}

const isAddress = (text: string): boolean => canonicalAddress(text) === text;
const address = z.string().refine(isAddress, 'must be an IP address in its shortest form');
const addressOrHost = z.string().refine((text) => isAddress(text) || isDomain(text), 'must be an address or hostname');
const serviceKey = z
  .string()
  .refine((key) => isDomain(key) && key.split('.').length === 2, 'must be <service>.<namespace>');
const block = z.string().regex(/^(\d{1,3}\.\d{1,3}\.\d{1,3}|[0-9a-f]{30})$/, 'must be an address less its last byte');
const labelOrEmpty = z.union([z.literal(''), label]);
const lastByte = z.int().min(0).max(255);
const since = z.int().min(0);
const rank = z.int().min(0).max(limits.MAX_RANK);
const ips = z.array(address).max(2);
const ports = z.array(z.tuple([labelOrEmpty, z.enum(PROTOCOLS), z.int().min(1).max(65_535)])).max(limits.MAX_PORTS);

const endpoints = z.strictObject({
  ports,
  endpoints: z
    .array(z.union([address, z.tuple([address, label])]))
    .min(1)
    .max(limits.ENDPOINTS_PER_ROW),
});
const service = z.strictObject({
  ips,
  ports,
  alias: z.string().refine(isAliasTarget, 'must be a DNS name').exactOptional(),
});
const shared = z.strictObject({
  ips,
  ports,
  exported: z.boolean(),
  ready: z.boolean(),
  since,
  externalIPs: z.array(address).max(limits.MAX_OUTSIDE_ADDRESSES),
  balancer: z.array(addressOrHost).max(limits.MAX_OUTSIDE_ADDRESSES),
  staticIp: z.boolean(),
  policy: z.enum(POLICIES),
  priority: rank,
  weight: rank,
});

function entries<Row>(key: z.ZodType<string>, row: z.ZodType<Row>): z.ZodType<[string, Row[]][]> {
  const rows = z.array(row).min(1);
  const oneHead = (list: Row[]): boolean => key !== serviceKey || (list as object[]).filter(isSummary).length <= 1;
  return z.array(z.tuple([key, rows.refine(oneHead, 'describes one service twice')])).min(1);
}

export const FAMILY_ENTRIES: { [F in Family]: z.ZodType<[string, Families[F][]][]> } = {
  namespaces: entries(label, labelOrEmpty),
  services: entries(serviceKey, z.union([endpoints, service])),
  reverse: entries(block, z.tuple([lastByte, serviceKey, labelOrEmpty.optional()])),
  pods: entries(block, z.tuple([lastByte, label])),
  imports: entries(serviceKey, service),
  shared: entries(serviceKey, z.union([endpoints, shared])),
  labels: entries(label, z.strictObject({ service: serviceKey, since })),
  parents: entries(z.string().regex(/^(app|(svc|lb|import)\/[-a-z0-9]{1,63})$/), z.strictObject({})),
};

const identifier = z.string().regex(/^[a-z][a-zA-Z0-9]{0,31}$/, 'must be a short word');

/** All that can be checked of a family that a later release added. */
export const shardEnvelope = z.strictObject({
  format,
  family: identifier,
  entries: z.array(z.tuple([z.string().max(256), z.array(z.unknown())])).min(1),
});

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
  .refine(
    (list) => list[0]?.[0] === 0 && list.every(([start], at) => start > (list[at - 1]?.[0] ?? -1)),
    'must start at 0 and ascend',
  );

export const place = z.strictObject({ zone: label.exactOptional(), region: label.exactOptional() });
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
