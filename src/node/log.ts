import pino from 'pino';
import { safeText } from './terminal.ts';

type Fields = Record<string, unknown>;

export interface Log {
  info(message: string, fields?: Fields): void;
  warn(message: string, fields?: Fields): void;
  /** Shows a line that the next one overwrites, on a terminal only. '' clears it. */
  progress(message: string): void;
}

export const CLEAR_LINE = '\r\x1b[K';

/** The log is plain lines on a terminal, and JSON anywhere else. */
export function createLog(): Log {
  const { stderr } = process;
  if (stderr.isTTY) {
    return {
      info: (message) => stderr.write(`${CLEAR_LINE}${safeText(message)}\n`),
      warn: (message) => stderr.write(`${CLEAR_LINE}warning: ${safeText(message)}\n`),
      progress: (message) => stderr.write(CLEAR_LINE + safeText(message)),
    };
  }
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
