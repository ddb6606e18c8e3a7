import type { RecordOf, RestoreOutcome } from '../../api/backup.ts';
import { isoTime } from '../../base/time.ts';
import { findNameDrain } from '../../fleet/offers.ts';
import type { Drains } from '../../snapshot/catalog.ts';
import { FLEET, storedIdentity, type Token } from '../../snapshot/catalog.ts';
import { allShardsOf } from '../../snapshot/manifest.ts';
import { blobOf } from '../../snapshot/partition.ts';
import { epochAfter } from '../checkpoints/rollback.ts';
import { clusterOf, remainsOf } from '../commands/clusters.ts';
import { keepRevision } from '../commands/config.ts';
import { revisionOf } from '../commands/push.ts';
import { checkShards } from '../commands/push-checks.ts';
import { rememberRevoked, wasRevoked } from '../commands/tokens.ts';
import { listForLookUp, recordConflicts } from '../index/side-tables.ts';
import { uptimeOf } from '../liveness.ts';
import { drainEventsSince, mergeEvents } from '../store/event-table.ts';
import { recordEvent, type StoredEvent } from '../store/events.ts';
import { releasing, type State } from '../store/state.ts';
import { builtIndex, manifestOf, requireStored } from './build-index.ts';
import { staged, stagedOne } from './staging.ts';

type TokenOutcome = Pick<RestoreOutcome, Extract<keyof RestoreOutcome, `tokens${string}`>>;

/**
 * Replaces the fleet with what is staged. To KV this is like a push from every cluster at once: each dataset keeps its
 * checkpoints until the next one has been written, so KV can answer throughout.
 */
export function switchOver(state: State, callersTokenId: string | undefined): RestoreOutcome {
  const source = stagedOne(state, 'fleet');
  const takenAt = isoTime(source.takenAt);
  const { epoch, version } = state.get('meta');
  state.update('meta', {
    epoch: epochAfter(state, epoch, source.epoch),
    version: Math.max(version, source.version),
  });

  const records = [...staged(state, 'cluster')];
  const clusters = records.map(({ id }) => id);
  const present = state.all('cluster').map(({ id }) => id);
  const clustersRemoved = present.filter((id) => !clusters.includes(id));
  releasing(state, [FLEET, ...present], () => {
    state.update('publishing', { pending: null });
    for (const id of clustersRemoved) dropCluster(state, id);
    // Within one epoch the live drains are the later ones, whatever the clock has done since the backup.
    const drainEvents = drainEventsSince(state.platform, source.epoch === epoch ? 0 : source.takenAt);
    for (const record of records) restoreCluster(state, record, drainEvents);
    restoreIndex(state);
  });
  restoreConfig(state);
  const identities = restoreIdentities(state);
  const tokens = restoreTokens(state, callersTokenId);
  mergeEvents(state.platform, stagedEventRows(state));

  const changes = `tokens brought back: ${tokens.tokensBroughtBack.length}, and removed: ${tokens.tokensRemoved.length}`;
  recordEvent(state, { type: 'backup.restored', message: `restored the backup of ${takenAt}; ${changes}` });
  for (const cluster of clustersRemoved) {
    recordEvent(state, { type: 'cluster.removed', cluster, message: 'removed, because the backup does not have it' });
  }
  return { takenAt, clusters, clustersRemoved, ...identities, ...tokens };
}

function dropCluster(state: State, id: string): void {
  state.create('contact', id, { ...remainsOf(clusterOf(state, id)), keepsDrains: true });
  state.delete('cluster', id);
}

/** What this deployment has seen of a cluster's silence is newer than any backup, so it stands. */
function restoreCluster(state: State, record: RecordOf<'cluster'>, drainEvents: StoredEvent[]): void {
  const { type, reportedAt, changedAt, ...standing } = record;
  const { id } = record;
  const live = state.find('cluster', id);
  const manifest = manifestOf(state, record);
  checkShards(state, id, manifest);
  // A revision number is never used twice, so an exporter that holds an earlier head is told to list again.
  const revision = Math.max(record.revision, revisionOf(state, id) + 1);
  const { at, uptime, lease, removedRevision, removedDrains } = state.contactOf(id);
  // A cluster that was removed here has not reported since, or it would be back.
  const { stale, intervalSeconds } = live ?? { ...record, stale: record.stale || removedRevision !== undefined };
  const drains = drainsAfterRestore(record, live ?? removedDrains, drainEvents);
  const checkpoints = live?.checkpoints ?? [];
  const { facts } = manifest;
  state.put('cluster', id, { ...standing, ...drains, stale, intervalSeconds, revision, checkpoints, facts });

  // A cluster that is new here has its silence counted from now. A watcher that is running keeps its lease.
  const afresh = { at: reportedAt && Math.min(reportedAt, state.clock.now()), uptime: uptimeOf(state) };
  state.create('contact', id, { ...(live ? { at, uptime } : afresh), changedAt, lease });
}

