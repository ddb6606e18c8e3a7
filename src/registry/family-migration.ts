import { blobKey } from '../snapshot/catalog.ts';
import { FAMILIES } from '../snapshot/families/index.ts';
import { type Manifest, shardsIn } from '../snapshot/manifest.ts';
import { summaryIfValid } from './commands/push-checks.ts';
import { mergeIntoFleet } from './index/writer.ts';
import type { State } from './store/state.ts';

/**
 * Checks and indexes the stored shards of families that the Registry has not known until now. 0.1.0 and 0.2.0 stored
 * those of any family, and an exporter does not send a shard again while it is unchanged.
 */
export function learnNewFamilies(state: State): void {
  const { families: known } = state.get('meta');
  const names = FAMILIES.map(({ name }) => name);
  if (names.join() === known.join()) return;
  const learnt = names.filter((name) => !known.includes(name));
  for (const cluster of state.all('cluster')) {
    const manifest = state.blobs.manifest(cluster.id, cluster.manifest);
    if (manifest) learnFrom(state, cluster.id, manifest, learnt);
  }
  state.update('meta', { families: names });
}

function learnFrom(state: State, cluster: string, manifest: Manifest, learnt: string[]): void {
  const usable: Manifest = { format: manifest.format, families: {} };
  for (const [family, index] of Object.entries(manifest.families)) {
    if (!learnt.includes(family)) continue;
    const invalid = index.buckets.flatMap(shardsIn).filter((hash) => !isValidShard(state, cluster, hash));
    if (invalid.length === 0) usable.families[family] = index;
    // The exporter is asked for a dropped shard again, and is then told what is wrong with it.
    for (const hash of invalid) state.blobs.dropText(blobKey(cluster, hash));
    if (invalid.length > 0) state.updateContact(cluster, { incomplete: true });
  }
  if (Object.keys(usable.families).length > 0) mergeIntoFleet(state, cluster, undefined, usable);
}

/** Only the envelope of a shard was checked, if its family was unknown when it was uploaded. */
function isValidShard(state: State, cluster: string, hash: string): boolean {
  const text = state.blobs.text(blobKey(cluster, hash));
  return text !== undefined && summaryIfValid({ hash, text }) !== undefined;
}
