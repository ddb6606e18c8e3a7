import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import { isIP } from 'node:net';
import { Failure } from '../../base/errors.ts';
import { unique } from '../../base/lists.ts';
import { withoutFinalSlash } from '../../base/url.ts';
import { unbracketed } from '../../dns/address.ts';
import { tidyDomain } from '../../dns/name.ts';
import { bodyOf, send } from '../../node/http.ts';
import type { ServerAddress } from '../../node/plain-dns.ts';
import { proxyFromEnvironment } from '../../node/proxy-choice.ts';
import { createAgent } from '../../node/proxy-request.ts';
import { CERTIFICATE_HINT, PEER, type WorkerAccess } from '../../node/worker-client.ts';
import { lookUp } from './look-up.ts';
import { raceRoutes } from './race.ts';
import { type Route, Routes } from './routes.ts';

/** Further requests wait for their turn, which bounds the number of connections. */
export const MAX_REQUESTS = 128;
const KEEP_ALIVE = { keepAlive: true, keepAliveMsecs: 30_000, timeout: 120_000, maxFreeSockets: MAX_REQUESTS };
/** This ends a SOCKS handshake, which cannot be aborted. */
const SILENCE_MS = 2000;

export interface WorkerRequest {
  method: 'GET' | 'POST';
  path: string;
  headers: OutgoingHttpHeaders;
  body?: Uint8Array;
  maxResponseBytes: number;
}

export interface WorkerResponse {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

/** Carries HTTP requests to the Worker, by whichever of its addresses works. */
export class Connection {
  readonly hostnames: string[];
  readonly #access: WorkerAccess;
  readonly #routes: Routes;
  readonly #waiting: (() => void)[] = [];
  #inFlight = 0;

  constructor(access: WorkerAccess, fallbacks: ServerAddress[]) {
    const url = new URL(access.url);
    const proxy = access.direct ? undefined : proxyFromEnvironment(url);
    const workerHost = tidyDomain(unbracketed(url.hostname));
    // An HTTPS_PROXY looks the Worker up by itself, so only its own addresses matter here.
    const host = proxy ? tidyDomain(proxy.host) : workerHost;
    this.hostnames = unique([workerHost, host]).filter((name) => !isIP(name));
    this.#access = access;
    this.#routes = new Routes({
      host,
      lookUp: () => lookUp(host, fallbacks),
      createAgent: () => createAgent(proxy, url, KEEP_ALIVE),
    });
  }

  async request(request: WorkerRequest, deadline: AbortSignal): Promise<WorkerResponse> {
    await this.#routes.ready();
    await this.#takeTurn(deadline);
    try {
      return await raceRoutes(this.#routes, deadline, (route, signal) => this.#send(request, route, signal));
    } finally {
      this.#endTurn();
    }
  }

  close(): void {
    this.#routes.close();
  }

  async #takeTurn(deadline: AbortSignal): Promise<void> {
    deadline.throwIfAborted();
    if (this.#inFlight < MAX_REQUESTS) {
      this.#inFlight++;
      return;
    }
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    this.#waiting.push(resolve);
    deadline.addEventListener('abort', () => {
      const place = this.#waiting.indexOf(resolve);
      if (place >= 0) this.#waiting.splice(place, 1);
      reject(deadline.reason);
    });
    return promise;
  }

  /** The newest request goes next. Under overload the oldest has no time left, so serving in order would fail all. */
  #endTurn(): void {
    const next = this.#waiting.pop();
    if (next) next();
    else this.#inFlight--;
  }

  async #send(request: WorkerRequest, { agent, lookup }: Route, signal: AbortSignal): Promise<WorkerResponse> {
    const { method, path, headers, body, maxResponseBytes } = request;
    const { ca, direct } = this.#access;
    const url = new URL(withoutFinalSlash(this.#access.url) + path);
    const trust = { certificateHint: CERTIFICATE_HINT, ...(ca && { ca }) };
    const options = { method, headers, agent, lookup, signal, direct, timeout: SILENCE_MS, ...trust };
    const response = await send(PEER, url, options, body);
    const status = response.statusCode ?? 0;
    const received = await bodyOf(PEER, response, maxResponseBytes);
    // The Worker's own errors are JSON. Any other comes from a gateway, and another address may have a better one.
    if (status >= 500 && !response.headers['content-type']?.includes('json')) {
      throw new Failure(`${url.origin} answered HTTP ${status}`);
    }
    return { status, headers: response.headers, body: received };
  }
}
