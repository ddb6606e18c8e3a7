import ipaddr from 'ipaddr.js';
import { UsageError } from '../base/errors.ts';
import { canonicalAddress, isLoopbackHost, unbracketed } from '../dns/address.ts';

const DEFAULT_PORTS: Record<string, number> = { 'http:': 80, 'https:': 443, 'socks5:': 1080, 'socks5h:': 1080 };

export interface NetworkProxy {
  protocol: string;
  host: string;
  port: number;
  credentials: { user: string; password: string } | undefined;
  /** Messages call the proxy this. It leaves out the credentials. */
  description: string;
}

type Environment = Record<string, string | undefined>;

export function portOf(url: URL): number {
  return Number(url.port || DEFAULT_PORTS[url.protocol]);
}

function parseProxy(text: string, setting: string): NetworkProxy {
  // The value is never quoted, since it may hold a password.
  const malformed = new UsageError(
    `${setting} must be an http, https or socks5 URL, such as http://proxy.example.com:3128. ` +
      'Percent-encode any punctuation in its user and password',
  );
  const url = URL.parse(text.includes('://') ? text : `http://${text}`);
  if (!url?.hostname || !(url.protocol in DEFAULT_PORTS)) throw malformed;
  // A bare / ? or # in a password ends the host early, and part of the password would be printed as the port.
  if (`${url.pathname}${url.search}${url.hash}`.includes('@')) throw malformed;
  try {
    const credentials = { user: decodeURIComponent(url.username), password: decodeURIComponent(url.password) };
    return {
      protocol: url.protocol,
      host: unbracketed(url.hostname),
      port: portOf(url),
      credentials: url.username || url.password ? credentials : undefined,
      description: `the proxy ${url.protocol}//${url.host} (${setting})`,
    };
  } catch {
    throw malformed;
  }
}

function isInRange(address: string, cidr: string): boolean {
  const parsed = ipaddr.parse(address);
  const range = ipaddr.parseCIDR(cidr);
  return parsed.kind() === range[0].kind() && parsed.match(range);
}

/** An entry of NO_PROXY is `*`, a CIDR, or an address or a domain with an optional port. */
function isExemptedBy(entry: string, url: URL): boolean {
  if (entry === '*') return true;
  const address = canonicalAddress(unbracketed(url.hostname));
  if (ipaddr.isValidCIDR(entry)) return address !== undefined && isInRange(address, entry);

  const [, host = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (!host || (port && Number(port) !== portOf(url))) return false;
  if (address) return address === canonicalAddress(unbracketed(host));
  // With a leading dot or star, a domain stands for the names under it and not for itself.
  if (/^\*?\./.test(host)) return url.hostname.endsWith(host.replace('*', ''));
  return url.hostname === host || url.hostname.endsWith(`.${host}`);
}

/** Gives the proxy that the environment asks for. It reads the variables as Go does, and so as kubectl does. */
export function proxyFromEnvironment(url: URL, env: Environment = process.env): NetworkProxy | undefined {
  const names = url.protocol === 'https:' ? ['HTTPS_PROXY', 'https_proxy'] : ['HTTP_PROXY', 'http_proxy'];
  const name = names.find((each) => env[each]);
  if (!name || isLoopbackHost(url.hostname)) return undefined;
  const exemptions = (env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',');
  if (exemptions.some((entry) => isExemptedBy(entry.trim(), url))) return undefined;
  return parseProxy(env[name] ?? '', name);
}

/** As in kubectl, a kubeconfig's `proxy-url` is used for every host, whatever the environment says. */
export function chooseProxy(url: URL, proxyUrl: string | undefined): NetworkProxy | undefined {
  return proxyUrl ? parseProxy(proxyUrl, "the kubeconfig's proxy-url") : proxyFromEnvironment(url);
}
