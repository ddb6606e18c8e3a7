import ipaddr from 'ipaddr.js';
import { canonicalAddress } from './address.ts';

export type Subnet = [ipaddr.IPv4 | ipaddr.IPv6, number];

/** Reads a CIDR, or a single address. */
export function parseSubnet(text: string): Subnet | undefined {
  const [, host = '', length] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  if (!canonicalAddress(host)) return undefined;
  const address = ipaddr.parse(host);
  const bits = address.kind() === 'ipv4' ? 32 : 128;
  const prefix = Number(length ?? bits);
  return prefix <= bits ? [address, prefix] : undefined;
}

export function subnetsOf(cidrs: readonly string[]): Subnet[] {
  return cidrs.flatMap((cidr): Subnet[] => {
    const subnet = parseSubnet(cidr);
    return subnet ? [subnet] : [];
  });
}

export function isInAny(text: string, subnets: readonly Subnet[]): boolean {
  // A dual-stack socket shows an IPv4 address as ::ffff:a.b.c.d, which `process` turns back.
  const address = ipaddr.process(text.replace(/%.*/, ''));
  return subnets.some((subnet) => subnet[0].kind() === address.kind() && address.match(subnet));
}

const PRIVATE = subnetsOf([
  ...['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10', 'fc00::/7'],
  ...['127.0.0.0/8', '::1', '169.254.0.0/16', 'fe80::/10', '0.0.0.0/8', '::'],
]);

/** Whether an address means something only on its own network or machine. */
export function isPrivateAddress(address: string): boolean {
  return isInAny(address, PRIVATE);
}
