import { createHash } from 'node:crypto';
import { z } from 'zod';
import { POD_MODES, ROUTABLE } from '../config/fields.ts';
import type { StoredWarning } from './warnings.ts';

/** Synchronous, so that the Registry can hash inside a transaction. */
export function sha256(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}

/** The name of a shard or manifest: the first 128 bits of its SHA-256. */
export function contentHash(text: string): string {
  return sha256(text).slice(0, 32);
}

export const KEY_SPACE = 2 ** 32;

/** Where a key falls in the key space: FNV-1a, then MurmurHash3's finaliser to spread the high bits. */
export function keyPosition(key: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 0;
}

export interface Place {
  zone?: string;
  region?: string;
}

/** What holds for a cluster as a whole. A push is checked more strictly than this, in `api/push.ts`. */
export const storedFacts = z.object({
  domains: z.array(z.string()),
  domainSource: z.string(),
  /** Every zone that the cluster spans. The first has the most nodes. */
  places: z.array(z.object({ zone: z.string().exactOptional(), region: z.string().exactOptional() })),
  network: z.string(),
  routable: z.enum(ROUTABLE),
  pods: z.enum(POD_MODES),
  ttl: z.int(),
});

/** Clients with no home are on this network. Clusters may be on it without anybody having said that they reach each other. */
export const UNDECLARED_NETWORK = 'default';

/** Names a network for a new cluster. Clusters often share a pod range, so sharing a network is never assumed. */
export function ownNetworkOf(id: string, inUse: string[]): string {
  const taken = new Set([UNDECLARED_NETWORK, ...inUse]);
  let network = id;
  for (let count = 1; taken.has(network); count++) network = `${id.slice(0, 54)}-own${count > 1 ? count : ''}`;
  return network;
}
export type Facts = z.output<typeof storedFacts>;

/** A bucket covers the keys from `start` up to the next bucket's. It has one shard, or several if one key is huge. */
export type Bucket = [start: number, ...shards: string[]];

export interface FamilyIndex {
  keys: number;
  buckets: Bucket[];
}

export interface Manifest {
  format: number;
  families: Record<string, FamilyIndex>;
}

/** Where hostnames come from, as `--sources` names it. Each record maps the name of a kind to its tag. */
export interface HostSource {
  name: string;
  /** The objects of these kinds make claims. */
  kinds: Record<string, string>;
  /** Those claims depend on the objects of these kinds too. */
  needs: Record<string, string>;
}

export interface ClusterManifest extends Manifest {
  facts: Facts;
  counts: Record<string, number>;
  warnings: StoredWarning[];
  /** These are the sources of hostnames that the exporter reads. */
  sources?: HostSource[] | undefined;
}

export interface Shard<Row = unknown> {
  format: number;
  family: string;
  entries: [key: string, rows: Row[]][];
}

/** A part of the key space, from `start` up to but not including `end`. */
export interface KeyRange {
  start: number;
  end: number;
}

export function liesIn({ start, end }: KeyRange, key: string): boolean {
  const position = keyPosition(key);
  return position >= start && position < end;
}

/** Finds the bucket that a key falls in, by binary search. */
export function bucketIndexOf(buckets: Bucket[], key: string): number {
  const position = keyPosition(key);
  let low = 0;
  let high = buckets.length - 1;
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (startOf(buckets[middle]) <= position) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Past the last bucket, this gives the end of the key space. */
function startOf(bucket: Bucket | undefined): number {
  const [start] = bucket ?? [KEY_SPACE];
  return start;
}

export function rangeOf(buckets: Bucket[], index: number): KeyRange {
  return { start: startOf(buckets[index]), end: startOf(buckets[index + 1]) };
}

export function shardsIn(bucket: Bucket | undefined): string[] {
  return (bucket?.slice(1) ?? []) as string[];
}

export function bucketsOf(manifest: Manifest | undefined, family: string): Bucket[] {
  return manifest?.families[family]?.buckets ?? [];
}

export function allShardsOf(manifest: Manifest): string[] {
  return Object.values(manifest.families).flatMap(({ buckets }) => buckets.flatMap(shardsIn));
}

/** Joins the shards of one or more buckets, in their order, into one map. */
export function mergeShards<Row>(shards: Shard<Row>[]): Map<string, Row[]> {
  const merged = new Map<string, Row[]>();
  for (const { entries } of shards) {
    for (const [key, rows] of entries) merged.set(key, merged.get(key)?.concat(rows) ?? rows);
  }
  return merged;
}

// A manifest's `counts` also carry marks, which count nothing. They say which kinds the snapshot has objects of.

type Counts = ClusterManifest['counts'];

const KIND_MARK = 'has';

export const ENDPOINT_SLICES_TAG = 'EndpointSliceDiscovery';

/** Gives the marks that say which kinds a snapshot has objects of. Each kind is named by its tag. */
export function marksForKinds(tags: string[]): Counts {
  return Object.fromEntries(tags.map((tag) => [KIND_MARK + tag, 1]));
}

/** Gives the counts that people and metrics are shown, which are all but the marks. */
export function shownCounts(manifest: ClusterManifest | undefined): Counts {
  const entries = Object.entries(manifest?.counts ?? {});
  return Object.fromEntries(entries.filter(([key]) => !isKindMark(key)));
}

/** Gives the tags that `marksForKinds` was given. */
export function markedKinds(counts: Counts): string[] {
  return Object.keys(counts)
    .filter(isKindMark)
    .map((mark) => mark.slice(KIND_MARK.length));
}

function isKindMark(key: string): boolean {
  return key.startsWith(KIND_MARK);
}
