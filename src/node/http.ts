import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { setTimeout as delay } from 'node:timers/promises';
import { backoffMs, systemClock } from '../base/clock.ts';
import { Failure, messageOf } from '../base/errors.ts';
import { readLimited } from '../base/read-limited.ts';
import { USER_AGENT } from '../base/version.ts';

const MAX_RETRY_AFTER_MS = 5 * 60_000;
const FIRST_RETRY_MS = 400;
const LONGEST_RETRY_MS = 8000;

/** Reads Retry-After, which is a number of seconds or a date. Gives 0 if there is none. */
function retryAfterMsOf(response: IncomingMessage | undefined): number {
  const header = response?.headers['retry-after'] ?? '';
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return ms > 0 ? Math.min(ms, MAX_RETRY_AFTER_MS) : 0;
}

/** This failure may pass, so the request is worth another try. */
export class Transient extends Failure {
  readonly retryAfterMs: number;

  constructor(message: string, response?: IncomingMessage) {
    super(message);
    this.retryAfterMs = retryAfterMsOf(response);
  }
}

export function isTransientStatus(status: number): boolean {
  return status === 408 || status === 429 || status >= 500;
}

export interface SendOptions extends RequestOptions {
  /** This sentence tells the user what to do if the peer's certificate is not trusted. */
  certificateHint?: string;
}

function connectionFailure(peer: string, url: URL, error: NodeJS.ErrnoException, certificateHint?: string): Failure {
  const { code = '', message } = error;
  const start = `cannot reach ${peer} at ${url.origin}`;
  if (/CERT|SIGNATURE/.test(code)) {
    // After a semicolon, Node suggests flags of its own.
    const [cause] = message.split(';');
    return new Failure(certificateHint ? `${start}: ${cause}. ${certificateHint}` : `${start}: ${cause}`);
  }
  if (/wrong version number/.test(message)) {
    return new Failure(`${start}: that port does not speak TLS. Use http://, or the TLS port`);
  }
  const hint = code === 'ECONNRESET' && url.protocol === 'http:' ? '. If that is a TLS port, use https://' : '';
  return new Transient(`${start}: ${message.trim() || code}${hint}`);
}

/**
 * Sends a request. Errors call the other side `peer`, as in "the Worker".
 * The option `timeout` is how long the connection may be silent, before the response or within it.
 */
export function send(
  peer: string,
  url: URL,
  { certificateHint, ...options }: SendOptions,
  body?: Uint8Array | string,
): Promise<IncomingMessage> {
  const startRequest = url.protocol === 'https:' ? httpsRequest : httpRequest;
  return new Promise((resolve, reject) => {
    const request = startRequest(
      url,
      { ...options, headers: { ...options.headers, 'user-agent': USER_AGENT } },
      resolve,
    );
    request.on('timeout', () => request.destroy(new Error('it has gone silent')));
    request.on('error', (error) => reject(connectionFailure(peer, url, error, certificateHint)));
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
  const askedMs = error instanceof Transient ? error.retryAfterMs : 0;
  return Math.max(askedMs, backoffMs(systemClock, failures, FIRST_RETRY_MS, mostMs));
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
      const waitMs = retryDelayMs(error, failures, LONGEST_RETRY_MS);
      onRetry?.(error, waitMs);
      await pause(waitMs, signal);
    }
  }
}
