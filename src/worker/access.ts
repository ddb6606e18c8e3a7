import { Problem } from '../api/problem.ts';
import { isLabel } from '../dns/name.ts';
import { type Grant, grantOf, unknownToken } from '../registry/roles.ts';
import type { CatalogView } from '../resolver/catalog-view.ts';
import type { CallerFacts } from '../resolver/context.ts';
import { isExpired } from '../snapshot/catalog.ts';
import { sha256 } from '../snapshot/manifest.ts';
import { adminTokenOf, type Env } from './env.ts';

/** This leaves room for a ServiceAccount token with many claims. */
export const MAX_TOKEN_LENGTH = 16_384;

/** The tokens that were found valid under each list of tokens, so that a token is hashed once and not for every query. */
let recognised = new WeakMap<object, Map<string, Grant>>();
let firstAdmin: { token: string; hash: string } | undefined;

/** Every request calls this before its token is checked, because a changed secret may reach a running isolate. */
export function requireSetUp(env: Env): void {
  const token = adminTokenOf(env);
  if (token !== firstAdmin?.token) {
    firstAdmin = token === undefined ? undefined : { token, hash: sha256(token) };
    recognised = new WeakMap();
  }
  if (!firstAdmin) {
    throw new Problem(
      'not-set-up',
      'set the first admin token with kubedoh deploy, or with: npx wrangler secret put KUBEDOH_ADMIN_TOKEN',
    );
  }
}

/** The token in an Authorization header, which is either a bearer token or the Basic password. */
export function headerToken(header: string | null | undefined): string | undefined {
  const [, scheme, value = ''] = /^(bearer|basic) +(.+)$/i.exec(header ?? '') ?? [];
  if (!scheme) return undefined;
  if (scheme.toLowerCase() === 'bearer') return value;
  try {
    const userAndPassword = atob(value);
    return userAndPassword.slice(userAndPassword.indexOf(':') + 1);
  } catch {
    return value;
  }
}

/** Finds what a token may do. With no catalog, only the first admin token can be recognised. */
export function recognise(token: string, view: CatalogView | undefined, now: number): Grant | undefined {
  const tokens = view?.catalog.tokens;
  const remembered = tokens && recognised.get(tokens)?.get(token);
  if (remembered) return isExpired(remembered, now) ? undefined : remembered;
  if (token.length > MAX_TOKEN_LENGTH) return undefined;
  const grant = grantOf(sha256(token), { firstAdminHash: firstAdmin?.hash, tokens: tokens ?? [] }, now);
  if (grant && tokens) recognised.set(tokens, (recognised.get(tokens) ?? new Map()).set(token, grant));
  return grant;
}

export function unauthorized(token: string | undefined): Problem {
  return token ? unknownToken() : new Problem('unauthorized', 'send a token, as Authorization: Bearer <token>');
}

/** Refuses a request whose URL names a home cluster or a namespace that cannot be. */
export function checkCaller({ home, namespace }: CallerFacts, view: CatalogView): void {
  if (home !== undefined && !view.clusters.has(home)) {
    const named = isLabel(home) ? home : 'with that id';
    throw new Problem('not-found', `there is no cluster ${named}: see kubedoh clusters list`, { isUnknownHome: true });
  }
  if (namespace !== undefined && !isLabel(namespace)) {
    throw new Problem('invalid', 'the namespace must be one DNS label');
  }
}
