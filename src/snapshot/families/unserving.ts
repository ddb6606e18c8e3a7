import { z } from 'zod';
import { ENDPOINTS_PER_ROW } from '../limits.ts';
import type { EndpointsRow } from '../rows.ts';
import { addressOf, serviceKey, storedAddress } from '../rows.ts';
import type { FleetFamily, FleetRow } from './family.ts';

/** Some of a service's endpoints that are published although they cannot take traffic. */
export interface UnservingRow {
  addresses: string[];
  /** Only an exported service's endpoints are in the fleet index, so only its rows go there. */
  exported: boolean;
}

/**
 * Maps `<service>.<namespace>` to the endpoints that are ready only because of `publishNotReadyAddresses`.
 * They are kept apart from the rows of endpoints, because older Workers accept a new family but no new field.
 */
export const UNSERVING: FleetFamily<UnservingRow, UnservingRow & FleetRow> = {
  name: 'unserving',
  key: serviceKey,
  rows: z.array(
    z.strictObject({ addresses: z.array(storedAddress).min(1).max(ENDPOINTS_PER_ROW), exported: z.boolean() }),
  ),
  merge: ({ cluster, pushed }) => pushed.filter(({ exported }) => exported).map((row) => ({ cluster, ...row })),
};

/** Gives those of a service's published endpoints that can take traffic. */
export function servingOnly(published: EndpointsRow[], unserving: readonly UnservingRow[]): EndpointsRow[] {
  if (unserving.length === 0) return published;
  const leftOut = new Set(unserving.flatMap(({ addresses }) => addresses));
  return published.flatMap(({ ports, endpoints }) => {
    const serving = endpoints.filter((endpoint) => !leftOut.has(addressOf(endpoint)));
    return serving.length > 0 ? [{ ports, endpoints: serving }] : [];
  });
}

/** Says why a service with no serving endpoint cannot take traffic. */
export function whyNotServing(published: EndpointsRow[]): string {
  return published.length > 0 ? "none of the service's endpoints is serving" : 'the service has no ready endpoints';
}
