import type { ClusterManifest } from './manifest.ts';

// A manifest's `counts` also carry marks, which count nothing. They lie there because `counts` is the one part of a
// manifest in which every released Worker accepts new keys.

type Counts = ClusterManifest['counts'];

const KIND_MARK = 'has';

/** Gives the marks that say which kinds a snapshot has objects of. Each kind is named by its tag. */
export function marksForKinds(tags: string[]): Counts {
  return Object.fromEntries(tags.map((tag) => [KIND_MARK + tag, 1]));
}

/** Gives the tags of the kinds that a snapshot has objects of. An exporter of 0.1.0 recorded none. */
export function kindsIn(manifest: ClusterManifest | undefined): string[] {
  const marks = Object.keys(manifest?.counts ?? {}).filter(isKindMark);
  return marks.map((mark) => mark.slice(KIND_MARK.length));
}

/** Gives the counts that people and metrics are shown, which are all but the marks. */
export function shownCounts(manifest: ClusterManifest | undefined): Counts {
  const entries = Object.entries(manifest?.counts ?? {});
  return Object.fromEntries(entries.filter(([key]) => !isKindMark(key)));
}

function isKindMark(key: string): boolean {
  return key.startsWith(KIND_MARK);
}
