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
