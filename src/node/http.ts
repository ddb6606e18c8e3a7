import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { setTimeout as delay } from 'node:timers/promises';
import { backoffMs, systemClock } from '../base/clock.ts';
import { Failure, messageOf } from '../base/errors.ts';
import { readLimited } from '../base/read-limited.ts';

const MAX_RETRY_AFTER_MS = 5 * 60_000;

/** A failure that may pass. */
export class Transient extends Failure {
  readonly retryAfterMs: number;

  constructor(message: string, response?: IncomingMessage) {
    super(message);
    const header = response?.headers['retry-after'] ?? '';
    const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
    this.retryAfterMs = Math.min(MAX_RETRY_AFTER_MS, Math.max(0, ms || 0));
  }
}

export function isTransientStatus(status: number): boolean {
  return status === 408 || status === 429 || status >= 500;
}

function connectionFailure(peer: string, url: URL, { code = '', message }: NodeJS.ErrnoException): Failure {
  const start = `cannot reach ${peer} at ${url.origin}`;
  if (/CERT|SIGNATURE/.test(code)) {
    const where = peer === 'the Worker' ? 'with --ca-file' : 'in the kubeconfig';
    return new Failure(`${start}: ${message.split(';')[0]}. Give the certificate that signed it ${where}`);
  }
  if (/wrong version number/.test(message))
    return new Failure(`${start}: that port does not speak TLS. Use http://, or the TLS port`);
  const hint = code === 'ECONNRESET' && url.protocol === 'http:' ? '. If that is a TLS port, use https://' : '';
  return new Transient(`${start}: ${message.trim() || code}${hint}`);
}

/** Sends a request. `timeout` is how long the connection may be silent, before the response or within it. */
export function send(
  peer: string,
  url: URL,
  options: RequestOptions,
  body?: Uint8Array | string,
): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const request = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, options, resolve);
    request.on('timeout', () => request.destroy(new Error('it has gone silent')));
    request.on('error', (error) => reject(connectionFailure(peer, url, error)));
    request.end(body);
  });
}

export async function bodyOf(peer: string, response: IncomingMessage, limit: number): Promise<Buffer> {
  const body = await readLimited(response, limit).catch((error) => {
    throw new Transient(`${peer} broke off its reply: ${messageOf(error)}`);
  });
  if (!body) throw new Failure(`${peer} sent a reply of over ${limit} bytes`);
  return body;
}

/** Sleeps, and wakes early without complaint if the signal is aborted. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(ms, undefined, signal && { signal }).catch(() => {});
}

export function retryDelayMs(error: unknown, failures: number, mostMs: number): number {
  return Math.max(error instanceof Transient ? error.retryAfterMs : 0, backoffMs(systemClock, failures, 400, mostMs));
}

export interface Retries {
  attempts: number;
  signal?: AbortSignal;
  onRetry?(error: Transient, waitMs: number): void;
}

export async function withRetries<Result>(
  { attempts, signal, onRetry }: Retries,
  work: () => Promise<Result>,
): Promise<Result> {
  for (let failures = 1; ; failures++) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Transient) || failures >= attempts || signal?.aborted) throw error;
      const waitMs = retryDelayMs(error, failures, 8000);
      onRetry?.(error, waitMs);
      await pause(waitMs, signal);
    }
  }
}
