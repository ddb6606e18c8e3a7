import { lookup, Resolver } from 'node:dns/promises';
import { isIP } from 'node:net';
import { Failure } from '../../base/errors.ts';
import { bracketed } from '../../dns/address.ts';
import type { ServerAddress } from '../../node/plain-dns.ts';
import { readText } from '../../node/read-file.ts';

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
