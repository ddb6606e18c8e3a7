import type { IncomingMessage } from 'node:http';
import type { RequestOptions } from 'node:https';
import { setTimeout as delay } from 'node:timers/promises';
import { readLimited } from '../base/bounded-input.ts';
import { Failure, messageOf } from '../base/errors.ts';
import { backoffMs, systemClock } from '../base/time.ts';
import { USER_AGENT } from '../base/version.ts';
import {
  chooseProxy,
  isReadByProxy,
  ProxyError,
  proxyRefusal,
  requestDirectly,
  requestThrough,
} from './network-proxy.ts';

const MAX_RETRY_AFTER_MS = 5 * 60_000;
const FIRST_RETRY_MS = 400;
const LONGEST_RETRY_MS = 8000;
const PROXY_CERTIFICATE_HINT = 'Name the certificate that signed it in NODE_EXTRA_CA_CERTS';
/** A proxy answers with these when it will not, or cannot, pass a request on. */
const PROXY_STATUSES = [403, 407, 502, 503, 504];

type ResponseHead = Pick<IncomingMessage, 'statusCode' | 'headers'>;

/** Reads Retry-After, which is a number of seconds or a date. Gives 0 if there is none. */
function retryAfterMsOf(response: ResponseHead | undefined): number {
  const header = response?.headers['retry-after'] ?? '';
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return ms > 0 ? Math.min(ms, MAX_RETRY_AFTER_MS) : 0;
}

/** This failure may pass, so the request is worth another try. */
export class Transient extends Failure {
  readonly retryAfterMs: number;
  /** The peer is up, and has asked for fewer requests. */
  readonly isThrottled: boolean;

  constructor(message: string, response?: ResponseHead) {
    super(message);
    this.retryAfterMs = retryAfterMsOf(response);
    this.isThrottled = response?.statusCode === 429;
  }
}

export function isTransientStatus(status: number): boolean {
  return status === 408 || status === 429 || status >= 500;
}

export interface SendOptions extends RequestOptions {
  /** This sentence tells the user what to do if the peer's certificate is not trusted. */
  certificateHint?: string;
  /** This is a kubeconfig's `proxy-url`. Without it, HTTPS_PROXY, HTTP_PROXY and NO_PROXY decide. */
  proxyUrl?: string | undefined;
  /** The peer is part of this program, so no proxy is used, whichever address it listens on. */
  direct?: boolean | undefined;
  /** `check` sets this to look like the DoH clients that send none. */
  withoutUserAgent?: boolean;
}

function connectionFailure(start: string, url: URL, error: NodeJS.ErrnoException, certificateHint?: string): Failure {
  const { code = '', message } = error;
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

function proxyFailure(start: string, url: URL, { message, response, cause }: ProxyError): Failure {
  const text = `${start}: ${message}`;
  if (!response) return connectionFailure(text, url, cause as Error, PROXY_CERTIFICATE_HINT);
  const status = response.statusCode ?? 0;
  if (isTransientStatus(status)) return new Transient(text, response);
  if (status === 407) return new Failure(`${text}. Give the right user and password in the proxy's URL`);
  return new Failure(`${text}. Have the proxy allow ${url.host}, or reach that host without it`);
}

/** The Worker and the API server both refuse in JSON, so an error page of another type is the proxy's own. */
function isProxysErrorPage({ statusCode = 0, headers }: IncomingMessage): boolean {
  return PROXY_STATUSES.includes(statusCode) && !headers['content-type']?.includes('json');
}

/**
 * Sends a request. Errors call the other side `peer`, as in "the Worker".
 * The option `timeout` is how long the connection may be silent, before the response or within it.
 */
export async function send(
  peer: string,
  url: URL,
  { certificateHint, proxyUrl, direct, withoutUserAgent, ...given }: SendOptions,
  body?: Uint8Array | string,
): Promise<IncomingMessage> {
  const options = { ...given, headers: { ...given.headers, ...(!withoutUserAgent && { 'user-agent': USER_AGENT }) } };
  const proxy = direct ? undefined : chooseProxy(url, proxyUrl);
  const start = `cannot reach ${peer} at ${url.origin}${proxy ? ` through ${proxy.description}` : ''}`;
  const request = proxy ? requestThrough(proxy, url, options) : requestDirectly(url, options);

  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request.on('response', resolve);
    request.on('timeout', () => request.destroy(new Error('it has gone silent')));
    request.on('error', (error) => {
      if (error instanceof ProxyError) reject(proxyFailure(start, url, error));
      else reject(connectionFailure(start, url, error, certificateHint));
    });
    request.end(body);
  });
  if (proxy && isReadByProxy(proxy, url) && isProxysErrorPage(response)) {
    response.destroy();
    throw proxyFailure(start, url, proxyRefusal(response));
  }
  return response;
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
  /** A request that is being throttled may deserve more attempts than one that is failing. */
  throttledAttempts?: number;
  signal?: AbortSignal;
  onRetry?(error: Transient, waitMs: number): void;
}

export async function withRetries<Result>(
  { attempts, throttledAttempts = attempts, signal, onRetry }: Retries,
  work: () => Promise<Result>,
): Promise<Result> {
  for (let failures = 1; ; failures++) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Transient) || signal?.aborted) throw error;
      if (failures >= (error.isThrottled ? throttledAttempts : attempts)) throw error;
      const waitMs = retryDelayMs(error, failures, LONGEST_RETRY_MS);
      onRetry?.(error, waitMs);
      await pause(waitMs, signal);
    }
  }
}
