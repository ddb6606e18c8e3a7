export function unique<Item>(items: Iterable<Item>): Item[] {
  return [...new Set(items)];
}

export function inBatches<Item>(items: Item[], size: number): Item[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}

/** Orders strings by their code units, which unlike `localeCompare` is the same on every machine. */
export function compareText(a: string, b: string): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}

/** Joins the first few items, and counts the rest, as in `east, west and 3 more`. */
export function shortList(items: readonly string[], most: number, separator = ', '): string {
  const shown = items.slice(0, most).join(separator);
  return items.length > most ? `${shown} and ${items.length - most} more` : shown;
}

/** One page of a list. The first page is 1. */
export interface Paged<Row> {
  page: number;
  pageSize: number;
  /** How many rows the whole list has. */
  total: number;
  rows: Row[];
}

export function lastPageOf(total: number, pageSize: number): number {
  return Math.max(1, Math.ceil(total / pageSize));
}

/** Cuts one page out of a list. A page past the end gives the last one, since the list may have shrunk. */
export function pageOf<Row>(all: Row[], wanted: number, pageSize: number): Paged<Row> {
  const page = Math.min(wanted, lastPageOf(all.length, pageSize));
  return { page, pageSize, total: all.length, rows: all.slice((page - 1) * pageSize, page * pageSize) };
}

/** Maps each key to a list. An item may be added more than once, and stays until it is removed as often. */
export class MultiMap<Item> {
  readonly #lists = new Map<string, Item[]>();

  get(key: string): readonly Item[] {
    return this.#lists.get(key) ?? [];
  }

  entries(): Iterable<[string, readonly Item[]]> {
    return this.#lists.entries();
  }

  add(key: string, item: Item): void {
    const list = this.#lists.get(key);
    if (list) list.push(item);
    else this.#lists.set(key, [item]);
  }

  remove(key: string, item: Item): void {
    this.removeFirst(key, (each) => each === item);
  }

  removeFirst(key: string, matches: (item: Item) => boolean): void {
    const list = this.#lists.get(key) ?? [];
    const at = list.findIndex(matches);
    if (at >= 0) list.splice(at, 1);
    if (list.length === 0) this.#lists.delete(key);
  }

  /** Removes all of a key's items, and gives them. */
  take(key: string): readonly Item[] {
    const list = this.get(key);
    this.#lists.delete(key);
    return list;
  }
}
