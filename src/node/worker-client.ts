// The one client of the Worker. Commands, the exporter, `serve` and the proxy all send their requests through here.

import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import { gzipSync } from 'node:zlib';
import type { Call } from '../api/client.ts';
import { requestFor } from '../api/client.ts';
import type { ApiRoute } from '../api/operations.ts';
import { API_ROUTES } from '../api/operations.ts';
import { Problem, type ProblemDocument } from '../api/problem.ts';
import { Failure } from '../base/errors.ts';
import { withoutFinalSlash } from '../config/fields.ts';
import { DNS_MESSAGE } from '../dns/codes.ts';
import type { SendOptions } from './http.ts';
import { bodyOf, isTransientStatus, type Retries, send, Transient, withRetries } from './http.ts';

const PEER = 'the Worker';
const CERTIFICATE_HINT = 'Give the certificate that signed it with --ca-file';
/** A request may be silent for this long, which is under the 30 s that Kubernetes gives a pod to stop. */
const SILENCE_MS = 20_000;
const MAX_REPLY_BYTES = 16 * 1024 * 1024;
const GZIP_ABOVE_BYTES = 1024;

export interface WorkerAccess {
  url: string;
  /** This is called for every request, so that a rotated token is picked up. */
  token(): Promise<string | undefined>;
  /** These are certificates to trust, as PEM. */
  ca?: string | undefined;
  /** `serve` sets this for its own Worker, which it never calls through a proxy. */
  direct?: boolean;
}

export interface WorkerRequest {
  method: string;
  path: string;
  /** This is the media type of the reply that is wanted. */
  accept: string;
  headers?: OutgoingHttpHeaders;
  body?: Uint8Array | string | undefined;
  token?: string | undefined;
  maxReplyBytes?: number;
}

export interface WorkerResponse {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export function jsonRequest({
  method,
  path,
  body: value,
}: {
  method: string;
  path: string;
  body?: unknown;
}): WorkerRequest {
  const request = { method, path, accept: 'application/json' };
  if (value === undefined) return request;
  const text = JSON.stringify(value);
  const headers = { 'content-type': 'application/json' };
  if (text.length <= GZIP_ABOVE_BYTES) return { ...request, headers, body: text };
  return { ...request, headers: { ...headers, 'content-encoding': 'gzip' }, body: gzipSync(text) };
}

export function dnsRequest(path: string, message: Uint8Array): WorkerRequest {
  return { method: 'POST', path, accept: DNS_MESSAGE, headers: { 'content-type': DNS_MESSAGE }, body: message };
}

/** Sends one request, and gives the response whatever its status. */
export async function sendToWorker(
  { url, ca, direct }: WorkerAccess,
  { method, path, accept, headers, body, token, maxReplyBytes = MAX_REPLY_BYTES }: WorkerRequest,
  connection: SendOptions = {},
): Promise<WorkerResponse> {
  const options = {
    method,
    headers: { ...headers, accept, ...(token && { authorization: `Bearer ${token}` }) },
    timeout: SILENCE_MS,
    certificateHint: CERTIFICATE_HINT,
    direct,
    ...(ca && { ca }),
    ...connection,
  };
  const response = await send(PEER, new URL(withoutFinalSlash(url) + path), options, body);
  return {
    status: response.statusCode ?? 0,
    headers: response.headers,
    body: await bodyOf(PEER, response, maxReplyBytes),
  };
}

function hasType({ headers }: WorkerResponse, type: string): boolean {
  return headers['content-type']?.startsWith(type) ?? false;
}

/** Whether a response is the one that was asked for, and neither a refusal nor a stranger's page. */
export function isSuccess(response: WorkerResponse, { accept }: WorkerRequest): boolean {
  return response.status === 204 || (response.status === 200 && hasType(response, accept));
}

/** Gives kubedoh's own refusal. An error page from a CDN or a captive portal is none. */
export function problemIn(response: WorkerResponse): Problem | undefined {
  if (!hasType(response, 'application/problem+json')) return undefined;
  const document = JSON.parse(response.body.toString()) as ProblemDocument;
  return String(document.type).startsWith('urn:kubedoh:') ? Problem.from(document) : undefined;
}

/** Calls the Worker, with retries. A refusal is thrown as its `Problem`. */
export class WorkerClient {
  bytesSent = 0;
  readonly #access: WorkerAccess;
  readonly #retries: Retries;

  constructor(access: WorkerAccess, retries: Retries = { attempts: 1 }) {
    this.#access = access;
    this.#retries = retries;
  }

  readonly call: Call = async (name, ...[input]) => {
    const route: ApiRoute = API_ROUTES[name];
    const request = jsonRequest(requestFor(route, input));
    const text = String(await this.send(route.textType ? { ...request, accept: 'text/plain' } : request));
    return route.textType ? text : JSON.parse(text || 'null');
  };

  send(request: WorkerRequest): Promise<Buffer> {
    return withRetries(this.#retries, async () => {
      const token = await this.#access.token();
      const response = await sendToWorker(this.#access, { ...request, token });
      this.bytesSent += request.body?.length ?? 0;
      if (isSuccess(response, request)) return response.body;
      throw this.#refusal(response, token);
    });
  }

  #refusal(response: WorkerResponse, token: string | undefined): Error {
    const { status } = response;
    const problem = problemIn(response);
    if (isTransientStatus(status) && problem?.code !== 'not-set-up') {
      const detail = problem ? `: ${problem.message}` : '';
      return new Transient(`${PEER} answered HTTP ${status}${detail}`, {
        statusCode: status,
        headers: response.headers,
      });
    }
    if (problem?.code === 'unauthorized' && !token) {
      return new Failure('a token is needed: set KUBEDOH_TOKEN or give --token-file');
    }
    const { origin } = new URL(this.#access.url);
    return problem ?? new Failure(`${origin} answered HTTP ${status}, and not as kubedoh does: check the URL`);
  }
}
