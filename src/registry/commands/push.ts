// The Registry's side of the push protocol.

import type { ForCluster } from '../../api/admin.ts';
import type { ProblemDetails } from '../../api/problem.ts';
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
import { shortList } from '../../base/lists.ts';
import { blobKey, type Cluster } from '../../snapshot/catalog.ts';
import { NAMESPACES } from '../../snapshot/families/services.ts';
import { kindsIn, sourcesOf } from '../../snapshot/formats.ts';
import { MAX_CLUSTERS } from '../../snapshot/limits.ts';
import {
  allShardsOf,
  bucketsOf,
  type ClusterManifest,
  type Facts,
  ownNetworkOf,
  shardsIn,
} from '../../snapshot/manifest.ts';
import { type Blob, blobOf } from '../../snapshot/partition.ts';
import { keepWithinQuota } from '../checkpoints/collection.ts';
import { mergeIntoFleet } from '../index/writer.ts';
import { uptimeOf } from '../liveness.ts';
import type { Contact } from '../store/documents.ts';
import { recordObserved } from '../store/events.ts';
import { releasing, type State } from '../store/state.ts';
import { lookUpsAfterReport } from './claims.ts';
import { checkDomains } from './domains.ts';
import { withHeldRows } from './held-rows.ts';
import type { Hold, Push } from './holds.ts';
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

const MAX_LOSSES_SHOWN = 5;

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

/** Adding up a cluster's storage reads all of its rows, so only one upload in this many does. */
const UPLOADS_PER_AUDIT = 16;

export function revisionOf(state: State, id: string): number {
  return state.find('cluster', id)?.revision ?? state.contactOf(id).removedRevision ?? 0;
}

function networksIn(state: State): string[] {
  return state.all('cluster').map(({ facts }) => facts.network);
}

export function head(state: State, { cluster: id }: ForCluster): Head {
  const cluster = state.find('cluster', id);
  const manifest = state.blobs.manifest<ClusterManifest>(id, cluster?.manifest);
  const shards = manifest ? allShardsOf(manifest) : [];
  const revision = revisionOf(state, id);
  const kinds = kindsIn(manifest);
  const settings = cluster
    ? { stored: { facts: cluster.facts, intervalSeconds: cluster.intervalSeconds } }
    : { ownNetwork: ownNetworkOf(id, networksIn(state)) };
  const record = { ...(kinds.length > 0 && { kinds }), ...settings };
  if (!state.contactOf(id).incomplete) return { revision, manifest: cluster?.manifest ?? null, shards, ...record };
  const stored = state.blobs.stored(shards.map((hash) => blobKey(id, hash)));
  return { revision, manifest: null, shards: shards.filter((hash) => stored.has(blobKey(id, hash))), ...record };
}

export function storeShards(state: State, { cluster, shards }: ForCluster<{ shards: CheckedShard[] }>): void {
  if (state.clock.random() * UPLOADS_PER_AUDIT < 1) keepWithinQuota(state, cluster);
  for (const shard of shards) state.blobs.put(cluster, shard, shard.summary);
}

/** Takes or renews the lease. It is no contact: the watcher has not yet vouched for any data. */
export function takeLease(state: State, request: ForCluster<LeaseRequest>): Head {
  const { cluster: id } = request;
  state.updateContact(id, { lease: renewedLease(state, id, request, checkUid(state, id, request)) });
  return head(state, request);
}

