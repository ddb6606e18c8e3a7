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

export function isMasked(url: string | undefined): boolean {
  return url?.includes('***') ?? false;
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
