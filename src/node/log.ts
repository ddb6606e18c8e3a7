import pino from 'pino';

type Fields = Record<string, unknown>;

export interface Log {
  info(message: string, fields?: Fields): void;
  warn(message: string, fields?: Fields): void;
  /** Shows a line that the next one overwrites, on a terminal only. '' clears it. */
  progress(message: string): void;
}

/** Keeps text from a cluster or a server from moving the cursor or recolouring the terminal. */
export function printable(text: string): string {
  return text.replace(/(?![\n\t])\p{Cc}/gu, '\ufffd');
}

export const CLEAR_LINE = '\r\x1b[K';

/** The log is plain lines on a terminal, and JSON anywhere else. */
export function createLog(): Log {
  const { stderr } = process;
  if (stderr.isTTY) {
    return {
      info: (message) => stderr.write(`${CLEAR_LINE}${printable(message)}\n`),
      warn: (message) => stderr.write(`${CLEAR_LINE}warning: ${printable(message)}\n`),
      progress: (message) => stderr.write(CLEAR_LINE + message),
    };
  }
  const logger = pino(
    { base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    stderr,
  );
  return {
    info: (message, fields = {}) => logger.info(fields, '%s', message),
    warn: (message, fields = {}) => logger.warn(fields, '%s', message),
    progress: () => {},
  };
}
