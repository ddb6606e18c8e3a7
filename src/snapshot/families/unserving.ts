import { z } from 'zod';
import { ENDPOINTS_PER_ROW } from '../limits.ts';
import type { EndpointsRow } from '../rows.ts';
import { addressOf, serviceKey, storedAddress } from '../rows.ts';
import type { Family } from './family.ts';

/** Some of a service's endpoints that are published although they cannot take traffic. */
export interface UnservingRow {
  addresses: string[];
}

/** Maps `<service>.<namespace>` to the endpoints that are ready only because of `publishNotReadyAddresses`. */
export const UNSERVING: Family<UnservingRow> = {
  name: 'unserving',
  key: serviceKey,
  rows: z.array(z.strictObject({ addresses: z.array(storedAddress).min(1).max(ENDPOINTS_PER_ROW) })),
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
export function whyNotServing(hasPublishedAny: boolean): string {
  return hasPublishedAny ? "none of the service's endpoints is serving" : 'the service has no ready endpoints';
}
