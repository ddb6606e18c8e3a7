// Finds the keys that a cluster really signs its tokens with. Its API server and its issuer each list some, and on EKS
// the two lists have been reported to differ.

import { compactVerify, createLocalJWKSet, type JSONWebKeySet } from 'jose';
import { Failure } from '../base/errors.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/client.ts';
import { API_SERVER_KEYS_PATH, fetchKeys } from './public-keys-url.ts';

export interface SigningKeys {
  jwks: JSONWebKeySet;
  /** The keys may be followed at this URL. */
  jwksUri: string | undefined;
  /** This is false if the cluster gave no token to try the keys on. */
  isProven: boolean;
}

/** No server accepts a token for this audience, and Kubernetes makes none that lasts less than ten minutes. */
const SAMPLE = { spec: { audiences: ['kubedoh-key-check'], expirationSeconds: 600 } };

/** Requests a token of the first ServiceAccount that gives one. Each is `<namespace>/<name>`. */
async function sampleToken(kube: KubeClient, accounts: string[]): Promise<string | undefined> {
  for (const account of accounts) {
    const [namespace, name] = account.split('/');
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
    try {
      return (await kube.json<{ status: { token: string } }>(path, SAMPLE)).status.token;
    } catch (error) {
      if (!hasStatus(error, 403, 404)) throw error;
    }
  }
  return undefined;
}

function isSignedBy(token: string, keys: JSONWebKeySet): Promise<boolean> {
  const verify = async (): Promise<unknown> => compactVerify(token, createLocalJWKSet(keys));
  return verify().then(Boolean, () => false);
}

/** `account` is the exporter's ServiceAccount, which may not exist yet. `url` is where the issuer has its keys. */
export async function signingKeys(kube: KubeClient, account: string, url: string | undefined): Promise<SigningKeys> {
  const ofApiServer = await kube.json<JSONWebKeySet>(API_SERVER_KEYS_PATH);
  const token = await sampleToken(kube, [account, 'default/default']);
  if (!token) return { jwks: ofApiServer, jwksUri: url, isProven: false };

  const ofIssuer = url === undefined ? undefined : await fetchKeys(url).catch(() => undefined);
  if (ofIssuer && (await isSignedBy(token, ofIssuer))) return { jwks: ofIssuer, jwksUri: url, isProven: true };
  // The Worker may reach a URL that this machine cannot, and keeps it only if it has these keys.
  if (await isSignedBy(token, ofApiServer))
    return { jwks: ofApiServer, jwksUri: ofIssuer ? undefined : url, isProven: true };
  const issuers = url ? `, nor by one that could be read at ${url}` : ', and its issuer has no public URL for others';
  throw new Failure(
    `the cluster's tokens are signed by none of the keys that its API server lists${issuers}. ` +
      'Run this where the issuer can be reached, or give the exporter a push token',
  );
}
