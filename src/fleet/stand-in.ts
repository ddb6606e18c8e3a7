// A static record lies in no cluster. To be chosen as a claim is, it gets a stand-in, called `record#1` and so on.

import type { Cluster } from '../snapshot/catalog.ts';

/** No cluster's id can have a `#`. */
const RECORD_PREFIX = 'record#';

export function isStaticRecord(clusterId: string): boolean {
  return clusterId.startsWith(RECORD_PREFIX);
}

/** A stand-in has no place, and is never stale or drained. */
export function standInFor(number: number): Cluster {
  return {
    id: `${RECORD_PREFIX}${number}`,
    revision: 0,
    manifest: '',
    checkpoints: [],
    facts: { domains: [], domainSource: '', places: [], network: '', routable: 'pods', pods: 'disabled', ttl: 0 },
    uid: null,
    intervalSeconds: 0,
    stale: false,
    drained: false,
  };
}
