import type { Subnet } from '../../dns/subnets.ts';
import { isInAny, subnetsOf } from '../../dns/subnets.ts';
import { ownInterfaces } from './addresses.ts';

const LOOPBACK = ['127.0.0.0/8', '::1/128'];
const PRIVATE = ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10', 'fc00::/7'];
const LINK_LOCAL = ['169.254.0.0/16', 'fe80::/10'];
/** Some clusters take their pods' addresses from these, which mean nothing on the Internet. */
const UNROUTED = subnetsOf(['198.18.0.0/15', '240.0.0.0/4']);
const MAX_VERDICTS = 4096;
const OWN_SUBNETS_MS = 30_000;

function defaultCidrs(): string[] {
  // A public subnet is shared with strangers, such as a cloud's other tenants, so only the machine itself is let in.
  const own = ownInterfaces().map(({ address, cidr }) => (cidr && isInAny(address, UNROUTED) ? cidr : address));
  return [...LOOPBACK, ...PRIVATE, ...LINK_LOCAL, ...own];
}

/** Says who may ask. */
export interface Allowed {
  has(client: string): boolean;
}

export class AllowList implements Allowed {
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
      verdict = isInAny(client, this.#subnets);
      if (this.#verdicts.size >= MAX_VERDICTS) this.#verdicts.clear();
      this.#verdicts.set(client, verdict);
    }
    return verdict;
  }

  #use(cidrs: string[]): void {
    this.#subnets = subnetsOf(cidrs);
    this.#verdicts.clear();
  }
}
