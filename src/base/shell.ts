/** Quotes a word, if it needs that, so that a POSIX shell takes it as it is. */
export function shellWord(word: string): string {
  return /^[-\w@%+=:,./]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export function shellCommand(words: string[]): string {
  return words.map(shellWord).join(' ');
}
