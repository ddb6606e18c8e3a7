// Knows which replicas there are, and how far behind each is. None of it costs a row.

import { LRUCache } from 'lru-cache';
import type { FeedRequest, ReplicaInfo } from '../../api/feed.ts';
import type { Credential } from '../../api/registry.ts';
import { compareText } from '../../base/lists.ts';
import { isSameVersion } from '../../snapshot/catalog.ts';
import { actorOf, grantOfCredential } from '../roles.ts';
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

export function notePollOverHttp(state: State, credential: Credential, request: FeedRequest): void {
  const known = pollers.get(state) ?? new LRUCache({ max: MAX_POLLERS });
  pollers.set(state, known);
  const key = JSON.stringify([credential, request.name]);
  known.set(key, afterPoll(state, known.get(key) ?? { credential, validUntil: null, calledAt: 0 }, request));
}

export function heardAt(socket: FeedSocket): number {
  return Math.max(socket.pingedAt(), socket.subscriber().calledAt);
}

export function listReplicas(state: State): ReplicaInfo[] {
  const now = state.clock.now();
  const goneAfterMs = GONE_AFTER_MS + state.get('config').freshnessSeconds * 1000;
  const polling = [...(pollers.get(state)?.values() ?? [])].map((subscriber) => ({
    ...subscriber,
    transport: 'polling' as const,
  }));
  const connected = state.platform.sockets
    .all()
    .map((socket) => ({ ...socket.subscriber(), calledAt: heardAt(socket), transport: 'socket' as const }));

  // A replica that has reconnected is there twice, and the later word on it counts.
  const byTime = [...polling, ...connected].sort((a, b) => a.calledAt - b.calledAt);
  const replicas = new Map<string, ReplicaInfo>();
  for (const { credential, name, holds, behindSince = now, calledAt, transport } of byTime) {
    const grant = grantOfCredential(state, credential);
    if (name === undefined || !grant || now - calledAt > goneAfterMs) continue;
    const site = grant.cluster ?? actorOf(state, credential);
    const behindSeconds = Math.max(0, now - behindSince) / 1000;
    const lag = { version: holds?.version ?? null, behindSeconds, isBehind: behindSeconds > BEHIND_SECONDS };
    replicas.set(`${site} ${name}`, { name, site, transport, ...lag });
  }
  return [...replicas].sort(([a], [b]) => compareText(a, b)).map(([, replica]) => replica);
}

export function disconnectReplicas(state: State): void {
  for (const socket of state.platform.sockets.all()) socket.close('reconnect');
}
