// What a replica tells the Registry of its probes.

import { z } from 'zod';
import { fairShare } from '../base/fair-share.ts';
import { compareText } from '../base/lists.ts';
import { label } from '../config/fields.ts';
import type { Outage } from '../snapshot/catalog.ts';
import { contentHash } from '../snapshot/manifest.ts';
import { replicaName } from './feed.ts';

/** A replica runs no more probes than this. */
export const MAX_PROBES = 5000;
export const MAX_BAD_CERTIFICATES = 100;
/** A report, and the catalog, each have this much room for probes that fail. That holds over a thousand. */
const MAX_FAILURE_BYTES = 256 * 1024;

const HASH_LENGTH = 16;

export function probeHash(probe: string): string {
  return contentHash(probe).slice(0, HASH_LENGTH);
}

/** Packs a set of probes into one text, which the Registry can store and search without taking it apart. */
export function packHashes(hashes: string[]): string {
  return hashes.toSorted().join('');
}

export function packHas(pack: string, hash: string): boolean {
  let [low, high] = [0, pack.length / HASH_LENGTH];
  while (low < high) {
    const middle = (low + high) >> 1;
    const found = pack.slice(middle * HASH_LENGTH, (middle + 1) * HASH_LENGTH);
    if (found === hash) return true;
    if (found < hash) low = middle + 1;
    else high = middle;
  }
  return false;
}

const pack = z
  .string()
  .max(MAX_PROBES * HASH_LENGTH)
  .regex(/^[0-9a-f]*$/);
const probeName = z.string().regex(/^[ -~]{1,800}$/);
const cause = z.string().regex(/^[ -~]{1,100}$/);

const probeFailure = z.object({
  probe: probeName,
  since: z.number().min(0).max(Date.UTC(9999, 0)),
  cause,
  cluster: label.optional(),
  namespace: label.optional().describe("This is set if only one namespace's names use the probe."),
  isOwn: z.literal(true).optional().describe("The address is one of the replica's own cluster."),
  isInherited: z.literal(true).optional().describe('Only an earlier replica of the site saw it answer.'),
});
export type ProbeFailure = z.output<typeof probeFailure>;

export const probeReport = z.object({
  name: replicaName,
  id: z.string().max(64).describe('This changes whenever anything else in the report does.'),
  isCutOff: z.boolean().describe('Whether most other clusters fail, so that the fault is likely its own.'),
  passing: pack.describe('The sorted hashes of the probes that have answered, and are not down.'),
  ownPassing: pack.describe('The same, for its own cluster.'),
  unanswered: pack.describe('Those that have never answered.'),
  failing: z.array(probeFailure).max(MAX_PROBES),
  badCertificates: z.array(z.object({ probe: probeName, cause })).max(MAX_BAD_CERTIFICATES),
});
export type ProbeReport = z.output<typeof probeReport>;

/** Shares the room among namespaces, and keeps the oldest failures of each. */
export function failuresThatFit<Failure extends Pick<Outage, 'probe' | 'since' | 'namespace'>>(
  all: Failure[],
): Failure[] {
  const kept = fairShare(all, MAX_FAILURE_BYTES, {
    levels: [({ namespace = '' }) => namespace],
    sizeOf: (failure) => JSON.stringify(failure).length,
    compare: (a, b) => a.since - b.since || compareText(a.probe, b.probe),
    leastShare: 1024,
  });
  return kept.toSorted((a, b) => compareText(a.probe, b.probe));
}
