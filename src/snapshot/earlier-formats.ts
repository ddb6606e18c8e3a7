// Reads what earlier releases stored in shards, manifests and catalogs. Blobs are named by their hash and never
// rewritten, so these forms can turn up for as long as a cluster has not pushed the same key again.

/** 0.2.0 put a prefix on the hash of a token that is limited to namespaces. */
export function plainTokenHash(stored: string): string {
  return stored.replace(/^limited:/, '');
}

/** A manifest of 0.1.0 has no marks for its kinds, but these counts show that it has objects of them. */
const KIND_BEHIND_COUNT = { services: 'Service', endpoints: 'EndpointSliceDiscovery', pods: 'Pod' };

export function kindsBehindCounts(counts: Record<string, number>): string[] {
  return Object.entries(KIND_BEHIND_COUNT).flatMap(([count, tag]) => (counts[count] ? [tag] : []));
}
