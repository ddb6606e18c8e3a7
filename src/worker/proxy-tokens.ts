// A cluster's `kubedoh proxy` queries with its ServiceAccount token. Checking a signature is slow and asynchronous, so
// each isolate does it once for a token and remembers the result.

import { LRUCache } from 'lru-cache';
import { unique } from '../base/lists.ts';
import type { ClusterIdentity } from '../config/resolver.ts';
import type { Grant } from '../registry/roles.ts';
import { proxyGrant } from '../registry/roles.ts';
import type { CatalogView } from '../resolver/catalog-view.ts';
import { isExpired } from '../snapshot/catalog.ts';
import { MAX_TOKEN_LENGTH } from './access.ts';
import { readUnverified, refusal, verifyAgainst } from './identity.ts';

/** Anyone can send a token that names a real issuer and subject, so one token is tried against only this many entries. */
const MAX_CANDIDATES = 8;
/** This is room for about 8,000 tokens of the usual length. */
const MAX_REMEMBERED_CHARACTERS = 8_000_000;

interface CheckedToken {
  grant: Grant;
  /** The entry that accepted the token, as the latest catalog to be asked holds it. */
  identity: ClusterIdentity;
}

const checked = new LRUCache<string, CheckedToken>({
  maxSize: MAX_REMEMBERED_CHARACTERS,
  sizeCalculation: (_, token) => token.length,
});

/** Gives the grant of a token that was checked before, unless it has expired or its identity has changed since. */
export function rememberedProxyGrant(token: string, view: CatalogView, now: number): Grant | undefined {
  const known = checked.get(token);
  if (!known || isExpired(known.grant, now)) return undefined;
  const { identities } = view;
  if (identities.includes(known.identity)) return known.grant;

  // Every push makes a new catalog, whose entries are new objects that nearly always say the same.
  const before = JSON.stringify(known.identity);
  const same = identities.find((each) => each.cluster === known.identity.cluster && JSON.stringify(each) === before);
  if (!same) return undefined;
  known.identity = same;
  return known.grant;
}

/** Puts first the entries that most likely signed a token: the one that the URL names, and those with the token's key. */
function likeliestFirst(entries: ClusterIdentity[], cluster: string | undefined, keyId: unknown): ClusterIdentity[] {
  const named = entries.filter((each) => each.cluster === cluster);
  const withKey = entries.filter(({ jwks }) => jwks?.keys.some(({ kid }) => kid === keyId));
  const withKeysElsewhere = entries.filter(({ jwksUri }) => jwksUri);
  return unique([...named, ...withKey, ...withKeysElsewhere, ...entries]);
}

/** Checks a token against each `proxySubject`, and remembers it. `cluster` is the one that the URL names, if any. */
export async function checkProxyToken(token: string, view: CatalogView, cluster: string | undefined): Promise<Grant> {
  if (token.length > MAX_TOKEN_LENGTH) throw refusal(`it is longer than ${MAX_TOKEN_LENGTH} characters`);
  const { claims, header } = readUnverified(token);
  const entries = view.identities.filter(
    ({ issuer, proxySubject }) => issuer === claims.iss && proxySubject !== undefined && proxySubject === claims.sub,
  );
  const candidates = likeliestFirst(entries, cluster, header.kid).slice(0, MAX_CANDIDATES);
  const ifNone =
    'clusterIdentities has no entry with its issuer, and its subject as proxySubject: see kubedoh identity --help, or run kubedoh clusters join with --proxy';
  const { identity, expiresAt } = await verifyAgainst(token, candidates, ifNone);
  const grant = proxyGrant(identity, expiresAt);
  checked.set(token, { grant, identity });
  return grant;
}
