import type { Family } from '../rows.ts';
import { PODS, REVERSE } from './addresses.ts';
import { HOST_PARENTS, HOSTNAMES } from './hostnames.ts';
import { IMPORTED_ENDPOINTS, IMPORTS, NAMESPACES, SERVICES, UNSERVING } from './services.ts';
import { LABELS, PARENTS, SHARED } from './shared.ts';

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
