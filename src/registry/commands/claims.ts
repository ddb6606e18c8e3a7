// Hands exporters the new hostnames to look up, lets claims in by what they find or by an admin's word, and ends
// reservations.

import type { ForCluster } from '../../api/admin.ts';
import type { AllowedName, ReleasedName } from '../../api/names.ts';
import { Problem } from '../../api/problem.ts';
import {
  LOOK_UPS_PER_PAGE,
  type LookUpFilter,
  type LookUpFinding,
  type LookUpPage,
  type Receipt,
  type Report,
} from '../../api/push.ts';
import { unique } from '../../base/lists.ts';
import { parentOf } from '../../dns/name.ts';
import { dueClaims, letIn } from '../../fleet/admission.ts';
import { HostZones } from '../../fleet/host-zones.ts';
import { HOSTNAME_INDEX, LABEL_INDEX } from '../../fleet/index-families.ts';
import type { FleetFamily } from '../../fleet/index-family.ts';
import { isReservation } from '../../fleet/ownership.ts';
import { describeOwner, describeWait } from '../../fleet/reasons.ts';
import type { Scope } from '../../fleet/scope.ts';
import type { HostClaim } from '../../snapshot/families/hostnames.ts';
import { contentHash } from '../../snapshot/manifest.ts';
import type { Claim } from '../../snapshot/rows.ts';
import { IndexReader, NameDirectory, ownersOf } from '../index/directory.ts';
import { namesToLookUp, strikeOff } from '../index/side-tables.ts';
import { rewriteInFleet } from '../index/writer.ts';
import { recordEvent, recordObserved } from '../store/events.ts';
import type { State } from '../store/state.ts';

/** A claim with more addresses than this is most likely one of pods, which no real zone points at. */
const MAX_VALUES_COMPARED = 512;

function versionOf(claims: HostClaim[]): string {
  return contentHash(claims.flatMap(({ values }) => values).join());
}

/** Gives one cluster's claims to a name that await a look-up, by namespace. */
function dueIn(state: State, cluster: string, name: string, claims: readonly HostClaim[]): Map<string, HostClaim[]> {
  const due = dueClaims(name, claims, state.get('config')).filter((claim) => claim.cluster === cluster);
  return Map.groupBy(due, ({ namespace }) => namespace);
}

export function listLookUps(state: State, { cluster, after }: ForCluster<LookUpFilter>): LookUpPage {
  const index = new IndexReader(state);
  const zones = HostZones.of(state.get('config'));
  const names = namesToLookUp(state, cluster, LOOK_UPS_PER_PAGE, after);
  const lookUps = names.flatMap((name) => {
    const due = dueIn(state, cluster, name, index.rowsAt(HOSTNAME_INDEX, name));
    if (due.size === 0) strikeOff(state, cluster, name);
    const wildcard = zones.isZone(name) ? undefined : `*.${parentOf(name)}`;
    return [...due].map(([namespace, claims]) => {
      const values = unique(claims.flatMap((claim) => claim.values)).slice(0, MAX_VALUES_COMPARED);
      return { name, namespace, version: versionOf(claims), values, wildcard };
    });
  });
  return { lookUps, next: names[LOOK_UPS_PER_PAGE - 1] ?? null };
}

export function takeFindings(state: State, { cluster, findings }: ForCluster<{ findings: LookUpFinding[] }>): void {
  const byName = Map.groupBy(findings, ({ name }) => name);
  rewriteInFleet(state, HOSTNAME_INDEX, [...byName.keys()], (name, indexed) => {
    let claims = indexed;
    for (const finding of byName.get(name) ?? []) claims = withFinding(state, cluster, claims, finding);
    if (dueIn(state, cluster, name, claims).size === 0) strikeOff(state, cluster, name);
    return claims;
  });
}

function withFinding(state: State, cluster: string, claims: HostClaim[], finding: LookUpFinding): HostClaim[] {
  const { name, namespace, version, outcome, found } = finding;
  const due = dueIn(state, cluster, name, claims).get(namespace);
  if (!due || versionOf(due) !== version) return claims;
  if (outcome === 'clear') return letIn(claims, (claim) => due.includes(claim));

  const change = outcome === 'elsewhere' ? { admission: 'waiting' as const, found } : {};
  const isNews = due.some((claim) => claim.admission !== 'waiting' || String(claim.found) !== String(found));
  if (outcome === 'elsewhere' && isNews) {
    const message = `${due[0]?.object} ${describeWait(name, { found })}`;
    recordObserved(state, { type: 'name.waiting', cluster, name, namespace, message });
  }
  return claims.map((claim) => (due.includes(claim) ? { ...claim, ...change, isDue: undefined } : claim));
}

/**
 * Tells an exporter that has just reported whether it has names to look up. If it makes no look-ups, those that an
 * earlier exporter left undone are settled without.
 */
export function lookUpsAfterReport(state: State, cluster: string, { looksUp }: Report): Pick<Receipt, 'hasLookUps'> {
  while (namesToLookUp(state, cluster, 1).length > 0) {
    if (looksUp) return { hasLookUps: true };
    const { lookUps } = listLookUps(state, { cluster });
    takeFindings(state, { cluster, findings: lookUps.map((lookUp) => ({ ...lookUp, outcome: 'unknown' })) });
  }
  return {};
}

/** Lets in every claim that a name has now. Another namespace's later claim is judged as any new one is. */
export function allowName(state: State, request: { name: string }, scope: Scope): AllowedName {
  const directory = new NameDirectory(state, scope);
  const { name, shape, key } = directory.require(request.name);
  const claims = shape === 'hostname' ? directory.index.rowsAt(HOSTNAME_INDEX, key) : [];
  const namespaces = unique(claims.filter(({ admission }) => admission).map(({ namespace }) => namespace));
  for (const namespace of namespaces) {
    recordEvent(state, { type: 'name.allowed', name, namespace, message: `let in the claims of ${namespace}` });
  }
  if (namespaces.length > 0) {
    rewriteInFleet(state, HOSTNAME_INDEX, [key], (_, indexed) => letIn(indexed, () => true));
    state.publishAtOnce();
  }
  return { name, namespaces, owners: ownersOf(new NameDirectory(state, scope).require(name)) };
}

/** Ends the reservation of a hostname or label, so that it passes to the next namespace in its queue. */
export function releaseName(state: State, request: { name: string }, scope: Scope): ReleasedName {
  const { name, shape, key, owner } = new NameDirectory(state, scope).require(request.name);
  if (!owner) throw new Problem('not-reserved', `${name} is not reserved, so there is nothing to release`);
  if (owner.reservedUntil === undefined) {
    const remedy = 'remove the claims that kubedoh names show lists, and then release it';
    throw new Problem(
      'not-reserved',
      `${name} is not reserved: it ${describeOwner(owner).message}. To move it, ${remedy}`,
    );
  }
  const { namespace } = owner;
  recordEvent(state, { type: 'name.released', name, namespace, message: `ended the reservation for ${namespace}` });
  const family: FleetFamily<unknown, Claim> = shape === 'label' ? LABEL_INDEX : HOSTNAME_INDEX;
  rewriteInFleet(state, family, [key], (_, claims) => claims.filter((claim) => !isReservation(claim)));
  state.publishAtOnce();

  const after = new NameDirectory(state, scope).describe({ shape, key });
  return { name, releasedFrom: owner.namespace, owners: after ? ownersOf(after) : [] };
}
