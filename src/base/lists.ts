export function unique<Item>(items: Iterable<Item>): Item[] {
  return [...new Set(items)];
}

export function inBatches<Item>(items: Item[], size: number): Item[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}
