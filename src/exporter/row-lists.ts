import { MultiMap } from './multi-map.ts';
import type { EmittedRow } from './overflow.ts';

/** A shorter list is quick to search, so its rows are removed at once. */
const LONG_LIST = 256;

function isSameRow(a: EmittedRow, b: EmittedRow): boolean {
  return a.objectKey === b.objectKey && a.kind === b.kind && a.json === b.json;
}

/**
 * Keeps rows by key. One key can have a row from every Ingress in the cluster, as the parent of their hostnames does,
 * and all of them are replaced when their controller goes down. So removals from a long list wait, and go in one pass.
 */
export class RowLists {
  readonly #rows = new MultiMap<EmittedRow>();
  readonly #removals = new MultiMap<EmittedRow>();

  add(row: EmittedRow): void {
    this.#rows.add(row.key, row);
  }

  remove(row: EmittedRow): void {
    const { length } = this.#rows.get(row.key);
    if (length < LONG_LIST) {
      this.#rows.removeFirst(row.key, (stored) => isSameRow(stored, row));
      return;
    }
    this.#removals.add(row.key, row);
    if (this.#removals.get(row.key).length > length / 2) this.#applyRemovals(row.key);
  }

  get(key: string): readonly EmittedRow[] {
    this.#applyRemovals(key);
    return this.#rows.get(key);
  }

  all(): EmittedRow[] {
    return [...this.#rows.entries()].flatMap(([key]) => this.get(key));
  }

  #applyRemovals(key: string): void {
    const removals = this.#removals.take(key);
    if (removals.length === 0) return;
    const byObject = Map.groupBy(removals, ({ objectKey }) => objectKey);
    for (const stored of this.#rows.take(key)) {
      const candidates = byObject.get(stored.objectKey) ?? [];
      const at = candidates.findIndex((removal) => isSameRow(stored, removal));
      if (at >= 0) candidates.splice(at, 1);
      else this.add(stored);
    }
  }
}
