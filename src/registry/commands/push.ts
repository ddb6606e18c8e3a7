// The Registry's side of the push protocol.

import type { ForCluster } from '../../api/admin.ts';
import { Problem } from '../../api/problem.ts';
import type {
  CheckedShard,
  CommitRequest,
  Head,
  HeartbeatRequest,
  LeaseRequest,
  Receipt,
  Report,
} from '../../api/push.ts';
import { blobKey, type Cluster } from '../../snapshot/catalog.ts';
import { kindsIn } from '../../snapshot/formats.ts';
import { MAX_CLUSTERS, MAX_SNAPSHOT_BYTES } from '../../snapshot/limits.ts';
import { allShardsOf, type ClusterManifest, type Facts } from '../../snapshot/manifest.ts';
import { blobOf } from '../../snapshot/partition.ts';
import { mergeIntoFleet } from '../index/writer.ts';
import { uptimeOf } from '../liveness.ts';
import type { Contact } from '../store/documents.ts';
import { recordObserved } from '../store/events.ts';
import { releasing, type State } from '../store/state.ts';
import { lookUpsAfterReport } from './claims.ts';
import { checkDomains } from './domains.ts';
import { holdOn } from './holds.ts';
import { checkShards, checkUid } from './push-checks.ts';
import { recordRefusal } from './refusals.ts';

/** A lease lasts two intervals and a cluster goes stale after three, so a standby takes over in time. */
const LEASE_INTERVALS = 2;
/**
 * A watcher with a change to push may seize the lease of a leader that has been silent for this long. It is more than
 * the default interval, at which a live leader therefore never loses its lease.
 */
const SEIZE_AFTER_MS = 17_000;

type LeaseReport = Report & Pick<LeaseRequest, 'claim'>;

function isFree(
  { until, renewedAt = Infinity }: NonNullable<Contact['lease']>,
  report: LeaseReport,
  now: number,
): boolean {
  if (now >= until) return true;
  return report.claim === true && now >= renewedAt + SEIZE_AFTER_MS;
}

/** Gives the lease as it stands after a report. A one-shot push names no holder, and neither needs nor takes it. */
function renewedLease(state: State, id: string, report: LeaseReport, takeOver: boolean): Contact['lease'] {
  const { lease } = state.contactOf(id);
  const { holder, intervalSeconds } = report;
  const now = state.clock.now();
  if (holder === undefined) return lease;
  if (lease && lease.holder !== holder && !takeOver && !isFree(lease, report, now)) {
    throw new Problem('lease-held', `the watcher ${lease.holder} holds the lease of ${id}`);
  }
  return { holder, until: now + LEASE_INTERVALS * intervalSeconds * 1000, renewedAt: now };
}

export function releaseLease(state: State, { cluster, holder }: { cluster: string; holder: string }): void {
  if (state.contactOf(cluster).lease?.holder === holder) state.updateContact(cluster, { lease: undefined });
}

/** These decide who is given a cluster's addresses, and under which names. */
const WATCHED_FACTS = ['network', 'routable', 'domains'] as const;

/** An exporter that is run with other settings changes many answers at once, though no object in its cluster has changed. */
function recordFactChanges(state: State, cluster: string, before: Facts, after: Facts): void {
  const changes = WATCHED_FACTS.flatMap((fact) => {
    const [from, to] = [String(before[fact]), String(after[fact])];
    return from === to ? [] : [`${fact} changed from ${from} to ${to}`];
  });
  if (changes.length > 0) recordObserved(state, { type: 'cluster.changed', cluster, message: changes.join('; ') });
}

/** A cluster may store its snapshot, its checkpoints, and ten minutes of churn that is waiting to be collected. */
const MAX_STORED_BYTES = 8 * MAX_SNAPSHOT_BYTES;
/** Adding up a cluster's storage reads all of its rows, so only one upload in this many does. */
const UPLOADS_PER_AUDIT = 16;

export function revisionOf(state: State, id: string): number {
  return state.find('cluster', id)?.revision ?? state.contactOf(id).removedRevision ?? 0;
}

export function head(state: State, { cluster: id }: ForCluster): Head {
  const cluster = state.find('cluster', id);
  const manifest = state.blobs.manifest<ClusterManifest>(id, cluster?.manifest);
  const shards = manifest ? allShardsOf(manifest) : [];
  const revision = revisionOf(state, id);
  const kinds = kindsIn(manifest);
  const record = kinds.length > 0 ? { kinds } : {};
  if (!state.contactOf(id).incomplete) return { revision, manifest: cluster?.manifest ?? null, shards, ...record };
  const stored = state.blobs.stored(shards.map((hash) => blobKey(id, hash)));
  return { revision, manifest: null, shards: shards.filter((hash) => stored.has(blobKey(id, hash))), ...record };
}

