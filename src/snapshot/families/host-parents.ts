import { z } from 'zod';
import { inBatches } from '../../base/lists.ts';
import { label } from '../../config/fields.ts';
import { parentsOf } from '../../dns/hostname.ts';
import type { FleetFamily, FleetRow } from './family.ts';
import { hostnameKey } from './hostnames.ts';

/** This keeps a row of the longest namespaces within a shard. */
const NAMESPACES_PER_ROW = 1000;

export interface HostParent extends FleetRow {
  namespaces: string[];
}

/** Maps a name to the namespaces that have hostnames below it, so that it answers NODATA and not NXDOMAIN. */
export const HOST_PARENTS: FleetFamily<string, HostParent> = {
  name: 'hostParents',
  key: hostnameKey,
  rows: z.array(label),
  merge: ({ cluster, pushed }) => inBatches(pushed, NAMESPACES_PER_ROW).map((namespaces) => ({ cluster, namespaces })),
};

/** Gives the keys that a hostname marks. A top-level domain needs no mark, since it can only be a zone's apex. */
export function markedParentsOf(hostname: string): string[] {
  return parentsOf(hostname).slice(0, -1);
}
