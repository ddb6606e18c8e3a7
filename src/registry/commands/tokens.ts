import type { TokenInfo } from '../../api/admin.ts';
import { Problem } from '../../api/problem.ts';
import { TOKEN_USE_STEP_MS, type TokenUses } from '../../api/reports.ts';
import { isoTime } from '../../base/time.ts';
import { storedToken, type Token } from '../../snapshot/catalog.ts';
import { recordEvent } from '../store/events.ts';
import type { State } from '../store/state.ts';

/** Tokens are limited because the catalog holds every token's hash, and every isolate reads it whole. */
const MAX_TOKENS = 5000;

function titleOf({ id, name, role, cluster, namespaces }: Token): string {
  const limits = [cluster && `for the cluster ${cluster}`, namespaces && `limited to ${namespaces.join(', ')}`];
  return [`the ${role} token`, name, `(${id})`, ...limits].filter(Boolean).join(' ');
}

export function addToken(state: State, request: Token): TokenInfo {
  if (state.all('token').length >= MAX_TOKENS) {
    throw new Problem('too-large', `there are ${MAX_TOKENS} tokens, which is the limit: revoke some first`);
  }
  const token = storedToken.parse({ ...request, createdBy: state.journal.actor ?? undefined });
  state.put('token', token.id, token);
  recordEvent(state, {
    type: 'token.created',
    cluster: token.cluster ?? undefined,
    message: `created ${titleOf(token)}`,
  });
  return infoOf(state, token);
}

export function revokeToken(state: State, { id }: { id: string }): void {
  const token = state.find('token', id);
  // The id is not repeated: it may be a token pasted by mistake.
  if (!token) throw new Problem('not-found', 'no token has that id: see kubedoh tokens list');
  state.delete('token', id);
  rememberRevoked(state, token.hash);
  recordEvent(state, {
    type: 'token.revoked',
    cluster: token.cluster ?? undefined,
    message: `revoked ${titleOf(token)}`,
  });
}

/** A revoked token's hash is kept for good, so that no backup can bring the token back. */
export function rememberRevoked({ platform }: State, hash: string): void {
  platform.sql('INSERT OR IGNORE INTO revoked_tokens (hash) VALUES (?)', hash);
}

/** KV's catalog lists this many revoked tokens, which take 670 KB. */
const MAX_REVOKED_IN_KV = 10_000;

/** Gives the hashes of the tokens that were revoked last, oldest first. */
export function lastRevoked({ platform }: State): string[] {
  const query = 'SELECT hash FROM revoked_tokens ORDER BY id DESC LIMIT ?';
  return platform
    .sql<{ hash: string }>(query, MAX_REVOKED_IN_KV)
    .map(({ hash }) => hash)
    .reverse();
}

export function wasRevoked({ platform }: State, { hash }: Token): boolean {
  return platform.sql('SELECT id FROM revoked_tokens WHERE hash = ?', hash).length > 0;
}

/** Every isolate reports the same tokens, so a time is stored only if it is well past the one before. */
export function addTokenUses(state: State, reported: TokenUses): void {
  const known = state.find('tokenUses') ?? {};
  const news = Object.entries(reported).filter(([id, at]) => at >= (known[id] ?? -Infinity) + TOKEN_USE_STEP_MS);
  if (news.length === 0) return;
  const uses = [...Object.entries(known), ...news].filter(([id]) => state.find('token', id));
  state.put('tokenUses', '', Object.fromEntries(uses));
}

export function lastUseOf(state: State, { id }: Token): number | undefined {
  return state.find('tokenUses')?.[id];
}

function infoOf(state: State, token: Token): TokenInfo {
  const { id, role, cluster, namespaces, name, createdAt, createdBy, expiresAt } = token;
  const lastUsedAt = lastUseOf(state, token);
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

export function listTokens(state: State): TokenInfo[] {
  const oldestFirst = state.all('token').sort((a, b) => a.createdAt - b.createdAt);
  return oldestFirst.map((token) => infoOf(state, token));
}
