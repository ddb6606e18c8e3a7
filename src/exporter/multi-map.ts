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
