// The URLs in a config: hiding their secrets, and warning of those that Cloudflare cannot fetch.

import { canonicalAddress, unbracketed } from '../dns/address.ts';
import { isWithin } from '../dns/name.ts';
import type { ClusterIdentity, ResolverConfig } from './resolver.ts';

const PLAIN_PATHS = ['/', '/dns-query'];

/** Hides the parts of a URL that can carry a token: the user, any path but the usual one, and the query. */
export function maskUrl(text: string): string {
  const { protocol, username, password, host, pathname, search } = new URL(text);
  const user = username || password ? '***@' : '';
  const path = PLAIN_PATHS.includes(pathname) ? pathname : '/***';
  const query = search ? '?***' : '';
  return `${protocol}//${user}${host}${path}${query}`;
}

export function maskIdentity<Identity extends ClusterIdentity>(identity: Identity): Identity {
  const { jwksUri } = identity;
  return jwksUri && /[@?]/.test(jwksUri) ? { ...identity, jwksUri: maskUrl(jwksUri) } : identity;
}

export function maskResolverConfig(config: ResolverConfig): ResolverConfig {
  return {
    ...config,
    upstreams: config.upstreams.map(maskUrl),
    clusterIdentities: config.clusterIdentities.map(maskIdentity),
  };
}

/** No name under these is in the public DNS. `svc` ends the issuer that most clusters have. */
const PRIVATE_ZONES = ['localhost', 'local', 'localdomain', 'internal', 'svc', 'home.arpa', 'lan', 'home', 'corp'];

export function whyUnfetchable(hostname: string): string | undefined {
  if (canonicalAddress(unbracketed(hostname))) return 'an IP address';
  const name = hostname.replace(/\.$/, '');
  const isPrivate = !name.includes('.') || PRIVATE_ZONES.some((zone) => isWithin(name, zone));
  return isPrivate ? 'a private name' : undefined;
}

function warningsOfUrl(field: string, url: string, remedy: string): string[] {
  // Only the host is named, since the rest of a URL may hold a token.
  const { hostname } = new URL(url);
  const cause = whyUnfetchable(hostname);
  if (!cause) return [];
  return [`${field}: ${hostname} is ${cause}, which kubedoh serve can fetch but Cloudflare cannot: there, ${remedy}`];
}

/** Gives a warning for each URL in a config that a Worker on Cloudflare cannot fetch. */
export function unfetchableUrlWarnings({
  upstreams,
  clusterIdentities,
}: Pick<ResolverConfig, 'upstreams' | 'clusterIdentities'>): string[] {
  const ofUpstreams = upstreams.flatMap((url, index) =>
    warningsOfUrl(`upstreams[${index}]`, url, "use the resolver's public name"),
  );
  const ofIdentities = clusterIdentities.flatMap(({ jwksUri }, index) =>
    jwksUri ? warningsOfUrl(`clusterIdentities[${index}].jwksUri`, jwksUri, 'give the keys as jwks') : [],
  );
  return [...ofUpstreams, ...ofIdentities];
}
