// Finds the Worker's addresses, and keeps them in the order in which they have worked.

import { lookup, Resolver } from 'node:dns/promises';
import type { Agent } from 'node:http';
import { isIP, type LookupFunction } from 'node:net';
import { Failure, messageOf } from '../../base/errors.ts';
import { bracketed } from '../../dns/address.ts';
import { readText } from '../../node/files.ts';
import type { ServerAddress } from '../../node/plain-dns.ts';

const HOSTS_FILE = '/etc/hosts';
/** Hosts files that block advertisements run to many megabytes. */
const MAX_HOSTS_BYTES = 64 * 1024 * 1024;
const FALLBACK_PATIENCE = { timeout: 400, tries: 2 };

/** Gives the addresses that the text of a hosts file has for a name. */
export function addressesInHosts(text: string, hostname: string): string[] {
  const addresses: string[] = [];
  for (const [line] of text.matchAll(/^[^#\n]+/gm)) {
    const [address = '', ...names] = line.trim().toLowerCase().split(/\s+/);
    if (names.includes(hostname) && isIP(address)) addresses.push(address);
  }
  return addresses;
}

async function askFallbacks(hostname: string, fallbacks: ServerAddress[]): Promise<string[]> {
  const resolver = new Resolver(FALLBACK_PATIENCE);
  resolver.setServers(fallbacks.map(({ address, port }) => `${bracketed(address)}:${port}`));
  const [ipv4, ipv6] = await Promise.allSettled([resolver.resolve4(hostname), resolver.resolve6(hostname)]);
  if (ipv4.status === 'rejected' && ipv6.status === 'rejected') {
    throw new Failure(`the fallback gave no address (${ipv4.reason.code})`);
  }
  return [ipv4, ipv6].flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
}

/** Finds a host's addresses. The system's resolver may be this very proxy, so it is asked only if there is no other. */
export async function lookUp(host: string, fallbacks: ServerAddress[]): Promise<string[]> {
  if (isIP(host)) return [host];
  if (host === 'localhost' || host.endsWith('.localhost')) return ['127.0.0.1', '::1'];
  if (fallbacks.length === 0) return (await lookup(host, { all: true })).map(({ address }) => address);

  const hosts = await readText(HOSTS_FILE, MAX_HOSTS_BYTES).catch(() => '');
  const listed = addressesInHosts(hosts, host);
  return listed.length > 0 ? listed : askFallbacks(host, fallbacks);
}

const LOOK_UP_EVERY_MS = 30_000;
const LOOK_UP_AFTER_TROUBLE_MS = 1000;

/** One address of the Worker, or of the HTTPS_PROXY before it, with the connections that are kept open to it. */
export class WorkerAddress {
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

interface AddressListOptions {
  host: string;
  lookUp(): Promise<string[]>;
  createAgent(): Agent;
}

/** The addresses of one host, with the most promising first. They are kept for as long as no look-up gives others. */
export class AddressList {
  readonly #options: AddressListOptions;
  #addresses: WorkerAddress[] = [];
  #lookedUpAt = -Infinity;
  #lookingUp: Promise<void> | undefined;
  #lookUpFault = '';

  constructor(options: AddressListOptions) {
    this.#options = options;
  }

  get inOrder(): readonly WorkerAddress[] {
    return this.#addresses;
  }

  /** Waits for a look-up only if no address is known. Later ones run in the background. */
  async ready(): Promise<void> {
    if (this.#addresses.length > 0) return this.#lookUpIfOlderThan(LOOK_UP_EVERY_MS);
    this.#lookUpIfOlderThan(LOOK_UP_AFTER_TROUBLE_MS);
    await this.#lookingUp;
    if (this.#addresses.length > 0) return;
    throw new Failure(`cannot look up ${this.#options.host}: ${this.#lookUpFault}. Check --url and --fallback`);
  }

  answered(target: WorkerAddress): void {
    target.heardAt = performance.now();
    this.#addresses.sort((a, b) => Number(b === target) - Number(a === target));
  }

  /** Moves an address to the back, unless it has answered since the attempt that failed or stalled was started. */
  doubt(target: WorkerAddress, startedAt: number): void {
    if (target.heardAt > startedAt) return;
    this.#addresses.sort((a, b) => Number(a === target) - Number(b === target));
    // Whatever ended one kept connection, such as a restart or a change of network, has likely ended them all.
    target.closeIdleConnections();
    this.#lookUpIfOlderThan(LOOK_UP_AFTER_TROUBLE_MS);
  }

  close(): void {
    for (const { agent } of this.#addresses) agent.destroy();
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
    const kept: WorkerAddress[] = [];
    for (const target of this.#addresses) {
      if (addresses.delete(target.address)) kept.push(target);
      else target.closeIdleConnections();
    }
    const added = [...addresses].map((address) => new WorkerAddress(address, this.#options.createAgent()));
    this.#addresses = [...kept, ...added];
  }
}
