import { HostZones } from '../config/host-zones.ts';
import type { Catalog } from './catalog.ts';
import { PODS, REVERSE } from './families/addresses.ts';
import type { Family, FleetFamily, FleetRow } from './families/family.ts';
import { HOST_PARENTS } from './families/host-parents.ts';
import { HOSTNAMES } from './families/hostnames.ts';
import { LABEL_OWNERSHIP, LABELS } from './families/labels.ts';
import { PARENTS } from './families/parents.ts';
import { IMPORTED_ENDPOINTS, IMPORTS, NAMESPACES, SERVICES } from './families/services.ts';
import { SHARED } from './families/shared.ts';
import { UNSERVING } from './families/unserving.ts';
import { servesRoot } from './host-health.ts';
import { standingOf } from './host-standing.ts';
import type { NameOwner } from './ownership.ts';
import { isReservation } from './ownership.ts';
import { namespaceOf } from './rows.ts';
import type { Scope } from './scope.ts';

// This is the one place where rows are hidden from a token that is limited to some namespaces. Answers, explanations
// and lists all read through it, so to them the other namespaces are empty.

/** Who is reading, and the fleet that the rows belong to. */
export interface Viewer extends Pick<Catalog, 'config' | 'clusters'> {
  scope: Scope;
  now: number;
}

type Filter<Row> = (key: string, rows: readonly Row[], viewer: Viewer) => readonly Row[];

function inCluster<Row>(family: Family<Row>, filter: Filter<Row>): [string, Filter<unknown>] {
  return [family.name, filter as Filter<unknown>];
}

function inFleet<Row extends FleetRow>(
  family: FleetFamily<unknown, Row>,
  filter: Filter<Row>,
): [string, Filter<unknown>] {
  return [family.name, filter as Filter<unknown>];
}

const byServiceKey: Filter<unknown> = (key, rows, { scope }) => (scope.allows(namespaceOf(key)) ? rows : []);

/** If only the owner's rows were hidden, a losing claim would look like the winner. */
function isOthers(owner: NameOwner | undefined, scope: Scope): boolean {
  return owner !== undefined && !scope.allows(owner.namespace);
}

const FILTERS = new Map<string, Filter<unknown>>([
  ...[SERVICES, IMPORTS, IMPORTED_ENDPOINTS, SHARED, UNSERVING].map(({ name }) => [name, byServiceKey] as const),
  inCluster(NAMESPACES, (namespace, rows, { scope }) => (scope.allows(namespace) ? rows : [])),
  inCluster(REVERSE, (_, rows, { scope }) => rows.filter(([, service]) => scope.allows(namespaceOf(service)))),
  inCluster(PODS, (_, rows, { scope }) => rows.filter(([, namespace]) => scope.allows(namespace))),

  inFleet(PARENTS, (key, rows, { scope, clusters }) => {
    const [, namespace] = key.split('/');
    // These rows do not say whose labels a cluster has, so every cluster is taken to have some.
    if (namespace === undefined) return clusters.map(({ id }) => ({ cluster: id }));
    return scope.allows(namespace) ? rows : [];
  }),

  inFleet(LABELS, (_, claims, { scope, now }) => {
    if (isOthers(LABEL_OWNERSHIP.ownerAt(claims, now), scope)) return [];
    return claims.filter(({ service }) => scope.allows(namespaceOf(service)));
  }),

  inFleet(HOSTNAMES, (name, claims, { scope, config, now }) => {
    if (isOthers(standingOf(name, claims, HostZones.of(config), now).owner, scope)) return [];
    const own = claims.filter(({ namespace }) => scope.allows(namespace));
    // Another namespace's root may decide the health of the viewer's name, which must fail over as it does for others.
    const roots = claims.filter(
      (claim) => !scope.allows(claim.namespace) && !isReservation(claim) && servesRoot(claim),
    );
    return own.length > 0 ? [...own, ...roots.map((claim) => ({ ...claim, isHidden: true as const }))] : [];
  }),

  inFleet(HOST_PARENTS, (_, marks, { scope }) =>
    marks.map((mark) => ({ ...mark, namespaces: mark.namespaces.filter((namespace) => scope.allows(namespace)) })),
  ),
]);

/** Gives the rows of a key that a viewer may see. A limited viewer sees nothing of a family that has no filter here. */
export function scopedRows<Row>(viewer: Viewer, family: Family, key: string, rows: readonly Row[]): readonly Row[] {
  if (!viewer.scope.isLimited) return rows;
  return (FILTERS.get(family.name)?.(key, rows, viewer) ?? []) as readonly Row[];
}

/** Does the same for a whole family, and leaves out the keys that are left with no rows. */
export function scopedFamily<Row>(
  viewer: Viewer,
  family: Family<Row>,
  rowsByKey: Map<string, Row[]>,
): Map<string, readonly Row[]> {
  if (!viewer.scope.isLimited) return rowsByKey;
  const entries = [...rowsByKey].map(([key, rows]) => [key, scopedRows(viewer, family, key, rows)] as const);
  return new Map(entries.filter(([, rows]) => rows.length > 0));
}
