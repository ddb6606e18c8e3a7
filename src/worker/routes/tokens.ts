import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { newToken, type TokenInfo, tokenInfo, tokenRequest } from '../../api/admin.ts';
import { newTokenSecret } from '../../api/new-token.ts';
import { isoTime } from '../../base/clock.ts';
import type { Token } from '../../snapshot/catalog.ts';
import { sha256 } from '../../snapshot/hash.ts';
import { type App, endpoint } from './endpoint.ts';

function infoOf(token: Token & { lastUsedAt?: number | undefined }): TokenInfo {
  const { id, role, cluster, namespaces, name, createdAt, createdBy, expiresAt, lastUsedAt } = token;
  return {
    id,
    role,
    cluster,
    namespaces: namespaces ?? null,
    name,
    createdAt: isoTime(createdAt),
    createdBy: createdBy ?? null,
    lastUsedAt: lastUsedAt === undefined ? null : isoTime(lastUsedAt),
    expiresAt: expiresAt === null ? null : isoTime(expiresAt),
  };
}

export function addTokenRoutes(app: App): void {
  const tokens = { path: '/v1/tokens', role: 'admin' } as const;
  endpoint(app, { ...tokens, method: 'get', summary: 'List the tokens', result: z.array(tokenInfo) }, async (c) =>
    (await c.var.registry.listTokens()).toSorted((a, b) => a.createdAt - b.createdAt).map(infoOf),
  );
  endpoint(
    app,
    { ...tokens, method: 'post', summary: 'Create a token', body: tokenRequest, result: newToken },
    async (c, { body }) => {
      const token = newTokenSecret();
      const createdAt = Date.now();
      const stored: Token = {
        id: randomBytes(6).toString('hex'),
        hash: sha256(token),
        namespaces: body.namespaces,
        role: body.role,
        cluster: body.cluster ?? null,
        name: body.name ?? null,
        createdAt,
        expiresAt: body.expiresInSeconds ? createdAt + Math.round(body.expiresInSeconds * 1000) : null,
      };
      return { ...infoOf(await c.var.registry.addToken(stored)), token };
    },
  );
  endpoint(
    app,
    {
      ...tokens,
      method: 'delete',
      path: '/v1/tokens/{id}',
      summary: 'Revoke a token',
      params: z.object({ id: z.string() }),
    },
    (c, { params }) => c.var.registry.revokeToken(params),
  );
}
