import { Problem } from '../api/problem.ts';
import type { Report } from '../api/push.ts';
import type { ShardSummary } from '../api/push-checks.ts';
import type { ResolverConfig } from '../config/resolver.ts';
import { isWithin } from '../dns/name.ts';
import { CLUSTERSET } from '../resolver/catalog-view.ts';
import { blobKey } from '../snapshot/catalog.ts';
import { MAX_SNAPSHOT_BYTES } from '../snapshot/limits.ts';
import { allShardsOf, type Manifest, rangeOf, shardsIn } from '../snapshot/manifest.ts';
import { bucketsOnlyIn, type ManifestPair } from './snapshot-diff.ts';
import type { State } from './state.ts';

const MASS_DELETION_FLOOR = 20;

/** Refuses a report from another cluster with the same id. Gives true if it is the rebuilt one that was announced. */
export function checkUid(state: State, id: string, { uid }: Report): boolean {
  const recorded = state.find('cluster', id)?.uid;
  if (!recorded || !uid || uid === recorded) return false;
  if (state.clock.now() < (state.contactOf(id).adoptUntil ?? 0)) return true;
  throw new Problem(
    'other-cluster',
    `the id ${id} belongs to another cluster (kube-system UID ${recorded}, not ${uid}). ` +
      `Give this one its own --cluster id or, if it was rebuilt, run: kubedoh clusters adopt ${id}`,
  );
}

/** The shared zone that a cluster's domain would take names from, if there is one. */
export function sharedZoneAround(domain: string, id: string, { fleetDomain }: ResolverConfig): string | undefined {
  if (domain === `${id}.${fleetDomain}`) return undefined;
  return [fleetDomain, CLUSTERSET, 'in-addr.arpa', 'ip6.arpa'].find((zone) => isWithin(domain, zone));
}

/** Whether one domain lies among the names that a cluster with the other would answer. */
function isHiddenBy(inner: string, outer: string): boolean {
  return isWithin(inner, `svc.${outer}`) || isWithin(inner, `pod.${outer}`);
}

/** Says why a cluster may not have a domain, or gives nothing if it may. */
function domainFault(state: State, id: string, domain: string): string | undefined {
  const { config } = state.get('meta');
  const zone = sharedZoneAround(domain, id, config);
  if (zone) return `lies in the shared zone ${zone}`;
  const others = state.all('cluster').flatMap((cluster) => (cluster.id === id ? [] : cluster.facts.domains));
  const overlapped =
    [...others, 'cluster.local'].find((other) => isHiddenBy(domain, other) || isHiddenBy(other, domain)) ??
    config.federations.find((federation) => isHiddenBy(domain, federation.domain))?.domain;
  return overlapped && `overlaps the names under ${overlapped}`;
}

export function checkDomains(state: State, id: string, domains: string[]): void {
  for (const domain of domains) {
    const fault = domainFault(state, id, domain);
    if (fault) throw new Problem('invalid', `manifest.facts.domains: ${domain} ${fault}: choose another with --domain`);
  }
}

/** Every shard that a manifest lists must be here, of the right family, and in the bucket that its keys lead to. */
export function checkShards({ blobs }: State, id: string, manifest: Manifest): void {
  const hashes = allShardsOf(manifest);
  const stored = blobs.stored(hashes.map((hash) => blobKey(id, hash)));
  const missing = hashes.filter((hash) => !stored.get(blobKey(id, hash))?.summary);
  if (missing.length > 0)
    throw new Problem('missing-shards', `${missing.length} shards must be uploaded first`, missing);
  if ([...stored.values()].reduce((sum, { size }) => sum + (size ?? 0), 0) > MAX_SNAPSHOT_BYTES) {
    throw new Problem(
      'too-large',
      `the snapshot is over the limit of ${MAX_SNAPSHOT_BYTES} bytes: export fewer namespaces`,
    );
  }
  for (const [family, { buckets }] of Object.entries(manifest.families)) {
    for (const [at, bucket] of buckets.entries()) {
      for (const hash of shardsIn(bucket)) {
        const summary = JSON.parse(stored.get(blobKey(id, hash))?.summary as string) as ShardSummary;
        const { start, end } = rangeOf(buckets, at);
        if (summary.family === family && summary.lowest >= start && summary.highest < end) continue;
        throw new Problem('invalid', `manifest.families.${family}.buckets[${at}]: shard ${hash} does not belong there`);
      }
    }
  }
}

/** Describes the loss, if a push drops over half of a sizeable cluster's services. */
export function massDeletion({ blobs }: State, id: string, { before, after }: ManifestPair): string | undefined {
  const total = before?.families.services?.keys ?? 0;
  if (total < MASS_DELETION_FLOOR) return undefined;
  const keysIn = (buckets: string[][]): string[] => buckets.flatMap((hashes) => [...blobs.entries(id, hashes).keys()]);
  const kept = new Set(keysIn(bucketsOnlyIn(after, before, 'services')));
  const dropped = keysIn(bucketsOnlyIn(before, after, 'services')).filter((key) => !kept.has(key)).length;
  return dropped > total / 2 ? `drops ${dropped} of ${total} services` : undefined;
}
