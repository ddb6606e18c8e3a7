import { createPublicKey, type JsonWebKey } from 'node:crypto';
import type { ProbeResult } from '../api/check.ts';
import { readLimited } from '../base/read-limited.ts';
import type { ClusterIdentity } from '../config/resolver.ts';
import { SUBREQUEST_HEADERS } from '../upstream/exchange.ts';

/** This is as long as a push waits for an issuer. */
const ISSUER_TIMEOUT_MS = 5000;
const MAX_KEY_SET_BYTES = 1024 * 1024;

function isPublicKey(key: unknown): boolean {
  try {
    createPublicKey({ key: key as JsonWebKey, format: 'jwk' });
    return true;
  } catch {
    return false;
  }
}

function verdictOn(keys: unknown, source: string): ProbeResult {
  const count = Array.isArray(keys) ? keys.filter(isPublicKey).length : 0;
  if (count === 0) return { ok: false, detail: `${source} has no usable key` };
  return { ok: true, detail: `${source} has ${count} usable ${count === 1 ? 'key' : 'keys'}` };
}

/** Loads an identity's keys afresh, past the cache that pushes use. The result never repeats a URL's path. */
export async function probeIdentity({ jwks, jwksUri = '' }: ClusterIdentity): Promise<ProbeResult> {
  if (jwks) return verdictOn(jwks.keys, 'the stored identity');
  const issuer = `the issuer at ${new URL(jwksUri).host}`;
  try {
    const signal = AbortSignal.timeout(ISSUER_TIMEOUT_MS);
    const response = await fetch(jwksUri, { headers: SUBREQUEST_HEADERS, redirect: 'manual', signal });
    const body = await readLimited(response.body, MAX_KEY_SET_BYTES);
    if (response.status !== 200) return { ok: false, detail: `${issuer} answered HTTP ${response.status}` };
    return verdictOn(JSON.parse(new TextDecoder().decode(body))?.keys, issuer);
  } catch (error) {
    return { ok: false, detail: `${issuer} ${error instanceof SyntaxError ? 'sent no keys' : 'could not be reached'}` };
  }
}