/** A live drain stays. One in the backup comes back, unless somebody has ended it here since the backup was taken. */
function drainsAfterRestore(record: RecordOf<'cluster'>, live: Drains | undefined, since: StoredEvent[]): Drains {
  const hasChangedSince = (name?: string): boolean =>
    since.some((event) => event.cluster === record.id && event.name === name);
  const { drained, drainTerms } = live && (live.drained || hasChangedSince()) ? live : record;
  const broughtBack = (record.drainedNames ?? []).filter(
    (drain) => !live || !(findNameDrain(live, drain) || hasChangedSince(drain.name)),
  );
  const drainedNames = [...(live?.drainedNames ?? []), ...broughtBack];
  return { drained, drainTerms, drainedNames: drainedNames.length > 0 ? drainedNames : undefined };
}

function restoreIndex(state: State): void {
  const index = builtIndex(state);
  requireStored(state, FLEET, allShardsOf(index));
  const blob = blobOf(JSON.stringify(index));
  state.blobs.put(FLEET, blob);
  const { revision = 0, checkpoints = [] } = state.get('meta').fleet ?? {};
  const fleet = { revision: revision + 1, manifest: blob.hash, checkpoints };
  state.update('meta', { fleet, fleetChangedAt: state.clock.now() });

  state.platform.sql('DELETE FROM conflicts');
  for (const { name, conflicts } of staged(state, 'conflicts')) recordConflicts(state, [[name, conflicts]]);
  for (const { name, clusters } of staged(state, 'lookUp')) listForLookUp(state, name, clusters);
}

function restoreConfig(state: State): void {
  state.put('config', '', stagedOne(state, 'config').config);
  state.platform.sql('DELETE FROM config_revisions');
  for (const { summary, config } of staged(state, 'configRevision')) keepRevision(state, summary, config);
}

function restoreIdentities(state: State): Pick<RestoreOutcome, 'identitiesBroughtBack' | 'identitiesRemoved'> {
  const unmatched = new Map(state.all('identity').map((identity) => [identity.cluster, identity]));
  // Parsing puts the fields in one order.
  const textOf = (identity: unknown): string => JSON.stringify(storedIdentity.optional().parse(identity));
  const identitiesBroughtBack: string[] = [];
  for (const { identity } of staged(state, 'identity')) {
    const { cluster } = identity;
    if (textOf(unmatched.get(cluster)) !== textOf(identity)) identitiesBroughtBack.push(cluster);
    unmatched.delete(cluster);
    state.put('identity', cluster, identity);
  }
  for (const cluster of unmatched.keys()) state.delete('identity', cluster);
  return { identitiesBroughtBack, identitiesRemoved: [...unmatched.keys()] };
}

function restoreTokens(state: State, callersTokenId: string | undefined): TokenOutcome {
  for (const { hash } of staged(state, 'revokedToken')) rememberRevoked(state, hash);
  const records = [...staged(state, 'token')];
  const inBackup = records.map(({ token }) => token).sort((a, b) => a.createdAt - b.createdAt);
  const restored = new Map(inBackup.filter((token) => !wasRevoked(state, token)).map((token) => [token.id, token]));

  const others = state.all('token').filter(({ id }) => !restored.has(id));
  const removed = others.filter(({ id }) => id !== callersTokenId);
  const broughtBack = [...restored.values()].filter(({ id }) => !state.find('token', id));
  for (const { id } of removed) state.delete('token', id);
  for (const token of broughtBack) state.put('token', token.id, token);

  const uses = records.flatMap(({ token, lastUsedAt }) => (lastUsedAt ? [[token.id, lastUsedAt]] : []));
  state.put('tokenUses', '', { ...Object.fromEntries(uses), ...state.find('tokenUses') });

  const listed = (tokens: Token[]) => tokens.map(({ id, role, cluster, name }) => ({ id, role, cluster, name }));
  return {
    tokensBroughtBack: listed(broughtBack),
    tokensStillRevoked: listed(inBackup.filter(({ id }) => !state.find('token', id))),
    tokensRemoved: listed(removed),
    tokensKept: listed(others.filter(({ id }) => id === callersTokenId)),
  };
}

/** Joins the records of events that happened together. */
function* stagedEventRows(state: State): Generator<{ id: number; events: StoredEvent[] }> {
  let row: { id: number; events: StoredEvent[] } | undefined;
  for (const { microseconds, events } of staged(state, 'events')) {
    if (row && row.id !== microseconds) yield row;
    if (row?.id !== microseconds) row = { id: microseconds, events: [] };
    row.events.push(...(events as StoredEvent[]));
  }
  if (row) yield row;
}
