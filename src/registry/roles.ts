import { Problem } from '../api/problem.ts';
import type { Credential } from '../api/registry.ts';
import { isExpired, ROLES, type Role, type Token } from '../snapshot/catalog.ts';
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

export function unknownToken(): Problem {
  return new Problem('unauthorized', 'the token is unknown, expired or revoked');
}

/** The other roles whose work each role may do as well. */
const INCLUDED_ROLES: Readonly<Record<Role, readonly Role[]>> = {
  query: [],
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
