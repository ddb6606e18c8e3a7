// The changes that an isolate prepares before the Registry makes them, so that the one writer is spared the work.

import { randomBytes } from 'node:crypto';
import { type NewToken, newTokenSecret } from '../../api/admin.ts';
import type { InputOf } from '../../api/operations.ts';
import type { Receipt } from '../../api/push.ts';
import { checkManifest, checkShard } from '../../registry/commands/push-checks.ts';
import { type JoinedIdentity, storedIdentity } from '../../snapshot/catalog.ts';
import { sha256 } from '../../snapshot/manifest.ts';
import { servesKeys } from '../identity.ts';
import type { RequestContext } from './caller.ts';

export async function upload(c: RequestContext, { cluster, shards }: InputOf<'upload'>): Promise<undefined> {
  await c.var.callRegistry('storeShards', { cluster, shards: shards.map(checkShard) });
}

export function commit(c: RequestContext, request: InputOf<'commit'>): Promise<Receipt> {
  checkManifest(request.manifest);
  return c.var.callRegistry('commit', request);
}

/** The Registry is given only the hash of the secret. */
export async function createToken(c: RequestContext, request: InputOf<'createToken'>): Promise<NewToken> {
  const { role, cluster = null, namespaces, name = null, expiresInSeconds } = request;
  const token = newTokenSecret();
  const createdAt = Date.now();
  const expiresAt = expiresInSeconds ? createdAt + Math.round(expiresInSeconds * 1000) : null;
  const id = randomBytes(6).toString('hex');
  const stored = { id, hash: sha256(token), namespaces, role, cluster, name, createdAt, expiresAt };
  return { ...(await c.var.callRegistry('addToken', stored)), token };
}

export async function registerIdentity(
  c: RequestContext,
  { jwks, jwksUri, ...fields }: InputOf<'registerIdentity'>,
): Promise<JoinedIdentity> {
  const keys = jwksUri && (await servesKeys(jwksUri, jwks)) ? { jwksUri } : { jwks };
  // Parsing puts the fields in the order in which the Registry compares them.
  const identity = storedIdentity.parse({ ...fields, ...keys });
  await c.var.callRegistry('setIdentity', identity);
  return identity;
}
