import { fairShare } from '../base/fair-share.ts';
import { compareText, unique } from '../base/lists.ts';
import { bytesOfKey, bytesOfRow } from '../snapshot/partition.ts';
import type { Warning } from '../snapshot/warnings.ts';
import type { Kind } from './kinds/kind.ts';
import { namespaceOfObject, objectId, warningAbout } from './kinds/kind.ts';

// Decides what is left out when rows do not fit. Every kind and family goes through here, so none needs its own cap.

/** One row, with the object that emitted it. */
export interface EmittedRow {
  family: string;
  key: string;
  json: string;
  kind: Kind;
  objectKey: string;
}

/** This is enough for all the rows of an ordinary service. */
const LEAST_SHARE_BYTES = 4096;

/** Each row is charged for its key as well, so the sum is never less than what the shards take. */
export function bytesOfEmitted({ key, json }: EmittedRow): number {
  return bytesOfKey(key) + bytesOfRow(json);
}

export function namespaceOfEmitted({ kind, objectKey }: EmittedRow): string {
  return namespaceOfObject(kind, objectKey) ?? '';
}

/** The budget is shared among namespaces, then among a namespace's objects, then among an object's families. */
export function rowsThatFit(rows: EmittedRow[], budget: number): EmittedRow[] {
  return fairShare(rows, budget, {
    levels: [namespaceOfEmitted, ({ kind, objectKey }) => objectId(kind, objectKey), ({ family }) => family],
    sizeOf: bytesOfEmitted,
    // As text, a service's summary comes before its endpoints, so it is the last of them to go.
    compare: (a, b) => compareText(a.json, b.json) || compareText(a.key, b.key),
    leastShare: LEAST_SHARE_BYTES,
  });
}

export function rowsNotIn(kept: EmittedRow[], all: EmittedRow[]): EmittedRow[] {
  const keptRows = new Set(kept);
  return all.filter((row) => !keptRows.has(row));
}

/** Gives one warning for each object that has lost rows. */
export function leftOutWarnings(leftOut: EmittedRow[], cause: string): Warning[] {
  const byObject = Map.groupBy(leftOut, ({ kind, objectKey }) => objectId(kind, objectKey));
  return [...byObject.values()].map((rows) => {
    const { kind, objectKey } = rows[0] as EmittedRow;
    const families = unique(rows.map(({ family }) => family)).sort();
    const message = `too large: ${rows.length} of its rows (${families.join(', ')}) are left out, because ${cause}`;
    return warningAbout(kind, objectKey, message);
  });
}

export function inMebibytes(bytes: number): string {
  return `${bytes / 1024 / 1024} MiB`;
}
