import type { IncomingHttpHeaders } from 'node:http';
import { Pool } from 'undici';
import { Problem } from '../../api/problem.ts';

/** Further requests queue here, so that no number of clients can use up workerd's memory or its file descriptors. */
const MAX_CONNECTIONS = 128;
const MAX_QUEUED = 8192;
/** This is below the time after which workerd closes an idle connection, so that none is reused just as it closes. */
const IDLE_MS = 4000;

/** These belong to one connection, and HTTP/2 forbids them. */
const NOT_PASSED_ON = new Set([
  'connection',
  'keep-alive',
  'proxy-connection',
  'transfer-encoding',
  'upgrade',
  'te',
  'expect',
  'http2-settings',
]);

interface WholeRequest {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: Buffer | null;
}

export interface WholeResponse {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const kept: IncomingHttpHeaders = {};
  for (const name of Object.keys(headers)) {
    if (!name.startsWith(':') && !NOT_PASSED_ON.has(name)) kept[name] = headers[name];
  }
  return kept;
}

export function responseOf({ document }: Problem): WholeResponse {
  const body = Buffer.from(JSON.stringify(document));
  const headers = { 'content-type': 'application/problem+json', 'content-length': String(body.length) };
  return { status: document.status, headers, body };
}

/** Passes whole requests to workerd, over a bounded number of connections. */
export class Relay {
  readonly #pool: Pool;
  #inFlight = 0;

  constructor(workerUrl: string) {
    this.#pool = new Pool(workerUrl, { connections: MAX_CONNECTIONS, keepAliveTimeout: IDLE_MS });
  }

  /** Calls `respond` exactly once. */
  send({ method, path, headers, body }: WholeRequest, respond: (response: WholeResponse) => void): void {
    if (this.#inFlight >= MAX_QUEUED) {
      respond(responseOf(new Problem('unavailable', 'the server has too many requests: try again shortly')));
      return;
    }
    this.#inFlight++;
    const finish = (response: WholeResponse): void => {
      this.#inFlight--;
      respond(response);
    };
    let head: Omit<WholeResponse, 'body'>;
    const chunks: Buffer[] = [];
    this.#pool.dispatch(
      { method, path, headers: endToEnd(headers), body },
      {
        onRequestStart() {},
        onResponseStart(_, status, received) {
          head = { status, headers: endToEnd(received) };
        },
        onResponseData: (_, chunk) => chunks.push(chunk),
        onResponseEnd: () => finish({ ...head, body: Buffer.concat(chunks) }),
        onResponseError: (_, error) => finish(responseOf(problemOf(error))),
      },
    );
  }

  close(): Promise<void> {
    return this.#pool.destroy();
  }
}

function problemOf(error: NodeJS.ErrnoException): Problem {
  // HTTP/2 allows paths and headers that HTTP/1.1 cannot carry.
  if (error.code === 'UND_ERR_INVALID_ARG') return new Problem('invalid', 'the path or a header is not valid HTTP/1.1');
  return new Problem('unavailable', 'workerd did not answer: try again shortly');
}
