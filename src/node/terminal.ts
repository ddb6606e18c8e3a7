import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import pino from 'pino';
import { printable } from '../base/quoting.ts';

const HIDDEN = '[not shown, as it may be a token]';
/** These are the shapes of kubedoh's own tokens, of a JWT, and of a long run of random hex digits. */
const TOKEN_SHAPES = /kdh_[-\w]+|eyJ[-\w]+\.[-\w.]+|(?<=^|=)[0-9a-f]{40,}$/g;
const TOKEN_FLAG = /^--?[-\w]*token[-\w]*(?:=(.*))?$/is;
const PLAINLY_A_PATH = /^(\.{1,2}|\/[-\w.]+)\/[-\w./]*$/;
/** Hiding anything shorter would cut pieces out of ordinary words. */
const MIN_TOKEN_LENGTH = 6;

/** Finds what may be a token on a command line, wherever it was put by mistake. */
function tokensAmong(words: string[]): string[] {
  const known = [process.env.KUBEDOH_TOKEN, process.env.KUBEDOH_ADMIN_TOKEN].map((token) => token?.trim() ?? '');
  const tokens: string[] = [];
  for (const [index, word] of words.entries()) {
    tokens.push(...(word.match(TOKEN_SHAPES) ?? []), ...known.filter((token) => word.includes(token)));
    const flag = TOKEN_FLAG.exec(word);
    if (!flag) continue;
    const value = flag[1] ?? words[index + 1] ?? '';
    if (!PLAINLY_A_PATH.test(value) && !existsSync(value)) tokens.push(value);
  }
  return tokens.filter((token) => token.length >= MIN_TOKEN_LENGTH).sort((a, b) => b.length - a.length);
}

let typedTokens: string[] = [];

/** From now on, nothing that is printed repeats what may be a token on this command line. */
export function hideTokensIn(commandLine: string[]): void {
  typedTokens = tokensAmong(commandLine);
}

/** Makes text or JSON fit to print: a terminal acts on none of it, and it repeats no token from the command line. */
export function safeText(text: string): string {
  let hidden = text;
  for (const token of typedTokens) {
    // A token that was taken for a DNS name comes back in lower case.
    hidden = hidden.replaceAll(token, HIDDEN).replaceAll(token.toLowerCase(), HIDDEN);
  }
  return printable(hidden);
}

/** Prints a line for the user on stderr, which keeps stdout for data. */
export function tell(message: string): void {
  console.error(safeText(message));
}

/** Whether somebody is there to read a question and to type the answer. */
export function canAsk(): boolean {
  return Boolean(process.stdin.isTTY && process.stderr.isTTY && process.stdin.readable);
}

/** Asks a question on the terminal. Anything but a yes is a no, and so is the end of the input. */
export async function confirm(question: string): Promise<boolean> {
  process.stderr.write(`${question} [y/N] `);
  for await (const answer of createInterface({ input: process.stdin })) return /^y(es)?$/i.test(answer.trim());
  return false;
}

type Fields = Record<string, unknown>;

export interface Log {
  info(message: string, fields?: Fields): void;
  warn(message: string, fields?: Fields): void;
  /** Shows a line that the next one overwrites, on a terminal only. '' clears it. */
  progress(message: string): void;
}

export const CLEAR_LINE = '\r\x1b[K';

/** A command that prints prose logs in prose too. */
export function plainLog(): Log {
  const { stderr } = process;
  const start = stderr.isTTY ? CLEAR_LINE : '';
  return {
    info: (message) => stderr.write(`${start}${safeText(message)}\n`),
    warn: (message) => stderr.write(`${start}warning: ${safeText(message)}\n`),
    progress: (message) => stderr.isTTY && stderr.write(start + safeText(message)),
  };
}

/** The log of a program that keeps running is plain lines on a terminal, and JSON anywhere else. */
export function createLog(): Log {
  const { stderr } = process;
  if (stderr.isTTY) return plainLog();
  const logger = pino(
    { base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    { write: (line) => stderr.write(safeText(line)) },
  );
  return {
    info: (message, fields = {}) => logger.info(fields, '%s', message),
    warn: (message, fields = {}) => logger.warn(fields, '%s', message),
    progress: () => {},
  };
}
