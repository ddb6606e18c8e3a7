import type { Role, Token } from '../snapshot/catalog.ts';
import { isExpired } from '../snapshot/catalog.ts';
import { Problem } from './problem.ts';

/** What a token may do. */
export interface Grant {
  role: Role;
  /** For a push token this is the one cluster that it may push. For other roles it is the home cluster. */
  cluster: string | null;
  expiresAt: number | null;
}

/** Every token that is valid: the first admin token, which is a secret of the Worker's, and those that were created. */
export interface KnownTokens {
  firstAdminHash: string | undefined;
  tokens: readonly Token[];
}

export const FIRST_ADMIN: Grant = { role: 'admin', cluster: null, expiresAt: null };

/** Gives nothing for a token that is unknown or has expired. */
export function grantOf(tokenHash: string, { firstAdminHash, tokens }: KnownTokens, now: number): Grant | undefined {
  if (tokenHash === firstAdminHash) return FIRST_ADMIN;
  return tokens.find((token) => token.hash === tokenHash && !isExpired(token, now));
}

/** The grant of a ServiceAccount token that one of `clusterIdentities` accepts. */
export function pushGrant(cluster: string): Grant {
  return { role: 'push', cluster, expiresAt: null };
}

export function unknownToken(): Problem {
  return new Problem('unauthorized', 'the token is unknown, expired or revoked');
}

/** Throws unless the grant permits what the role `needed` does. A push must say which `cluster` it is for. */
export function requireRole(grant: Grant, needed: Role, cluster?: string): void {
  if (grant.role === 'admin' || (grant.role === 'view' && needed === 'query')) return;
  if (grant.role !== needed) {
    throw new Problem('forbidden', `this needs a token with the role ${needed}, and yours has ${grant.role}`);
  }
  if (needed === 'push' && grant.cluster !== cluster) {
    throw new Problem('forbidden', `this token may push only the cluster ${grant.cluster}`);
  }
}
