import { unique } from '../base/lists.ts';
import type { Family } from '../snapshot/families/family.ts';
import type { Warning } from '../snapshot/manifest.ts';
import type { Count, Kind, Output } from './kinds/kind.ts';
import { MultiMap } from './multi-map.ts';
import { Table } from './table.ts';

export type Action = 'add' | 'remove';

/** Gathers the rows, counts and warnings that objects emit. */
export class Contents {
  /** A manifest lists the counts in this order. */
  readonly counts: Record<Count, number> = { services: 0, endpoints: 0, pods: 0, exports: 0 };
  readonly #tables = new Map<Family, Table>();
  /** Maps an object, named as in a warning, to its messages. */
  readonly #warnings = new MultiMap<string>();

  table(family: Family): Table {
    let table = this.#tables.get(family);
    if (!table) {
      table = new Table(family.name);
      this.#tables.set(family, table);
    }
    return table;
  }

  /** Gives an output that adds whatever one object emits, or else removes it. */
  outputFor(kind: Kind, key: string, action: Action): Output {
    return {
      row: (family, rowKey, row) => this.table(family)[action](rowKey, JSON.stringify(row)),
      count: (what, amount) => {
        this.counts[what] += action === 'add' ? amount : -amount;
      },
      warn: (message) => this.#warnings[action](`${kind.name} ${key}`, message),
    };
  }

  warnings(): Warning[] {
    return [...this.#warnings.entries()].flatMap(([object, messages]) =>
      unique(messages).map((message) => ({ object, message })),
    );
  }
}
