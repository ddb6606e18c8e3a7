import { bucketsOf, type Manifest, shardsIn } from '../snapshot/manifest.ts';
import type { State } from './state.ts';

export interface ManifestPair {
  before: Manifest | undefined;
  after: Manifest | undefined;
}

/** The shards of each bucket of a family that `manifest` has and `other` does not. */
export function bucketsOnlyIn(manifest: Manifest | undefined, other: Manifest | undefined, family: string): string[][] {
  const shared = new Set(bucketsOf(other, family).map((bucket) => shardsIn(bucket).join()));
  return bucketsOf(manifest, family)
    .map(shardsIn)
    .filter((hashes) => !shared.has(hashes.join()));
}

/** The keys whose rows differ between two revisions, with their new rows. Only changed buckets are read. */
export function changedRows<Row>(
  { blobs }: State,
  owner: string,
  family: string,
  { before, after }: ManifestPair,
): Map<string, Row[]> {
  const changes = blobs.entries<Row>(owner, bucketsOnlyIn(after, before, family).flat());
  for (const hashes of bucketsOnlyIn(before, after, family)) {
    for (const [key, rows] of blobs.entries<Row>(owner, hashes)) {
      if (!changes.has(key)) changes.set(key, []);
      else if (JSON.stringify(rows) === JSON.stringify(changes.get(key))) changes.delete(key);
    }
  }
  return changes;
}
