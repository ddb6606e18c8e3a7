import type { ClusterManifest } from './manifest.ts';

// A manifest's `counts` also carry marks, which count nothing. They lie there because `counts` is the one part of a
// manifest in which every released Worker accepts new keys.

type Counts = ClusterManifest['counts'];

const KIND_MARK = 'has';

export const ENDPOINT_SLICES_TAG = 'EndpointSliceDiscovery';

/** An exporter of 0.1.0 made no marks, but these counts show that it saw objects of a kind. */
const KIND_BEHIND_COUNT = { services: 'Service', endpoints: ENDPOINT_SLICES_TAG, pods: 'Pod' };

/** Gives the marks that say which kinds a snapshot has objects of. Each kind is named by its tag. */
export function marksForKinds(tags: string[]): Counts {
  return Object.fromEntries(tags.map((tag) => [KIND_MARK + tag, 1]));
}

/** Gives the tags of the kinds that a snapshot is known to have objects of. */
export function kindsIn(manifest: ClusterManifest | undefined): string[] {
  const counts = manifest?.counts ?? {};
  const marks = Object.keys(counts).filter(isKindMark);
  if (marks.length > 0) return marks.map((mark) => mark.slice(KIND_MARK.length));
  return Object.entries(KIND_BEHIND_COUNT).flatMap(([count, tag]) => (counts[count] ? [tag] : []));
}

/** Gives the counts that people and metrics are shown, which are all but the marks. */
export function shownCounts(manifest: ClusterManifest | undefined): Counts {
  const entries = Object.entries(manifest?.counts ?? {});
  return Object.fromEntries(entries.filter(([key]) => !isKindMark(key)));
}

function isKindMark(key: string): boolean {
  return key.startsWith(KIND_MARK);
}
