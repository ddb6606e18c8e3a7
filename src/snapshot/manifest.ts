import { z } from 'zod';
import { POD_MODES, ROUTABLE } from '../config/fields.ts';
import { KEY_SPACE, keyPosition } from './hash.ts';

export interface Place {
  zone?: string;
  region?: string;
}

/** What holds for a cluster as a whole. A push is checked more strictly than this, in `api/push-schemas.ts`. */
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

/** Clusters that were given no `--network` are all on this one, so they are only assumed to reach each other. */
export const UNDECLARED_NETWORK = 'default';

export type Facts = z.output<typeof storedFacts>;

export interface Warning {
  object: string;
  message: string;
}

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

export interface ClusterManifest extends Manifest {
  facts: Facts;
  counts: Record<string, number>;
  warnings: Warning[];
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
