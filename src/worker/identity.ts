import {
  createLocalJWKSet,
  createRemoteJWKSet,
  customFetch,
  decodeJwt,
  decodeProtectedHeader,
  errors,
  type FetchImplementation,
  type JSONWebKeySet,
  type JWTPayload,
  type JWTVerifyGetKey,
  jwtVerify,
  type ProtectedHeaderParameters,
} from 'jose';
import { LRUCache } from 'lru-cache';
import { Problem } from '../api/problem.ts';
import type { ClusterIdentity } from '../config/resolver.ts';
import { logError } from './errors.ts';
import { subrequestHeaders } from './isolate.ts';

const AUDIENCE = 'kubedoh';
/** What Kubernetes signs with. */
const ALGORITHMS = ['RS256', 'ES256', 'ES384', 'ES512'];
/** A token is used as soon as it is made, so a cluster whose clock runs ahead would otherwise be refused. */
const CLOCK_SKEW_SECONDS = 60;
/** A token with an unknown key makes the Worker fetch the issuer's keys again, but no more often than this. */
const REFETCH_KEYS_SECONDS = 30;
/** An issuer that has failed is left alone for this long, so that strangers cannot make the Worker flood it. */
const RETRY_ISSUER_MS = 2000;

const remoteKeys = new LRUCache<string, JWTVerifyGetKey>({ max: 256 });

function fetchThatPausesAfterFailure(): FetchImplementation {
  let pausedUntil = 0;
  return async (url, options) => {
    if (Date.now() < pausedUntil) throw new Error('the issuer failed a moment ago');
    try {
      const response = await fetch(url, options);
      if (response.status !== 200) throw new Error(`the issuer answered HTTP ${response.status}`);
      const keys = await response.json<JSONWebKeySet>();
      // This throws if the document is not a set of keys, which counts as a failure too.
      createLocalJWKSet(keys);
      return Response.json(keys);
    } catch (error) {
      pausedUntil = Date.now() + RETRY_ISSUER_MS;
      throw error;
    }
  };
}

function keysOf({ jwks, jwksUri = '' }: ClusterIdentity): JWTVerifyGetKey {
  if (jwks) return createLocalJWKSet(jwks);
  const keys =
    remoteKeys.get(jwksUri) ??
    createRemoteJWKSet(new URL(jwksUri), {
      headers: subrequestHeaders(),
      cooldownDuration: REFETCH_KEYS_SECONDS * 1000,
      [customFetch]: fetchThatPausesAfterFailure(),
    });
  remoteKeys.set(jwksUri, keys);
  return keys;
}

export function refusal(reason: string): Problem {
  return new Problem('unauthorized', `the ServiceAccount token is refused: ${reason}`);
}

/** Whether the keys at a URL can be fetched from here, and hold each of `expected`. */
export async function servesKeys(url: string, expected: JSONWebKeySet): Promise<boolean> {
  const remote = createRemoteJWKSet(new URL(url), { headers: subrequestHeaders() });
  try {
    await remote.reload();
  } catch {
    return false;
  }
  const served = remote.jwks()?.keys ?? [];
  return expected.keys.every((key) => served.some(({ kid, n, x }) => kid === key.kid && n === key.n && x === key.x));
}

function unknownKey(identity: ClusterIdentity): Problem {
  const { cluster, jwks } = identity;
  const hasJoined = 'uid' in identity;
  if (hasJoined) {
    return refusal(
      `it is not signed by one of the keys that ${cluster} joined with. If the cluster has rotated its keys, ` +
        `run: kubedoh clusters join ${cluster} --identity-only --context CONTEXT`,
    );
  }
  if (jwks) {
    return refusal(
      "it is not signed by one of the cluster's keys in clusterIdentities. If the cluster has rotated its keys, " +
        `apply what kubedoh identity --cluster ${cluster} prints now. With --jwks-uri the Worker follows rotations`,
    );
  }
  return refusal(
    "it is not signed by one of the keys at the cluster's jwksUri in clusterIdentities. A new key is seen within " +
      `${REFETCH_KEYS_SECONDS} s. If this lasts, compare the entry with kubedoh identity --cluster ${cluster} --jwks-uri`,
  );
}

function problemOf(error: unknown, identity: ClusterIdentity): Problem {
  if (error instanceof errors.JWTExpired) return refusal('it has expired');
  if (error instanceof errors.JWTClaimValidationFailed) {
    return refusal(
      error.claim === 'aud' ? `its audience must be ${AUDIENCE}` : `its ${error.claim} claim is not valid`,
    );
  }
  const code = error instanceof errors.JOSEError ? error.code : '';
  if (/^ERR_(JWS_SIGNATURE|JWKS_(NO|MULTIPLE)_MATCHING)/.test(code)) return unknownKey(identity);
  if (/^ERR_(JWS_|JOSE_(ALG|NOT)|JWT_)/.test(code)) {
    return refusal(`it must be a well-formed JWT, signed with one of ${ALGORITHMS.join(', ')}`);
  }
  logError("a cluster's keys could not be loaded", error);
  const remedy = 'uid' in identity ? 'check that its issuer is up' : 'check its entry in clusterIdentities';
  return new Problem('unavailable', `the cluster's keys could not be loaded: ${remedy}`);
}

export function looksLikeJwt(token: string): boolean {
  return token.split('.', 4).length === 3;
}

/** Reads what a token says of itself. Nothing in it can be trusted until `verifyAgainst` has accepted it. */
export function readUnverified(token: string): { claims: JWTPayload; header: ProtectedHeaderParameters } {
  try {
    return { claims: decodeJwt(token), header: decodeProtectedHeader(token) };
  } catch {
    throw refusal('it is not a JWT');
  }
}

interface Verified {
  identity: ClusterIdentity;
  expiresAt: number;
}

/**
 * Finds the first candidate whose keys signed a token. Clusters often share an issuer and a subject, so only the keys
 * tell them apart. The caller has chosen the candidates by those two claims.
 */
export async function verifyAgainst(token: string, candidates: ClusterIdentity[], ifNone: string): Promise<Verified> {
  const problems: Problem[] = [];
  for (const identity of candidates) {
    try {
      const { payload } = await jwtVerify(token, keysOf(identity), {
        audience: AUDIENCE,
        algorithms: ALGORITHMS,
        clockTolerance: CLOCK_SKEW_SECONDS,
        requiredClaims: ['exp'],
      });
      return { identity, expiresAt: ((payload.exp ?? 0) + CLOCK_SKEW_SECONDS) * 1000 };
    } catch (error) {
      const problem = problemOf(error, identity);
      // Claims are checked after the signature, so this is the token's own cluster, and its verdict is final.
      if (error instanceof errors.JWTExpired || error instanceof errors.JWTClaimValidationFailed) throw problem;
      problems.push(problem);
    }
  }
  // Keys that could not be loaded might have accepted the token, so it is not called a bad one.
  throw problems.find(({ document }) => document.code === 'unavailable') ?? problems[0] ?? refusal(ifNone);
}

/** Finds the identity that lets a ServiceAccount token push a cluster. */
export async function verifyIdentity(
  token: string,
  cluster: string,
  identities: ClusterIdentity[],
): Promise<ClusterIdentity> {
  const { iss, sub } = readUnverified(token).claims;
  const candidates = identities.filter(
    (each) => each.cluster === cluster && each.issuer === iss && each.subject === sub,
  );
  const ifNone = `clusterIdentities has no entry for ${cluster} with its issuer and subject: see kubedoh identity --help, or run kubedoh clusters join ${cluster}`;
  return (await verifyAgainst(token, candidates, ifNone)).identity;
}
