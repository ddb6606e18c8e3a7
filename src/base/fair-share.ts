import { compareText } from './lists.ts';

interface Sharing<Item> {
  /** Each level names the group that an item is in. A group's share is divided again at the next level. */
  levels: ((item: Item) => string)[];
  sizeOf(item: Item): number;
  /** Orders the items of a group at the last level. Those that come first are kept. */
  compare(a: Item, b: Item): number;
  /** A group gets this much while the budget lasts, so that a crowd of small groups are not all cut to nothing. */
  leastShare: number;
}

/**
 * Chooses items whose sizes add up to no more than the budget. A group that is within an equal share keeps everything,
 * and what it leaves goes to the larger groups. The order in which the items come makes no difference.
 */
export function fairShare<Item>(items: Item[], budget: number, sharing: Sharing<Item>): Item[] {
  const totalOf = (some: Item[]): number => some.reduce((sum, item) => sum + sharing.sizeOf(item), 0);
  if (totalOf(items) <= budget) return items;
  const [groupOf, ...levels] = sharing.levels;
  if (!groupOf) return firstThatFit(items, budget, sharing);

  const groups = [...Map.groupBy(items, groupOf)].map(([name, members]) => ({ name, members, size: totalOf(members) }));
  groups.sort((a, b) => a.size - b.size || compareText(a.name, b.name));
  let room = budget;
  return groups.flatMap(({ members }, at) => {
    const evenPart = room / (groups.length - at);
    const share = Math.min(room, Math.max(evenPart, sharing.leastShare));
    const kept = fairShare(members, share, { ...sharing, levels });
    room -= totalOf(kept);
    return kept;
  });
}

function firstThatFit<Item>(items: Item[], budget: number, { sizeOf, compare }: Sharing<Item>): Item[] {
  const kept: Item[] = [];
  let room = budget;
  for (const item of items.toSorted(compare)) {
    room -= sizeOf(item);
    if (room < 0) break;
    kept.push(item);
  }
  return kept;
}

/** Gives the largest share that lets all fit in `room`, when those that want less than it have all that they want. */
export function equalShare(wants: number[], room: number): number {
  let left = room;
  for (const [at, want] of wants.toSorted((a, b) => a - b).entries()) {
    const share = left / (wants.length - at);
    if (want > share) return share;
    left -= want;
  }
  return Infinity;
}
