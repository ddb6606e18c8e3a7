import type { ReleasedName } from '../../api/names.ts';
import { Problem } from '../../api/problem.ts';
import type { FleetFamily } from '../../snapshot/families/family.ts';
import { HOSTNAMES } from '../../snapshot/families/hostnames.ts';
import { LABELS } from '../../snapshot/families/labels.ts';
import { type Claim, describeOwner, isReservation } from '../../snapshot/ownership.ts';
import type { Scope } from '../../snapshot/scope.ts';
import { recordEvent } from '../events/journal.ts';
import { rewriteInFleet } from '../fleet/fleet-index.ts';
import type { State } from '../state.ts';
import { NameDirectory, summaryOf } from './directory.ts';
import { findName } from './show.ts';

/** Ends the reservation of a hostname or label, so that it passes to the next namespace in its queue. */
export function releaseName(state: State, request: { name: string }, scope: Scope): ReleasedName {
  const { name, shape, key, owner } = findName(new NameDirectory(state, scope), request.name);
  if (!owner) throw new Problem('not-reserved', `${name} is not reserved, so there is nothing to release`);
  if (owner.reservedUntil === undefined) {
    const remedy = 'remove the claims that kubedoh names show lists, and then release it';
    throw new Problem('not-reserved', `${name} is not reserved: it ${describeOwner(owner)}. To move it, ${remedy}`);
  }
  const { namespace } = owner;
  recordEvent(state, { type: 'name.released', name, namespace, message: `ended the reservation for ${namespace}` });
  const family: FleetFamily<unknown, Claim> = shape === 'label' ? LABELS : HOSTNAMES;
  rewriteInFleet(state, family, [key], (_, claims) => claims.filter((claim) => !isReservation(claim)));
  state.catalogChanged('urgent');

  const after = new NameDirectory(state, scope).describe({ shape, key });
  return { name, releasedFrom: owner.namespace, owners: after ? summaryOf(after).owners : [] };
}
