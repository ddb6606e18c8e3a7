import { PODS, REVERSE } from './addresses.ts';
import type { Family, FleetFamily } from './family.ts';
import { HOST_PARENTS } from './host-parents.ts';
import { HOSTNAMES } from './hostnames.ts';
import { LABELS } from './labels.ts';
import { PARENTS } from './parents.ts';
import { IMPORTED_ENDPOINTS, IMPORTS, NAMESPACES, SERVICES } from './services.ts';
import { SHARED } from './shared.ts';
import { UNSERVING } from './unserving.ts';

/** Every family that this release knows. A manifest lists its families in this order, so add new ones at the end. */
export const FAMILIES: readonly Family[] = [
  NAMESPACES,
  SERVICES,
  REVERSE,
  PODS,
  IMPORTS,
  SHARED,
  LABELS,
  PARENTS,
  UNSERVING,
  IMPORTED_ENDPOINTS,
  HOSTNAMES,
  HOST_PARENTS,
];

export function isFleetFamily(family: Family): family is FleetFamily {
  return 'merge' in family;
}
