import ipaddr from 'ipaddr.js';
import { isWithin } from './name.ts';

const OCTET = '(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)';
const IPV4 = new RegExp(`^${OCTET}(\\.${OCTET}){3}$`);

/** The one spelling of an address that kubedoh stores (RFC 5952), or nothing if `text` is no address. */
export function canonicalAddress(text: string): string | undefined {
  if (IPV4.test(text)) return text;
  if (!text.includes(':') || text.includes('%') || !ipaddr.IPv6.isValid(text)) return undefined;
  return ipaddr.IPv6.parse(text).toRFC5952String();
}

export function isIPv6(address: string): boolean {
  return address.includes(':');
}

/** Writes an IPv6 address in brackets, as it must be before a port. */
export function bracketed(host: string): string {
  return isIPv6(host) ? `[${host}]` : host;
}

export function unbracketed(host: string): string {
  return host.replace(/^\[|\]$/g, '');
}

export function addressFromBytes(bytes: Uint8Array): string {
  const address = ipaddr.fromByteArray([...bytes]);
  return address instanceof ipaddr.IPv6 ? address.toRFC5952String() : address.toString();
}

/** The eight 16-bit groups of a canonical IPv6 address. */
export function groupsOf(address: string): number[] {
  const [head = [], tail = []] = address.split('::').map((side) => (side === '' ? [] : side.split(':')));
  const zeros: string[] = Array(8 - head.length - tail.length).fill('0');
  return [...head, ...zeros, ...tail].map((group) => Number.parseInt(group, 16));
}

/** An address as a label. A label cannot begin or end with a dash, hence the zeros. */
export function dashed(address: string): string {
  return address.replace(/[.:]/g, '-').replace(/^-/, '0-').replace(/-$/, '-0');
}

export function fromDashed(label: string): string | undefined {
  return canonicalAddress(label.replaceAll('-', '.')) ?? canonicalAddress(label.replaceAll('-', ':'));
}

export function reverseName(address: string): string {
  if (!isIPv6(address)) return `${address.split('.').reverse().join('.')}.in-addr.arpa`;
  const nibbles = groupsOf(address).flatMap((group) => [...group.toString(16).padStart(4, '0')]);
  return `${nibbles.reverse().join('.')}.ip6.arpa`;
}

export function isLoopbackHost(host: string): boolean {
  return host === 'localhost' || host === '[::1]' || host === '::1' || (IPV4.test(host) && host.startsWith('127.'));
}

/** Tells the hostname of a load balancer from an address. */
export function isHostname(outside: string): boolean {
  return canonicalAddress(outside) === undefined;
}

function range(first: number, last: number): number[] {
  return Array.from({ length: last - first + 1 }, (_, step) => first + step);
}

/** These ranges mean nothing on the internet, and clusters take their addresses from them. */
const PRIVATE_REVERSE_ZONES: readonly string[] = [
  ...[0, 10, 127, ...range(240, 255)].map((first) => `${first}.in-addr.arpa`),
  ...range(16, 31).map((second) => `${second}.172.in-addr.arpa`),
  ...range(64, 127).map((second) => `${second}.100.in-addr.arpa`),
  ...['168.192', '254.169', '18.198', '19.198'].map((prefix) => `${prefix}.in-addr.arpa`),
  ...['c.f', 'd.f', '8.e.f', '9.e.f', 'a.e.f', 'b.e.f', `${'0.'.repeat(30)}0`].map((prefix) => `${prefix}.ip6.arpa`),
];

export function privateReverseZoneOf(name: string): string | undefined {
  return PRIVATE_REVERSE_ZONES.find((zone) => isWithin(name, zone));
}