function noteContact(state: State, id: string, report: Report): void {
  state.updateContact(id, {
    at: state.clock.now(),
    uptime: uptimeOf(state),
    heldAt: undefined,
    heldFor: undefined,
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
  state.updateContact(id, { lease });
  noteContact(state, id, request);
  return { revision: cluster.revision, changed: false, ...lookUpsAfterReport(state, id, request) };
}

/** A watcher would put back at once whatever a single export left out, and the names would fail in between. */
function checkNotNarrowing(state: State, push: Push, { holder, isFiltered }: CommitRequest): void {
  const { cluster, before, after, sourcesOff } = push;
  const { lease } = state.contactOf(cluster);
  if (holder !== undefined || !lease || state.clock.now() >= lease.until) return;
  const namespacesIn = (manifest: ClusterManifest | undefined): string[] =>
    bucketsOf(manifest, NAMESPACES.name).flatMap((bucket) => [
      ...state.blobs.entries(cluster, shardsIn(bucket)).keys(),
    ]);
  const kept = new Set(namespacesIn(after));
  const namespaces = isFiltered ? namespacesIn(before).filter((name) => !kept.has(name)) : [];
  const sources = sourcesOf(before).filter(({ name }) => sourcesOff.includes(name));
  const lost = [
    ...namespaces.map((name) => `the namespace ${name}`),
    ...sources.map(({ name }) => `the source ${name}`),
  ];
  if (lost.length === 0) return;
  const cause = `${cluster} has a watcher, which exports what this leaves out: ${shortList(lost, MAX_LOSSES_SHOWN)}`;
  throw new Problem('narrower', `${cause}. Give the watcher's filters and sources, or --force`);
}

const NOT_REMOVED = { removedRevision: undefined, removedDrains: undefined, keepsDrains: undefined };

/** Makes a manifest the cluster's head, and brings the fleet index in line with it. */
function storeRevision(state: State, request: ForCluster<CommitRequest>, push: Push, blob: Blob): void {
  const { cluster: id, intervalSeconds, looksUp = false } = request;
  const { before, after } = push;
  const existing = state.find('cluster', id);
  const { incomplete, keepsDrains, removedDrains } = state.contactOf(id);
  if (existing?.manifest === blob.hash && !incomplete) return;

  if (existing) recordFactChanges(state, id, existing.facts, after.facts);
  else recordObserved(state, { type: 'cluster.joined', cluster: id, message: 'it pushed for the first time' });
  state.blobs.put(id, blob);
  const cluster: Cluster = {
    ...(existing ?? { id, checkpoints: [], uid: null, intervalSeconds, stale: false, drained: false }),
    ...(keepsDrains && removedDrains),
    revision: revisionOf(state, id) + 1,
    manifest: blob.hash,
    facts: after.facts,
    sharedRowsLost: undefined,
  };
  releasing(state, [id], () => state.put('cluster', id, cluster));
  if (!existing) state.publishAtOnce();
  mergeIntoFleet(state, id, incomplete ? 'unknown' : before, after, looksUp);
  recordUid(state, cluster, request);
  state.updateContact(id, { changedAt: state.clock.now(), incomplete: undefined, ...NOT_REMOVED });
}

/** Lets as much of a held push take effect as may, and gives the refusal of the rest. */
function commitHeld(state: State, request: ForCluster<CommitRequest>, push: Push, hold: Hold): Problem {
  const { cluster: id } = request;
  let head: ProblemDetails['head'];
  // A push that is held whole vouches for nothing that is stored, so it is no contact, and the cluster can go stale.
  if (hold.names) {
    const after = withHeldRows(state, push, hold.names);
    const blob = blobOf(JSON.stringify(after));
    storeRevision(state, request, { ...push, after }, blob);
    noteContact(state, id, request);
    head = { revision: revisionOf(state, id), manifest: blob.hash };
  }
  state.updateContact(id, hold.record);
  recordRefusal(state, id, { code: 'held', cause: hold.message });
  return new Problem('held', hold.message, head && { head });
}

/** The Worker has checked the manifest's fields. A hold is returned, not thrown, because what it wrote must be kept. */
export function commit(state: State, request: ForCluster<CommitRequest>): Receipt | Problem {
  const { cluster: id, unlisted = [], sourcesOff = [] } = request;
  const blob = blobOf(request.manifest);
  const existing = state.find('cluster', id);
  const isUnchanged = existing?.manifest === blob.hash && !state.contactOf(id).incomplete;
  if (isUnchanged) return heartbeat(state, { ...request, manifest: blob.hash });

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
  const push: Push = { cluster: id, before, after, unlisted, sourcesOff };
  const isGuarded = !request.force && !rebuilt;
  checkDomains(state, id, after.facts.domains);
  checkShards(state, id, after);
  if (isGuarded) checkNotNarrowing(state, push, request);

  state.updateContact(id, { lease });
  const hold = isGuarded ? holdOn(state, push) : undefined;
  if (hold) return commitHeld(state, request, push, hold);
  storeRevision(state, request, push, blob);
  noteContact(state, id, request);
  return { revision: base + 1, changed: true, ...lookUpsAfterReport(state, id, request) };
}
