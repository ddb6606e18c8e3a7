import { networkInterfaces } from 'node:os';
import ipaddr from 'ipaddr.js';
import { parseSubnet, type Subnet } from '../../config/proxy.ts';

const LOOPBACK = ['127.0.0.0/8', '::1/128'];
const PRIVATE = ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10', 'fc00::/7'];
const LINK_LOCAL = ['169.254.0.0/16', 'fe80::/10'];
const MAX_VERDICTS = 4096;
const OWN_SUBNETS_MS = 30_000;

export function ownInterfaces(): { address: string; cidr: string | null }[] {
  return Object.values(networkInterfaces()).flatMap((addresses) => addresses ?? []);
}

function defaultCidrs(): string[] {
  return [...LOOPBACK, ...PRIVATE, ...LINK_LOCAL, ...ownInterfaces().flatMap(({ cidr }) => cidr ?? [])];
}

/** Says who may ask. */
export class AllowList {
  #subnets: Subnet[] = [];
  /** Parsing an address costs as much as answering from the cache, so each client's verdict is remembered. */
  readonly #verdicts = new Map<string, boolean>();

  constructor(cidrs: string[] | undefined) {
    this.#use(cidrs ?? defaultCidrs());
    // A laptop's subnets change as it moves.
    if (!cidrs) setInterval(() => this.#use(defaultCidrs()), OWN_SUBNETS_MS).unref();
  }

  has(client: string): boolean {
    let verdict = this.#verdicts.get(client);
    if (verdict === undefined) {
      // A dual-stack socket shows an IPv4 client as ::ffff:a.b.c.d, which `process` turns back.
      const address = ipaddr.process(client.replace(/%.*/, ''));
      verdict = this.#subnets.some((subnet) => subnet[0].kind() === address.kind() && address.match(subnet));
      if (this.#verdicts.size >= MAX_VERDICTS) this.#verdicts.clear();
      this.#verdicts.set(client, verdict);
    }
    return verdict;
  }

  #use(cidrs: string[]): void {
    this.#subnets = cidrs.map(parseSubnet).filter((subnet) => subnet !== undefined);
    this.#verdicts.clear();
  }
}
