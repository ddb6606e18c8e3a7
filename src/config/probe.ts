// Reads a probe as people write it, in the annotation `kubedoh/probe` or in a static record.

import { z } from 'zod';

const MAX_PATH_LENGTH = 200;
const MAX_PORT = 65_535;

export const NO_PROBE = 'none';
export const PROBE_FORM = `none, tcp:PORT, http:PORT/PATH or https:PORT/PATH, with an ASCII path of up to ${MAX_PATH_LENGTH} characters`;

export interface ProbeSpec {
  protocol: 'tcp' | 'http' | 'https';
  port: number;
  /** A TCP probe has an empty path. */
  path: string;
}

/** A path has only visible characters, so it cannot break out of a request's first line. */
const PROBE = /^(tcp|https?)\s*:\s*(\d{1,5})(\/[!-~]*)?$/i;

export function parseProbe(text: string): ProbeSpec | undefined {
  const [, word = '', digits, path = ''] = PROBE.exec(text.trim()) ?? [];
  const protocol = word.toLowerCase() as ProbeSpec['protocol'];
  const port = Number(digits);
  if (!(port >= 1 && port <= MAX_PORT) || path.length > MAX_PATH_LENGTH) return undefined;
  if (protocol === 'tcp') return path === '' ? { protocol, port, path } : undefined;
  return { protocol, port, path: path || '/' };
}

/** Gives a probe in the one spelling that kubedoh stores, or nothing if the text is no probe. */
export function canonicalProbe(text: string): string | undefined {
  if (text.trim().toLowerCase() === NO_PROBE) return NO_PROBE;
  const spec = parseProbe(text);
  return spec && `${spec.protocol}:${spec.port}${spec.path}`;
}

/** Gives what a row stores, which is nothing for `none`. */
export function storedProbe(probe: string | undefined): string | undefined {
  return probe === NO_PROBE ? undefined : probe;
}

export const probeInRow = z
  .string()
  .refine((text) => text !== NO_PROBE && canonicalProbe(text) === text, 'must be a probe');
