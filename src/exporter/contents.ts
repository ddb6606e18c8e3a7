import { MultiMap, unique } from '../base/lists.ts';
import { MAX_CLUSTER_ROW_BYTES, MAX_NAMESPACE_ROW_BYTES, MAX_ROW_BYTES } from '../snapshot/limits.ts';
import type { Family } from '../snapshot/rows.ts';
import type { Warning, Wording } from '../snapshot/warnings.ts';
import { type Count, type Kind, type Output, objectId, warningAbout } from './kinds/kind.ts';
import {
  bytesOfEmitted,
  type EmittedRow,
  inMebibytes,
  leftOutWarnings,
  namespaceOfEmitted,
  rowsNotIn,
  rowsThatFit,
} from './overflow.ts';
import { Table } from './table.ts';

export type Action = 'add' | 'remove';

/** Gathers the rows, counts and warnings that objects emit. */
export class Contents {
  /** A manifest lists the counts in this order. */
  readonly counts: Record<Count, number> = { services: 0, endpoints: 0, pods: 0, exports: 0 };
  readonly #tables = new Map<Family, Table>();
  /** Maps an object to its warnings, each as JSON so that a repeat is equal. */
  readonly #warnings = new MultiMap<string>();
  readonly #bytesByNamespace = new Map<string, number>();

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
    const warn = (message: string | Wording): void =>
      this.#warnings[action](objectId(kind, key), JSON.stringify(warningAbout(kind, key, message)));
    return {
      row: (family, rowKey, value) => {
        const row = { family: family.name, key: rowKey, json: JSON.stringify(value), kind, objectKey: key };
        if (row.json.length > MAX_ROW_BYTES) {
          warn(
            `too large: its row for ${rowKey} (${family.name}) is left out, because it is over ${MAX_ROW_BYTES} bytes`,
          );
          return;
        }
        this.table(family)[action](row);
        this.#charge(row, action);
      },
      count: (what, amount) => {
        this.counts[what] += action === 'add' ? amount : -amount;
      },
      warn,
    };
  }

  /** Leaves out what takes a namespace or the cluster past its limit, and gives the warnings that say so. */
  leaveOutExcess(): Warning[] {
    const sizes = [...this.#bytesByNamespace.values()];
    const total = sizes.reduce((sum, bytes) => sum + bytes, 0);
    const hasExcess = total > MAX_CLUSTER_ROW_BYTES || sizes.some((bytes) => bytes > MAX_NAMESPACE_ROW_BYTES);
    const rows = hasExcess ? [...this.#tables.values()].flatMap((table) => table.allRows()) : [];

    const byNamespace = [...Map.groupBy(rows, namespaceOfEmitted).values()];
    const withinNamespaces = byNamespace.flatMap((own) => rowsThatFit(own, MAX_NAMESPACE_ROW_BYTES));
    const leftOut = rowsNotIn(rowsThatFit(withinNamespaces, MAX_CLUSTER_ROW_BYTES), rows);
    for (const [{ name }, table] of this.#tables) table.leaveOut(leftOut.filter(({ family }) => family === name));

    const limits = `${inMebibytes(MAX_NAMESPACE_ROW_BYTES)}, and a cluster ${inMebibytes(MAX_CLUSTER_ROW_BYTES)}`;
    return leftOutWarnings(leftOut, `a namespace may hold only ${limits}`);
  }

  #charge(row: EmittedRow, action: Action): void {
    const namespace = namespaceOfEmitted(row);
    const change = action === 'add' ? bytesOfEmitted(row) : -bytesOfEmitted(row);
    const bytes = (this.#bytesByNamespace.get(namespace) ?? 0) + change;
    if (bytes > 0) this.#bytesByNamespace.set(namespace, bytes);
    else this.#bytesByNamespace.delete(namespace);
  }

  warnings(): Warning[] {
    return [...this.#warnings.entries()].flatMap(([, texts]) => unique(texts).map((text) => JSON.parse(text)));
  }
}
