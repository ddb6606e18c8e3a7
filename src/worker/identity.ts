import { createLocalJWKSet, createRemoteJWKSet, decodeJwt, errors, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { LRUCache } from 'lru-cache';
import { Problem } from '../api/problem.ts';
import type { ClusterIdentity } from '../config/resolver.ts';
import { SUBREQUEST_HEADERS } from '../upstream/exchange.ts';
import { logError } from './errors.ts';

const AUDIENCE = 'kubedoh';
/** What Kubernetes signs with. */
const ALGORITHMS = ['RS256', 'ES256', 'ES384', 'ES512'];
/** A token is used as soon as it is made, so a cluster whose clock runs ahead would otherwise be refused. */
const CLOCK_SKEW_SECONDS = 60;
/** A token with an unknown key makes the Worker fetch the issuer's keys again, but no more often than this. */
const REFETCH_KEYS_SECONDS = 30;

const remoteKeys = new LRUCache<string, JWTVerifyGetKey>({ max: 256 });

function keysOf({ jwks, jwksUri = '' }: ClusterIdentity): JWTVerifyGetKey {
  if (jwks) return createLocalJWKSet(jwks);
  const options = { headers: SUBREQUEST_HEADERS, cooldownDuration: REFETCH_KEYS_SECONDS * 1000 };
  const keys = remoteKeys.get(jwksUri) ?? createRemoteJWKSet(new URL(jwksUri), options);
  remoteKeys.set(jwksUri, keys);
  return keys;
}

function refusal(reason: string): Problem {
  return new Problem('unauthorized', `the ServiceAccount token is refused: ${reason}`);
}

function unknownKey({ cluster, jwks }: ClusterIdentity): Problem {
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
  return new Problem('unavailable', "the cluster's keys could not be loaded: check its entry in clusterIdentities");
}

/** Finds the entry of `clusterIdentities` that lets a ServiceAccount token push a cluster. */
export async function verifyIdentity(
  token: string,
  cluster: string,
  identities: ClusterIdentity[],
): Promise<ClusterIdentity> {
  let claims: { iss?: string; sub?: string };
  try {
    claims = decodeJwt(token);
  } catch {
    throw refusal('it is not a JWT');
  }
  let problem = refusal(
    `clusterIdentities has no entry for ${cluster} with its issuer and subject: see kubedoh identity --help`,
  );
  // Clusters often share an issuer and a subject, so only the keys tell them apart.
  for (const identity of identities) {
    const { issuer, subject } = identity;
    if (identity.cluster !== cluster || issuer !== claims.iss || subject !== claims.sub) continue;
    try {
      await jwtVerify(token, keysOf(identity), {
        issuer,
        subject,
        audience: AUDIENCE,
        algorithms: ALGORITHMS,
        clockTolerance: CLOCK_SKEW_SECONDS,
        requiredClaims: ['exp'],
      });
      return identity;
    } catch (error) {
      problem = problemOf(error, identity);
    }
  }
  throw problem;
}
