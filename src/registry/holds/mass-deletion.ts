import { Buffer } from 'node:buffer';
import { inBatches } from '../../base/lists.ts';
import { SERVICES } from '../../snapshot/families/services.ts';
import { bucketsOf, shardsIn } from '../../snapshot/manifest.ts';
import { bucketsOnlyIn } from '../snapshot-diff.ts';
import type { HoldReason } from './holds.ts';

const MASS_DELETION_FLOOR = 20;

/** Objects to a push that drops over half of a sizeable cluster's services. */
export const MASS_DELETION: HoldReason = {
  name: 'services',

  objectionTo(state, cluster, push) {
    const { before, after } = push;
    const total = before?.families.services?.keys ?? 0;
    if (total < MASS_DELETION_FLOOR) return undefined;
    const keysIn = (buckets: string[][]): string[] =>
      buckets.flatMap((hashes) => [...state.blobs.entries(cluster, hashes).keys()]);
    const kept = new Set(keysIn(bucketsOnlyIn(after, before, SERVICES.name)));
    const dropped = new Set(keysIn(bucketsOnlyIn(before, after, SERVICES.name)).filter((key) => !kept.has(key)));
    if (dropped.size <= total / 2) return undefined;

    const services = keysIn(bucketsOf(before, SERVICES.name).map(shardsIn));
    return {
      loss: `drops ${dropped.size} of ${total} services`,
      evidence: bitmapOf(services, dropped),
      // The services that the held push would have kept are judged as if they were the whole cluster.
      repeats: (evidence) => !losesMost(unmarkedIn(evidence, services), dropped),
    };
  },
};

function losesMost(services: string[], dropped: Set<string>): boolean {
  return services.filter((key) => dropped.has(key)).length > services.length / 2;
}

/** Records a set of the head's services in one bit for each. */
function bitmapOf(services: string[], marked: Set<string>): string {
  const bytes = inBatches(services, 8).map((eight) =>
    eight.reduce((byte, key, bit) => (marked.has(key) ? byte | (1 << bit) : byte), 0),
  );
  return Buffer.from(bytes).toString('base64');
}

function unmarkedIn(bitmap: string, services: string[]): string[] {
  const bytes = Buffer.from(bitmap, 'base64');
  return services.filter((_, at) => {
    const byte = bytes[Math.floor(at / 8)] ?? 0;
    return (byte & (1 << (at % 8))) === 0;
  });
}
