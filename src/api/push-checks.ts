import { Buffer } from 'node:buffer';
import { z } from 'zod';
import type { Family } from '../snapshot/families/family.ts';
import { FAMILIES } from '../snapshot/families/index.ts';
import { contentHash, keyPosition } from '../snapshot/hash.ts';
import { MAX_MANIFEST_BYTES, MAX_SHARD_BYTES, MAX_SHARDS } from '../snapshot/limits.ts';
import { allShardsOf, type ClusterManifest } from '../snapshot/manifest.ts';
import type { Blob } from '../snapshot/partition.ts';
import { Problem } from './problem.ts';
import { clusterManifest, shardEnvelope } from './push-schemas.ts';
import { parseRequestJson, validRequest } from './requests.ts';

/** What a commit needs to know of a shard, to check the manifest without parsing it again. */
export interface ShardSummary {
  family: string;
  lowest: number;
  highest: number;
}

export interface CheckedShard extends Blob {
  summary: ShardSummary;
}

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
