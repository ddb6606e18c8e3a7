// Decides which addresses a replica may probe. Tenants choose some of them, so a probe must never become a way to
// reach what only the replica's own machine can.

import ipaddr from 'ipaddr.js';
import { canonicalAddress, isHostname, isIPv6 } from '../dns/address.ts';
import type { Subnet } from '../dns/subnets.ts';
import { isInAny, subnetsOf } from '../dns/subnets.ts';

const NEVER = subnetsOf([
  // These are unspecified, link-local, multicast and broadcast addresses.
  ...['0.0.0.0/8', '169.254.0.0/16', '224.0.0.0/4', '255.255.255.255', '::', 'fe80::/10', 'ff00::/8'],
  // Alibaba, Azure, Oracle, AWS, Google and OCI have these metadata addresses, beside 169.254.169.254.
  ...['100.100.100.200', '168.63.129.16', '192.0.0.192', 'fd00:ec2::/32', 'fd20:ce::254', 'fd00:c1::a9fe:a9fe'],
]);

const LOOPBACK = subnetsOf(['127.0.0.0/8', '::1']);

/** Each of these prefixes carries an IPv4 address, which starts at the byte beside it. */
const CARRIERS = (
  [
    ['::/96', 12],
    ['::ffff:0:0/96', 12],
    ['::ffff:0:0:0/96', 12],
    ['64:ff9b::/96', 12],
    ['64:ff9b:1::/48', 12],
    ['2002::/16', 2],
  ] as const
).map(([cidr, start]) => ({ prefix: ipaddr.IPv6.parseCIDR(cidr), start }));

/** Gives an address, and the IPv4 address that it may be another spelling of. */
function meaningsOf(text: string): string[] {
  if (!isIPv6(text) || text === '::1') return [text];
  const address = ipaddr.IPv6.parse(text);
  const start = CARRIERS.find(({ prefix }) => address.match(prefix))?.start;
  return start === undefined
    ? [text]
    : [
        text,
        address
          .toByteArray()
          .slice(start, start + 4)
          .join('.'),
      ];
}

function isWhollyLoopback([address, length]: Subnet): boolean {
  return isInAny(address.toString(), LOOPBACK) && length >= (address.kind() === 'ipv4' ? 8 : 128);
}

export class Coverage {
  readonly #ranges: Subnet[] | undefined;

  /** With no CIDRs, it covers any address that is not forbidden, unless a tenant wrote it. */
  constructor(cidrs: readonly string[] = []) {
    this.#ranges = cidrs.length > 0 ? subnetsOf(cidrs) : undefined;
  }

  /** Whether a value may be probed. A hostname's addresses are checked each time that it is resolved. */
  covers(value: string, isWritten: boolean): boolean {
    if (isWritten && !this.#ranges) return false;
    return isHostname(value) || this.allows(value);
  }

  allows(text: string): boolean {
    const address = canonicalAddress(text);
    if (address === undefined) return false;
    const meanings = meaningsOf(address);
    if (meanings.some((each) => isInAny(each, NEVER))) return false;
    if (meanings.some((each) => isInAny(each, LOOPBACK))) {
      return isInAny(address, this.#ranges?.filter(isWhollyLoopback) ?? []);
    }
    return !this.#ranges || isInAny(address, this.#ranges);
  }
}
