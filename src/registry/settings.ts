import { Problem } from '../api/problem.ts';
import type { ResolverConfig } from '../config/resolver.ts';
import type { Token } from '../snapshot/catalog.ts';
import { HOSTNAMES } from '../snapshot/families/hostnames.ts';
import { checkConfigKeepsDomains } from './domains.ts';
import { refreshConflicts } from './fleet/conflicts.ts';
import type { State } from './state.ts';

/** Tokens are limited because the catalog holds every token's hash, and every isolate reads it whole. */
export const MAX_TOKENS = 5000;

export function addToken(state: State, token: Token): null {
  if (state.all('token').length >= MAX_TOKENS) {
    throw new Problem('too-large', `there are ${MAX_TOKENS} tokens, which is the limit: revoke some first`);
  }
  state.put('token', token.id, token);
  state.catalogChanged('urgent');
  return null;
}

export function revokeToken(state: State, { id }: { id: string }): null {
  // The id is not repeated: it may be a token pasted by mistake.
  if (!state.find('token', id)) throw new Problem('not-found', 'no token has that id: see kubedoh tokens list');
  state.delete('token', id);
  state.catalogChanged('urgent');
  return null;
}

export function applyConfig(state: State, config: ResolverConfig): { changed: boolean } {
  checkConfigKeepsDomains(state, config);
  const before = state.get('meta').config;
  if (JSON.stringify(config) === JSON.stringify(before)) return { changed: false };
  state.update('meta', { config });
  if (hostRulesOf(config) !== hostRulesOf(before)) refreshConflicts(state, HOSTNAMES);
  state.catalogChanged('urgent');
  return { changed: true };
}

/** Gives the parts of a config that decide which claims to hostnames win, in a form that can be compared. */
function hostRulesOf({ hostZones, records }: ResolverConfig): string {
  return JSON.stringify([hostZones, records]);
}
