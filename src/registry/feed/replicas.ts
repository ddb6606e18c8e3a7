// Knows which replicas there are, and how far behind each is. None of it costs a row.

import { LRUCache } from 'lru-cache';
import type { FeedRequest, ReplicaInfo } from '../../api/feed.ts';
import type { Credential } from '../../api/registry.ts';
import { compareText } from '../../base/lists.ts';
import { isSameVersion } from '../../snapshot/catalog.ts';
import type { Grant } from '../roles.ts';
import { grantOfCredential } from '../roles.ts';
import type { FeedSocket, Subscriber } from '../store/platform.ts';
import type { State } from '../store/state.ts';

/** A replica polls or pings every few seconds. One that has not for this long, beyond `freshnessSeconds`, has gone. */
const GONE_AFTER_MS = 30_000;
const MAX_POLLERS = 2000;
/** The alert in deploy/alerts.yaml has the same limit. */
const BEHIND_SECONDS = 30;

/** Those that have no socket poll so often that the Registry's memory lasts from one poll to the next. */
const pollers = new WeakMap<State, LRUCache<string, Subscriber>>();

/** Gives a subscriber as it stands after a call of `readFeed`. */
export function afterPoll(state: State, before: Subscriber, { name, holds }: FeedRequest): Subscriber {
  const now = state.clock.now();
  const hasMoved = holds !== undefined && !isSameVersion(before.holds, holds);
  const lagSince = hasMoved ? now : (before.behindSince ?? now);
  const behindSince = isSameVersion(holds, state.get('meta')) ? undefined : lagSince;
  return { ...before, calledAt: now, name, holds, behindSince };
}

function pollerKey(credential: Credential, name: string): string {
  return JSON.stringify([credential, name]);
}

/** A replica that calls on a socket has stopped polling, and its old polls say nothing of when it goes. */
export function notePollOnSocket(state: State, socket: FeedSocket, request: FeedRequest): void {
  const subscriber = socket.subscriber();
  socket.remember(afterPoll(state, subscriber, request));
  pollers.get(state)?.delete(pollerKey(subscriber.credential, request.name));
}

export function notePollOverHttp(state: State, credential: Credential, request: FeedRequest): void {
  const known = pollers.get(state) ?? new LRUCache({ max: MAX_POLLERS });
  pollers.set(state, known);
  const key = pollerKey(credential, request.name);
  known.set(key, afterPoll(state, known.get(key) ?? { credential, validUntil: null, calledAt: 0 }, request));
}

export function heardAt(socket: FeedSocket): number {
  return Math.max(socket.pingedAt(), socket.subscriber().calledAt);
}

/** The replicas of one site have one vote between them. */
export function siteOf({ cluster, id }: Grant): string {
  return cluster ?? `token ${id ?? 'KUBEDOH_ADMIN_TOKEN'}`;
}

export function replicaId(site: string, name: string): string {
  return `${site} ${name}`;
}

type Presence = Subscriber & Pick<ReplicaInfo, 'name' | 'site' | 'transport'>;

/** Gives each replica that may follow the feed, by its id. */
function presences(state: State): Map<string, Presence> {
  const polling = [...(pollers.get(state)?.values() ?? [])].map((subscriber) => ({
    ...subscriber,
    transport: 'polling' as const,
  }));
  const connected = state.platform.sockets
    .all()
    .map((socket) => ({ ...socket.subscriber(), calledAt: heardAt(socket), transport: 'socket' as const }));

  // A replica that has reconnected is there twice, and the later word on it counts.
  const byTime = [...polling, ...connected].sort((a, b) => a.calledAt - b.calledAt);
  const byId = new Map<string, Presence>();
  for (const { name, ...rest } of byTime) {
    const grant = grantOfCredential(state, rest.credential);
    if (name !== undefined && grant) byId.set(replicaId(siteOf(grant), name), { ...rest, name, site: siteOf(grant) });
  }
  return byId;
}

/** Gives the time at which each replica was last heard from, by its id. One whose socket has closed is left out. */
export function lastHeard(state: State): Map<string, number> {
  return new Map([...presences(state)].map(([id, { calledAt }]) => [id, calledAt]));
}

export function listReplicas(state: State): ReplicaInfo[] {
  const now = state.clock.now();
  const goneAfterMs = GONE_AFTER_MS + state.get('config').freshnessSeconds * 1000;
  const present = [...presences(state)].filter(([, { calledAt }]) => now - calledAt <= goneAfterMs);
  return present
    .sort(([a], [b]) => compareText(a, b))
    .map(([, { name, site, transport, holds, behindSince = now }]) => {
      const behindSeconds = Math.max(0, now - behindSince) / 1000;
      return {
        name,
        site,
        transport,
        version: holds?.version ?? null,
        behindSeconds,
        isBehind: behindSeconds > BEHIND_SECONDS,
      };
    });
}

export function disconnectReplicas(state: State): void {
  for (const socket of state.platform.sockets.all()) socket.close('reconnect');
}
