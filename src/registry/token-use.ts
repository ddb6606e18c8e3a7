import { TOKEN_USE_STEP_MS, type TokenUses } from '../api/registry.ts';
import type { Token } from '../snapshot/catalog.ts';
import type { State } from './state.ts';

/** Every isolate reports the same tokens, so a time is stored only if it is well past the one before. */
export function addTokenUses(state: State, reported: TokenUses): void {
  const known = state.find('tokenUses') ?? {};
  const news = Object.entries(reported).filter(([id, at]) => at >= (known[id] ?? -Infinity) + TOKEN_USE_STEP_MS);
  if (news.length === 0) return;
  const uses = [...Object.entries(known), ...news].filter(([id]) => state.find('token', id));
  state.put('tokenUses', '', Object.fromEntries(uses));
}

export function listTokens(state: State): (Token & { lastUsedAt?: number | undefined })[] {
  return state.all('token').map((token) => ({ ...token, lastUsedAt: state.find('tokenUses')?.[token.id] }));
}
