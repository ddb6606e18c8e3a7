// Keeps a user's text from being acted on by a terminal or by a shell.

/** These move the cursor, recolour the terminal, or reorder the text around them. Line feeds and tabs are spared. */
const UNPRINTABLE = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/**
 * Writes each character that a terminal would act on as an escape, such as `\u202e`. JSON reads that escape too, so a
 * JSON text keeps its value.
 */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Also escapes line feeds and tabs, so that a value cannot pass for further lines or columns. */
export function printableLine(text: string): string {
  return printable(text).replaceAll('\n', '\\n').replaceAll('\t', '\\t');
}

/** Quotes a word, if it needs that, so that a POSIX shell takes it as it is. */
export function shellWord(word: string): string {
  return /^[-\w@%+=:,./]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export function shellCommand(words: string[]): string {
  return words.map(shellWord).join(' ');
}
