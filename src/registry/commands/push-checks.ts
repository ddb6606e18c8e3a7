// What a push must satisfy. An isolate checks each shard and manifest by itself, and the Registry checks how they fit
// together.

import { Buffer } from 'node:buffer';
import { z } from 'zod';
import { Problem, parseRequestJson, validRequest } from '../../api/problem.ts';
import { type CheckedShard, clusterManifest, type Report, type ShardSummary, shardEnvelope } from '../../api/push.ts';
import { blobKey } from '../../snapshot/catalog.ts';
import { FAMILIES } from '../../snapshot/families/index.ts';
import { MAX_MANIFEST_BYTES, MAX_SHARD_BYTES, MAX_SHARDS, MAX_SNAPSHOT_BYTES } from '../../snapshot/limits.ts';
import {
  allShardsOf,
  type ClusterManifest,
  contentHash,
  keyPosition,
  type Manifest,
  rangeOf,
  shardsIn,
} from '../../snapshot/manifest.ts';
import type { Blob } from '../../snapshot/partition.ts';
import type { Family } from '../../snapshot/rows.ts';
import type { State } from '../store/state.ts';

const entriesSchemas = new Map<Family, z.ZodType>();

function entriesSchemaOf(family: Family): z.ZodType {
  const schema = entriesSchemas.get(family) ?? z.compile(z.array(z.tuple([family.key, family.rows])));
  entriesSchemas.set(family, schema);
  return schema;
}

/** A compiled schema is several times faster, but a Worker may compile code only while it starts up. */
export function prepareShardChecks(): void {
  for (const family of FAMILIES) entriesSchemaOf(family);
}

function parsed(text: string, limit: number, what: string): unknown {
  if (Buffer.byteLength(text) > limit) throw new Problem('too-large', `${what} is over the limit of ${limit} bytes`);
  return parseRequestJson(text, what);
}

function knownFamily(name: string, what: string): Family {
  const family = FAMILIES.find((each) => each.name === name);
  if (!family) throw new Problem('invalid', `${what}: this Worker knows no family ${name}: upgrade the Worker`);
  return family;
}

export function checkShard({ hash, text }: Blob): CheckedShard {
  const what = `shards.${hash}`;
  const { family, entries } = validRequest(shardEnvelope, parsed(text, MAX_SHARD_BYTES, what), what);
  if (contentHash(text) !== hash) throw new Problem('invalid', `${what} does not match its hash`);
  validRequest(entriesSchemaOf(knownFamily(family, what)), entries, `${what}.entries`);
  const summary: ShardSummary = { family, lowest: Infinity, highest: 0 };
  let previous = '';
  for (const [key, rows] of entries) {
    if (key <= previous) throw new Problem('invalid', `${what}.entries: the keys must ascend, and ${key} does not`);
    if (rows.length === 0) throw new Problem('invalid', `${what}.entries: ${key} has no rows`);
    previous = key;
    summary.lowest = Math.min(summary.lowest, keyPosition(key));
    summary.highest = Math.max(summary.highest, keyPosition(key));
  }
  return { hash, text, summary };
}

export function checkManifest(text: string): ClusterManifest {
  const manifest = validRequest(clusterManifest, parsed(text, MAX_MANIFEST_BYTES, 'manifest'), 'manifest');
  if (JSON.stringify(manifest) !== text) {
    throw new Problem(
      'invalid',
      'manifest must be compact JSON, with its fields in order and its domains in lower case',
    );
  }
  for (const name of Object.keys(manifest.families)) knownFamily(name, 'manifest.families');
  const shards = allShardsOf(manifest);
  if (shards.length > MAX_SHARDS) throw new Problem('too-large', `manifest.families lists over ${MAX_SHARDS} shards`);
  if (new Set(shards).size < shards.length) throw new Problem('invalid', 'manifest.families lists a shard twice');
  return manifest;
}

/** Checks a shard that was stored earlier, when there is nobody to refuse. */
export function summaryIfValid(blob: Blob): ShardSummary | undefined {
  try {
    return checkShard(blob).summary;
  } catch (error) {
    if (error instanceof Problem) return undefined;
    throw error;
  }
}

/** Refuses another cluster with the same id. Gives true if it is the rebuilt one that was announced. */
export function checkUid(state: State, id: string, { uid }: Pick<Report, 'uid'>): boolean {
  const recorded = state.find('cluster', id)?.uid ?? state.find('identity', id)?.uid;
  if (!recorded || !uid || uid === recorded) return false;
  if (state.clock.now() < (state.contactOf(id).adoptUntil ?? 0)) return true;
  throw new Problem(
    'other-cluster',
    `the id ${id} belongs to another cluster (kube-system UID ${recorded}, not ${uid}). ` +
      `Check the kubeconfig's context. Otherwise give this cluster an id of its own or, if it was rebuilt, run: kubedoh clusters adopt ${id}`,
  );
}

/** Every shard that a manifest lists must be here, of the right family, and in the bucket that its keys lead to. */
export function checkShards({ blobs }: State, id: string, manifest: Manifest): void {
  const hashes = allShardsOf(manifest);
  const stored = blobs.stored(hashes.map((hash) => blobKey(id, hash)));
  const missing = hashes.filter((hash) => !stored.get(blobKey(id, hash))?.summary);
  if (missing.length > 0)
    throw new Problem('missing-shards', `${missing.length} shards must be uploaded first`, { missing });
  if ([...stored.values()].reduce((sum, { size }) => sum + (size ?? 0), 0) > MAX_SNAPSHOT_BYTES) {
    throw new Problem(
      'too-large',
      `the snapshot is over the limit of ${MAX_SNAPSHOT_BYTES} bytes: export fewer namespaces`,
    );
  }
  for (const [family, { buckets }] of Object.entries(manifest.families)) {
    for (const [at, bucket] of buckets.entries()) {
      for (const hash of shardsIn(bucket)) {
        const summary = JSON.parse(stored.get(blobKey(id, hash))?.summary as string) as ShardSummary;
        const { start, end } = rangeOf(buckets, at);
        if (summary.family === family && summary.lowest >= start && summary.highest < end) continue;
        throw new Problem('invalid', `manifest.families.${family}.buckets[${at}]: shard ${hash} does not belong there`);
      }
    }
  }
}