export function storeShards(state: State, { cluster, shards }: ForCluster<{ shards: CheckedShard[] }>): void {
  const audit = state.overQuota.has(cluster) || state.clock.random() * UPLOADS_PER_AUDIT < 1;
  if (audit && state.blobs.bytesOf(cluster) > MAX_STORED_BYTES) {
    state.overQuota.add(cluster);
    throw new Problem(
      'too-large',
      `${cluster} has over ${MAX_STORED_BYTES} bytes stored: what is unused goes in 10 minutes`,
    );
  }
  state.overQuota.delete(cluster);
  for (const shard of shards) state.blobs.put(cluster, shard, shard.summary);
}

/** Takes or renews the lease. It is no contact: the watcher has not yet vouched for any data. */
export function takeLease(state: State, request: ForCluster<LeaseRequest>): Head {
  const { cluster: id } = request;
  state.updateContact(id, { lease: renewedLease(state, id, request, checkUid(state, id, request)) });
  return head(state, request);
}

function noteContact(state: State, id: string, report: Report, change: Partial<Contact>): void {
  state.updateContact(id, {
    at: state.clock.now(),
    uptime: uptimeOf(state),
    heldAt: undefined,
    heldFor: undefined,
    ...change,
  });
  const cluster = state.find('cluster', id) as Cluster;
  const { intervalSeconds } = report;
  if (cluster.stale) recordObserved(state, { type: 'cluster.active', cluster: id, message: 'it is reporting again' });
  if (cluster.stale || cluster.intervalSeconds !== intervalSeconds) {
    state.updateCluster(cluster, { stale: false, intervalSeconds });
  }
}

function recordUid(state: State, cluster: Cluster, { uid }: Report): void {
  if (!uid || uid === cluster.uid) return;
  if (cluster.uid) {
    const message = `a rebuilt cluster took over the id: its UID is ${uid}, and was ${cluster.uid}`;
    recordObserved(state, { type: 'cluster.rebuilt', cluster: cluster.id, message });
  }
  state.updateCluster(cluster, { uid });
  state.updateContact(cluster.id, { adoptUntil: undefined });
}

export function heartbeat(state: State, request: ForCluster<HeartbeatRequest>): Receipt {
  const { cluster: id } = request;
  const lease = renewedLease(state, id, request, checkUid(state, id, request));
  const cluster = state.find('cluster', id);
  if (cluster?.manifest !== request.manifest || state.contactOf(id).incomplete) {
    throw new Problem('conflict', `the Registry holds another snapshot of ${id}: list the cluster again and push`);
  }
  recordUid(state, cluster, request);
  noteContact(state, id, request, { lease });
  return { revision: cluster.revision, changed: false, ...lookUpsAfterReport(state, id, request) };
}

/** The Worker has checked the manifest's fields. A held push is returned, not thrown, because its contact counts. */
export function commit(state: State, request: ForCluster<CommitRequest>): Receipt | Problem {
  const { cluster: id } = request;
  const blob = blobOf(request.manifest);
  const existing = state.find('cluster', id);
  const { incomplete } = state.contactOf(id);
  if (existing?.manifest === blob.hash && !incomplete) return heartbeat(state, { ...request, manifest: blob.hash });

  const rebuilt = checkUid(state, id, request);
  const lease = renewedLease(state, id, request, rebuilt);
  const base = revisionOf(state, id);
  if (request.base !== base) {
    throw new Problem('conflict', `${id} is at revision ${base}, not ${request.base}: list the cluster again and push`);
  }
  if (!existing && state.all('cluster').length >= MAX_CLUSTERS) {
    throw new Problem('too-large', `the fleet has its limit of ${MAX_CLUSTERS} clusters: remove one first`);
  }
  const after = JSON.parse(blob.text) as ClusterManifest;
  const before = state.blobs.manifest<ClusterManifest>(id, existing?.manifest);
  checkDomains(state, id, after.facts.domains);
  checkShards(state, id, after);

  const now = state.clock.now();
  const { unlisted = [], sourcesOff = [] } = request;
  const hold = request.force || rebuilt ? undefined : holdOn(state, id, { before, after, unlisted, sourcesOff });
  if (hold) {
    noteContact(state, id, request, { lease, ...hold.record });
    recordRefusal(state, id, { code: 'held', cause: hold.problem.message });
    return hold.problem;
  }

  if (existing) recordFactChanges(state, id, existing.facts, after.facts);
  else recordObserved(state, { type: 'cluster.joined', cluster: id, message: 'it pushed for the first time' });
  state.blobs.put(id, blob);
  const { intervalSeconds } = request;
  const cluster: Cluster = {
    ...(existing ?? { id, checkpoints: [], uid: null, intervalSeconds, stale: false, drained: false }),
    revision: base + 1,
    manifest: blob.hash,
    facts: after.facts,
    sharedRowsLost: undefined,
  };
  releasing(state, [id], () => state.put('cluster', id, cluster));
  if (!existing) state.publishAtOnce();
  mergeIntoFleet(state, id, incomplete ? 'unknown' : before, after, request.looksUp ?? false);
  recordUid(state, cluster, request);
  noteContact(state, id, request, { lease, changedAt: now, incomplete: undefined, removedRevision: undefined });
  return { revision: cluster.revision, changed: true, ...lookUpsAfterReport(state, id, request) };
}
