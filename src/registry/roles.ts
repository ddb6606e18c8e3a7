import { Problem } from '../api/problem.ts';
import type { Credential, ProxyCredential } from '../api/registry.ts';
import type { ClusterIdentity } from '../config/resolver.ts';
import { isExpired, ROLES, type Role, type Token } from '../snapshot/catalog.ts';
import { contentHash } from '../snapshot/manifest.ts';
import type { State } from './store/state.ts';

/** What a token may do. */
export interface Grant {
  /** Only a token that was created has an id. */
  id?: string;
  role: Role;
  /** For a push token this is the one cluster that it may push. For other roles it is the home cluster. */
  cluster: string | null;
  /** If this is set, the token sees only the namespaces that fit one of these patterns. */
  namespaces?: readonly string[] | undefined;
  expiresAt: number | null;
  /** This is set for a proxy's ServiceAccount token. */
  proxy?: ProxyCredential;
}

/** Every token that is valid: the first admin token, which is a secret of the Worker's, and those that were created. */
interface KnownTokens {
  firstAdminHash?: string | undefined;
  tokens: readonly Token[];
}

export const FIRST_ADMIN: Grant = { role: 'admin', cluster: null, expiresAt: null };

/** Gives nothing for a token that is unknown or has expired. */
export function grantOf(tokenHash: string, { firstAdminHash, tokens }: KnownTokens, now: number): Grant | undefined {
  if (tokenHash === firstAdminHash) return FIRST_ADMIN;
  return tokens.find((token) => token.hash === tokenHash && !isExpired(token, now));
}

/** The grant of a ServiceAccount token that a cluster's identity accepts. */
export function pushGrant(cluster: string): Grant {
  return { role: 'push', cluster, expiresAt: null };
}

/** Names the proxy that an identity lets in. With other keys, it is another proxy. */
export function proxyCredentialOf({
  cluster,
  issuer,
  proxySubject = '',
  jwks,
  jwksUri,
}: ClusterIdentity): ProxyCredential {
  return { cluster, issuer, subject: proxySubject, proxyKeys: contentHash(JSON.stringify(jwks ?? jwksUri)) };
}

/** The grant of a ServiceAccount token that an identity accepts as its `proxySubject`. */
export function proxyGrant(identity: ClusterIdentity, expiresAt: number | null): Grant {
  return {
    role: identity.proxyRole ?? 'query',
    cluster: identity.cluster,
    expiresAt,
    proxy: proxyCredentialOf(identity),
  };
}

export function unknownToken(): Problem {
  return new Problem('unauthorized', 'the token is unknown, expired or revoked');
}

/** The other roles whose work each role may do as well. */
const INCLUDED_ROLES: Readonly<Record<Role, readonly Role[]>> = {
  query: [],
  replica: ['query'],
  push: [],
  metrics: [],
  view: ['query', 'metrics'],
  operator: ['query', 'metrics', 'view'],
  admin: ROLES,
};

/** Throws unless the grant permits what the role `needed` does. A push must say which `cluster` it is for. */
export function requireRole(grant: Grant, needed: Role, cluster?: string): void {
  if (INCLUDED_ROLES[grant.role].includes(needed)) return;
  if (grant.role !== needed) {
    throw new Problem('forbidden', `this needs a token with the role ${needed}, and yours has ${grant.role}`);
  }
  if (needed === 'push' && grant.cluster !== cluster) {
    throw new Problem('forbidden', `this token may push only the cluster ${grant.cluster}`);
  }
}

/** Throws if a token is limited to some namespaces. `what` is something that speaks of all of them. */
export function requireWholeFleet({ namespaces }: Grant, what: string): void {
  if (namespaces) throw new Problem('forbidden', `${what} needs a token that is not limited to namespaces`);
}

/** Names a caller whose credential has been accepted, and says nothing that would let anybody else use it. */
export function actorOf(state: State, credential: Credential): string {
  if (!('tokenHash' in credential)) return credential.subject;
  const token = state.all('token').find(({ hash }) => hash === credential.tokenHash);
  if (!token) return 'KUBEDOH_ADMIN_TOKEN';
  return `${token.name ?? `${token.role} token`} (${token.id})`;
}

/** Gives what a caller may do now, whatever the isolate that let it in had heard. */
export function grantOfCredential(state: State, credential: Credential): Grant | undefined {
  if ('tokenHash' in credential) {
    if (credential.isFirstAdmin) return FIRST_ADMIN;
    return grantOf(credential.tokenHash, { tokens: state.all('token') }, state.clock.now());
  }
  const ofIssuer = allIdentities(state).filter(
    ({ cluster, issuer }) => cluster === credential.cluster && issuer === credential.issuer,
  );
  if (!('proxyKeys' in credential)) {
    return ofIssuer.some(({ subject }) => subject === credential.subject) ? pushGrant(credential.cluster) : undefined;
  }
  const identity = ofIssuer.find(
    (each) => each.proxySubject === credential.subject && proxyCredentialOf(each).proxyKeys === credential.proxyKeys,
  );
  return identity && proxyGrant(identity, null);
}

/** Gives the identities of the clusters that have joined, and those in the config. */
export function allIdentities(state: State): ClusterIdentity[] {
  return [...state.all('identity'), ...state.get('config').clusterIdentities];
}
