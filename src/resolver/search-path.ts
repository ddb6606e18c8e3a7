import { fitsOnWire } from '../dns/name.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import type { Visit } from './context.ts';
import { OUT_OF_SCOPE } from './entry.ts';
import { lookup } from './lookup.ts';

/** Gives the suffixes that a pod in this namespace tries, in order. */
export function searchList({ facts }: Cluster, namespace: string): string[] {
  const [domain = ''] = facts.domains;
  return [`${namespace}.svc.${domain}`, `svc.${domain}`, domain];
}

/** Turns an outside name into an alias for the first name on a pod's search path that has records, if any has. */
export async function applySearchPath(visit: Visit): Promise<void> {
  const { context, home, name } = visit;
  if (!home || context.caller.namespace === undefined || name === '') return;
  const names = searchList(home, context.caller.namespace).map((suffix) => `${name}.${suffix}`);
  const tries = await Promise.all(names.filter(fitsOnWire).map((fullName) => lookup(context, fullName, home)));
  // A pod goes on past a name that only has names below it, so a namespace called `dev` hides no domain.
  const found = tries.find(
    ({ entry }) =>
      entry.kind === 'records' || entry.kind === 'alias' || (entry.kind === 'failure' && entry !== OUT_OF_SCOPE),
  );
  if (!found) return;
  visit.rule = `search path of namespace ${context.caller.namespace}`;
  visit.overlay = undefined;
  visit.entry = { kind: 'alias', target: found.name, ttl: home.facts.ttl };
}
