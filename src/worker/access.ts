import { Problem } from '../api/problem.ts';
import { denial, type Grant } from '../api/roles.ts';
import type { CatalogView } from '../resolver/catalog-view.ts';
import { isExpired, type Role, type Token } from '../snapshot/catalog.ts';
import { sha256 } from '../snapshot/hash.ts';
import { adminTokenOf, type Env } from './isolate.ts';

/** Room for a ServiceAccount token with many claims. */
const MAX_TOKEN_LENGTH = 16_384;

type Known = Grant & Pick<Token, 'expiresAt'>;
const FIRST_ADMIN: Known = { role: 'admin', cluster: null, expiresAt: null };

/** Tokens that were found good under a catalog, so that each is hashed once. */
const recognised = new WeakMap<object, Map<string, Known>>();
let firstAdminHash: string | undefined;

export function requireSetUp(env: Env): void {
  if (firstAdminHash) return;
  const token = adminTokenOf(env);
  if (!token) {
    throw new Problem('not-set-up', 'set the first admin token with: npx wrangler secret put KUBEDOH_ADMIN_TOKEN');
  }
  firstAdminHash = sha256(token);
}

/** The token in an Authorization header: a bearer token, or the Basic password. */
export function headerToken(header: string | null | undefined): string | undefined {
  const [, scheme, value = ''] = /^(bearer|basic) +(.+)$/i.exec(header ?? '') ?? [];
  if (scheme?.toLowerCase() !== 'basic') return scheme && value;
  try {
    const pair = atob(value);
    return pair.slice(pair.indexOf(':') + 1);
  } catch {
    return value;
  }
}

/** What a token may do. With no catalog, only the first admin token can be recognised. */
export function grantOf(token: string, view: CatalogView | undefined, now: number): Grant | undefined {
  let known = view && recognised.get(view)?.get(token);
  if (!known && token.length <= MAX_TOKEN_LENGTH) {
    const hash = sha256(token);
    known = hash === firstAdminHash ? FIRST_ADMIN : view?.catalog.tokens.find((each) => each.hash === hash);
    if (known && view) recognised.set(view, (recognised.get(view) ?? new Map()).set(token, known));
  }
  return known && !isExpired(known, now) ? known : undefined;
}

export function unauthorized(token: string | undefined): Problem {
  const detail = token ? 'the token is unknown, expired or revoked' : 'send a token, as Authorization: Bearer <token>';
  return new Problem('unauthorized', detail);
}

export function requireRole(grant: Grant, needed: Role, cluster?: string): void {
  const refusal = denial(grant, needed, cluster);
  if (refusal) throw new Problem('forbidden', refusal);
}
