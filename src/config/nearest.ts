function editDistance(a: string, b: string): number {
  let above = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let row = 0; row < a.length; row++) {
    const current = [row + 1];
    for (let column = 0; column < b.length; column++) {
      const replaced = (above[column] as number) + (a[row] === b[column] ? 0 : 1);
      current.push(Math.min(replaced, (above[column + 1] as number) + 1, (current[column] as number) + 1));
    }
    above = current;
  }
  return above[b.length] as number;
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
