import type { Agent } from 'node:http';
import { isIP, type LookupFunction } from 'node:net';
import { Failure, messageOf } from '../../base/errors.ts';

const LOOK_UP_EVERY_MS = 30_000;
const LOOK_UP_AFTER_TROUBLE_MS = 1000;

/** One address of the Worker, or of the HTTPS_PROXY before it, with the connections that are kept open to it. */
export class Route {
  readonly address: string;
  readonly agent: Agent;
  /** This is when a response last came this way. */
  heardAt = -Infinity;

  constructor(address: string, agent: Agent) {
    this.address = address;
    this.agent = agent;
  }

  /** Sends a new connection to this address, while the URL still names the host for TLS and HTTP. */
  readonly lookup: LookupFunction = (_host, { all }, callback) => {
    const { address } = this;
    const family = isIP(address);
    // A socket that failed to connect within this call would have no listener for its error yet.
    setImmediate(() => (all ? callback(null, [{ address, family }]) : callback(null, address, family)));
  };

  closeIdleConnections(): void {
    for (const socket of Object.values(this.agent.freeSockets).flat()) socket?.destroy();
  }
}

interface RoutesOptions {
  host: string;
  lookUp(): Promise<string[]>;
  createAgent(): Agent;
}

/** The addresses of one host, with the most promising first. They are kept for as long as no look-up gives others. */
export class Routes {
  readonly #options: RoutesOptions;
  #routes: Route[] = [];
  #lookedUpAt = -Infinity;
  #lookingUp: Promise<void> | undefined;
  #lookUpFault = '';

  constructor(options: RoutesOptions) {
    this.#options = options;
  }

  get inOrder(): readonly Route[] {
    return this.#routes;
  }

  /** Waits for a look-up only if no address is known. Later ones run in the background. */
  async ready(): Promise<void> {
    if (this.#routes.length > 0) return this.#lookUpIfOlderThan(LOOK_UP_EVERY_MS);
    this.#lookUpIfOlderThan(LOOK_UP_AFTER_TROUBLE_MS);
    await this.#lookingUp;
    if (this.#routes.length > 0) return;
    throw new Failure(`cannot look up ${this.#options.host}: ${this.#lookUpFault}. Check --url and --fallback`);
  }

  answered(route: Route): void {
    route.heardAt = performance.now();
    this.#routes.sort((a, b) => Number(b === route) - Number(a === route));
  }

  /** Moves a route to the back, unless it has answered since the attempt that failed or stalled was started. */
  doubt(route: Route, startedAt: number): void {
    if (route.heardAt > startedAt) return;
    this.#routes.sort((a, b) => Number(a === route) - Number(b === route));
    // Whatever ended one kept connection, such as a restart or a change of network, has likely ended them all.
    route.closeIdleConnections();
    this.#lookUpIfOlderThan(LOOK_UP_AFTER_TROUBLE_MS);
  }

  close(): void {
    for (const { agent } of this.#routes) agent.destroy();
  }

  #lookUpIfOlderThan(ms: number): void {
    if (performance.now() - this.#lookedUpAt >= ms) this.#lookingUp ??= this.#lookUp();
  }

  async #lookUp(): Promise<void> {
    try {
      this.#replace(new Set(await this.#options.lookUp()));
    } catch (error) {
      this.#lookUpFault = messageOf(error);
    }
    this.#lookedUpAt = performance.now();
    this.#lookingUp = undefined;
  }

  #replace(addresses: Set<string>): void {
    const kept: Route[] = [];
    for (const route of this.#routes) {
      if (addresses.delete(route.address)) kept.push(route);
      else route.closeIdleConnections();
    }
    const added = [...addresses].map((address) => new Route(address, this.#options.createAgent()));
    this.#routes = [...kept, ...added];
  }
}
