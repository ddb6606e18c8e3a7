import { Buffer } from 'node:buffer';
import { inBatches } from '../../base/lists.ts';
import type { Family } from '../../snapshot/families/family.ts';
import { HOSTNAMES, type HostRow } from '../../snapshot/families/hostnames.ts';
import { SERVICES } from '../../snapshot/families/services.ts';
import { bucketsOf, shardsIn } from '../../snapshot/manifest.ts';
import { bucketsOnlyIn } from '../snapshot-diff.ts';
import type { HoldReason, Push } from './holds.ts';
import { isStillWanted } from './lost-claims.ts';

const MASS_DELETION_FLOOR = 20;

/** Objects to a push that drops over half of a sizeable cluster's services. */
export const MASS_DELETION = massDeletionOf(SERVICES, () => true);

/**
 * Objects to a push that drops over half of a sizeable cluster's hostnames. Those that lead to pods do not count,
 * because they go whenever their pods are unready, and a hold would then delay the failover.
 */
export const MASS_DELETION_OF_HOSTNAMES = massDeletionOf<HostRow>(HOSTNAMES, (claims, push) =>
  claims.some((claim) => claim.reach !== 'pods' && isStillWanted(claim, push)),
);

/** `counts` says whether a stored key is one of those that are judged. */
function massDeletionOf<Row>({ name }: Family<Row>, counts: (rows: Row[], push: Push) => boolean): HoldReason {
  return {
    name,

    objectionTo(state, cluster, push) {
      const { before, after } = push;
      if ((before?.families[name]?.keys ?? 0) < MASS_DELETION_FLOOR) return undefined;
      const keysIn = (buckets: string[][], isChosen = (rows: Row[]) => counts(rows, push)): string[] =>
        buckets.flatMap((hashes) =>
          [...state.blobs.entries<Row>(cluster, hashes)].flatMap(([key, rows]) => (isChosen(rows) ? [key] : [])),
        );
      const kept = new Set(keysIn(bucketsOnlyIn(after, before, name), () => true));
      const dropped = new Set(keysIn(bucketsOnlyIn(before, after, name)).filter((key) => !kept.has(key)));
      if (dropped.size <= MASS_DELETION_FLOOR / 2) return undefined;

      const stored = keysIn(bucketsOf(before, name).map(shardsIn));
      if (stored.length < MASS_DELETION_FLOOR || !losesMost(stored, dropped)) return undefined;
      return {
        loss: `drops ${dropped.size} of ${stored.length} ${name}`,
        evidence: bitmapOf(stored, dropped),
        // The keys that the held push would have kept are judged as if they were the whole cluster.
        repeats: (evidence) => !losesMost(unmarkedIn(evidence, stored), dropped),
      };
    },
  };
}

function losesMost(keys: string[], dropped: Set<string>): boolean {
  return keys.filter((key) => dropped.has(key)).length > keys.length / 2;
}

/** Records a set of the head's keys in one bit for each. */
function bitmapOf(keys: string[], marked: Set<string>): string {
  const bytes = inBatches(keys, 8).map((eight) =>
    eight.reduce((byte, key, bit) => (marked.has(key) ? byte | (1 << bit) : byte), 0),
  );
  return Buffer.from(bytes).toString('base64');
}

function unmarkedIn(bitmap: string, keys: string[]): string[] {
  const bytes = Buffer.from(bitmap, 'base64');
  return keys.filter((_, at) => {
    const byte = bytes[Math.floor(at / 8)] ?? 0;
    return (byte & (1 << (at % 8))) === 0;
  });
}
