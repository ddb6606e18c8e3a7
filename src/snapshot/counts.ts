import { kindsBehindCounts } from './earlier-formats.ts';
import type { ClusterManifest } from './manifest.ts';

// A manifest's `counts` also carry marks, which count nothing. They say which kinds the snapshot has objects of.

type Counts = ClusterManifest['counts'];

const KIND_MARK = 'has';

export const ENDPOINT_SLICES_TAG = 'EndpointSliceDiscovery';

/** Gives the marks that say which kinds a snapshot has objects of. Each kind is named by its tag. */
export function marksForKinds(tags: string[]): Counts {
  return Object.fromEntries(tags.map((tag) => [KIND_MARK + tag, 1]));
}

/** Gives the tags of the kinds that a snapshot is known to have objects of. */
export function kindsIn(manifest: ClusterManifest | undefined): string[] {
  const counts = manifest?.counts ?? {};
  const marks = Object.keys(counts).filter(isKindMark);
  if (marks.length > 0) return marks.map((mark) => mark.slice(KIND_MARK.length));
  return kindsBehindCounts(counts);
}

/** Gives the counts that people and metrics are shown, which are all but the marks. */
export function shownCounts(manifest: ClusterManifest | undefined): Counts {
  const entries = Object.entries(manifest?.counts ?? {});
  return Object.fromEntries(entries.filter(([key]) => !isKindMark(key)));
}

function isKindMark(key: string): boolean {
  return key.startsWith(KIND_MARK);
}
