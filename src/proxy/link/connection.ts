import type { LookupFunction } from 'node:net';
import { isIP } from 'node:net';
import { type Attempt, hedged } from '../../base/concurrency.ts';
import { Failure } from '../../base/errors.ts';
import { unique } from '../../base/lists.ts';
import { systemClock } from '../../base/time.ts';
import { unbracketed } from '../../dns/address.ts';
import { tidyDomain } from '../../dns/name.ts';
import { createAgent, proxyFromEnvironment } from '../../node/network-proxy.ts';
import type { ServerAddress } from '../../node/plain-dns.ts';
import { sendToWorker, type WorkerAccess, type WorkerRequest, type WorkerResponse } from '../../node/worker-client.ts';
import { Turns } from '../turns.ts';
import { AddressList, lookUp, type WorkerAddress } from './addresses.ts';

/** Further requests wait for their turn, which bounds the number of connections. */
export const MAX_REQUESTS = 128;
const KEEP_ALIVE = { keepAlive: true, keepAliveMsecs: 30_000, timeout: 120_000, maxFreeSockets: MAX_REQUESTS };
/** An attempt that has been silent for this long is joined by another. It goes on, since it may only be slow. */
const STALLED_MS = 400;
/** This ends a SOCKS handshake, which cannot be aborted. */
const SILENCE_MS = 2000;

/** Carries HTTP requests to the Worker, by whichever of its addresses works. */
export class Connection {
  readonly hostnames: string[];
  readonly #access: WorkerAccess;
  readonly #addresses: AddressList;
  readonly #turns = new Turns(MAX_REQUESTS);

  constructor(access: WorkerAccess, fallbacks: ServerAddress[]) {
    const url = new URL(access.url);
    const proxy = access.direct ? undefined : proxyFromEnvironment(url);
    const workerHost = tidyDomain(unbracketed(url.hostname));
    // An HTTPS_PROXY looks the Worker up by itself, so only its own addresses matter here.
    const host = proxy ? tidyDomain(proxy.host) : workerHost;
    this.hostnames = unique([workerHost, host]).filter((name) => !isIP(name));
    this.#access = access;
    this.#addresses = new AddressList({
      host,
      lookUp: () => lookUp(host, fallbacks),
      createAgent: () => createAgent(proxy, url, KEEP_ALIVE),
    });
  }

  async request(request: WorkerRequest, deadline: AbortSignal, headStartMs = STALLED_MS): Promise<WorkerResponse> {
    await this.#addresses.ready();
    return this.#turns.take(() =>
      hedged(systemClock, this.#attemptsAt(request), { headStartMs, deadline }).catch(({ errors }: AggregateError) => {
        throw errors[0] ?? deadline.reason;
      }),
    );
  }

  /** Gives the way to the address that has worked best, for a connection that the caller makes by itself. */
  async bestAddress(): Promise<LookupFunction> {
    await this.#addresses.ready();
    return (this.#addresses.inOrder[0] as WorkerAddress).lookup;
  }

  close(): void {
    this.#addresses.close();
  }

  /** Tries each address in turn, and then the first again, because that may have met a kept connection that had died. */
  *#attemptsAt(request: WorkerRequest): Generator<Attempt<WorkerResponse>> {
    const list = this.#addresses;
    const tried: WorkerAddress[] = [];
    for (let isRepeat = false; !isRepeat; ) {
      const target = list.inOrder.find((each) => !tried.includes(each)) ?? (tried[0] as WorkerAddress);
      const startedAt = performance.now();
      isRepeat = tried.includes(target);
      tried.push(target);
      yield async (signal) => {
        const response = await this.#send(request, target, signal);
        list.answered(target);
        return response;
      };
      // The next attempt is asked for only if this one has failed or stalled.
      list.doubt(target, startedAt);
    }
  }

  async #send(request: WorkerRequest, { agent, lookup }: WorkerAddress, signal: AbortSignal): Promise<WorkerResponse> {
    const response = await sendToWorker(this.#access, request, { agent, lookup, signal, timeout: SILENCE_MS });
    // The Worker's own errors are JSON. Any other comes from a gateway, and another address may have a better one.
    if (response.status >= 500 && !response.headers['content-type']?.includes('json')) {
      throw new Failure(`${new URL(this.#access.url).origin} answered HTTP ${response.status}`);
    }
    return response;
  }
}
