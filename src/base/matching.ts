// Matches a text against patterns, or against the words that it may be a typo of.

/** Says whether a text fits a pattern in which `*` stands for any run of characters, as `pay-eu` fits `pay-*`. */
function matchesGlob(pattern: string, text: string): boolean {
  const [start = '', ...middles] = pattern.split('*');
  const end = middles.pop();
  if (end === undefined) return text === pattern;
  if (!text.startsWith(start)) return false;

  // Taking each part at its first place leaves the most room for the parts that follow.
  let matchedUpTo = start.length;
  for (const middle of middles) {
    const foundAt = text.indexOf(middle, matchedUpTo);
    if (foundAt < 0) return false;
    matchedUpTo = foundAt + middle.length;
  }
  return text.slice(matchedUpTo).endsWith(end);
}

export function matchesAnyGlob(patterns: readonly string[], text: string): boolean {
  return patterns.some((pattern) => matchesGlob(pattern, text));
}

/** Counts insertions, deletions, replacements, and swaps of neighbours. */
function editDistance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, index) => index)];
  const cell = (row: number, column: number): number => rows[row]?.[column] ?? Infinity;
  for (let row = 1; row <= a.length; row++) {
    const current = [row];
    rows.push(current);
    for (let column = 1; column <= b.length; column++) {
      const replaced = cell(row - 1, column - 1) + Number(a[row - 1] !== b[column - 1]);
      const isSwap = a[row - 1] === b[column - 2] && a[row - 2] === b[column - 1];
      const swapped = isSwap ? cell(row - 2, column - 2) + 1 : Infinity;
      current.push(Math.min(replaced, swapped, cell(row - 1, column) + 1, cell(row, column - 1) + 1));
    }
  }
  return cell(a.length, b.length);
}

/** The known words within `maxDistance` edits of `word`, nearest first. */
export function nearest(word: string, known: Iterable<string>, maxDistance = Infinity): string[] {
  const typed = word.slice(0, 128).toLowerCase();
  return [...known]
    .filter((candidate) => Math.abs(candidate.length - typed.length) <= maxDistance)
    .map((candidate) => ({ candidate, distance: editDistance(typed, candidate.toLowerCase()) }))
    .filter(({ distance }) => distance <= maxDistance)
    .sort((a, b) => a.distance - b.distance)
    .map(({ candidate }) => candidate);
}
