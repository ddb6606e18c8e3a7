import { Buffer } from 'node:buffer';
import { inBatches } from '../../base/lists.ts';
import { IMPORTS, SERVICES } from '../../snapshot/families/services.ts';
import { SHARED } from '../../snapshot/families/shared.ts';
import { bucketsOf, shardsIn } from '../../snapshot/manifest.ts';
import { namespaceOf } from '../../snapshot/rows.ts';
import type { ManifestPair } from '../snapshot-diff.ts';
import { bucketsOnlyIn, changedRows } from '../snapshot-diff.ts';
import type { State } from '../state.ts';
import type { HoldReason } from './holds.ts';

const MASS_DELETION_FLOOR = 20;
/** A deletion is one namespace's own doing if it has this much of it. */
const OWN_DOING = 0.9;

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
    const tenant = namespaceBehind(dropped, services);
    if (tenant !== undefined && hasNewsOfNeighbours(state, cluster, push, tenant)) return undefined;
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

/** Gives the namespace that has nearly all of the deletions, if the rest of the cluster looks well. */
function namespaceBehind(dropped: Set<string>, services: string[]): string | undefined {
  for (const [namespace, own] of Map.groupBy(dropped, namespaceOf)) {
    if (own.length < dropped.size * OWN_DOING) continue;
    const neighbours = services.filter((key) => namespaceOf(key) !== namespace);
    return losesMost(neighbours, dropped) ? undefined : namespace;
  }
  return undefined;
}

/** A push is all or nothing, so holding one namespace's deletions would also hold up its neighbours' services. */
function hasNewsOfNeighbours(state: State, cluster: string, push: ManifestPair, tenant: string): boolean {
  return [SERVICES, SHARED, IMPORTS].some(({ name }) => {
    const changes = [...changedRows(state, cluster, name, push)];
    return changes.some(([key, rows]) => rows.length > 0 && namespaceOf(key) !== tenant);
  });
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
