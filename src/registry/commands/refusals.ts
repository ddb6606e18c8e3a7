import type { ForCluster } from '../../api/admin.ts';
import type { Refusal } from '../../api/reports.ts';
import { DENIAL_INTERVAL_MS, type Denial } from '../../api/reports.ts';
import { actorOf, grantOf } from '../roles.ts';
import { countRepeat, idOf } from '../store/event-table.ts';
import { recordObserved, shortened } from '../store/events.ts';
import type { State } from '../store/state.ts';

/** A refusal is folded into the event of the one before, if they are alike and no further apart than this. */
const FOLD_WITHIN_MS = 3_600_000;

const CAUSE_OF_DENIAL: Record<Denial['sent'], string> = {
  nothing: 'the caller sent no token',
  token: 'the token is unknown, expired or revoked',
  serviceAccountToken: "the ServiceAccount token is not accepted by clusterIdentities: the exporter's log says why",
};

/** Sets a cluster's last refusal, and notes an event unless it repeats the last one. */
export function recordRefusal(state: State, cluster: string, { code, cause: text }: Refusal): void {
  const now = state.clock.now();
  const cause = shortened(text);
  const { refusalEvent: last, heldAt } = state.contactOf(cluster);
  const type = code === 'held' ? 'push.held' : 'push.refused';
  // A hold counts down its seconds and a size varies from push to push, so those two are alike whatever they say.
  const detail = { held: heldAt, 'too-large': '' }[code as string] ?? cause;
  const likeness = [state.journal.actor, code, detail].join();
  const isRepeat = last?.likeness === likeness && now - last.at < FOLD_WITHIN_MS;
  const isFolded = isRepeat && countRepeat(state.platform, last.id);
  if (!isFolded) recordObserved(state, { type, cluster, message: cause });
  const id = isFolded ? last.id : idOf(state.platform, state.journal);
  state.updateContact(cluster, { refusal: { at: now, cause }, refusalEvent: { id, likeness, at: now } });
}

/** The caller may push this cluster, and what it sent was refused. */
export function noteRefusal(state: State, { cluster, ...refusal }: ForCluster<Refusal>): void {
  recordRefusal(state, cluster, refusal);
}

/** Anybody can bring this about, so it writes fixed words, seldom, and only for a cluster that exists. */
export function noteDenial(state: State, { cluster, sent, validTokenHash }: Denial): void {
  if (!state.find('cluster', cluster)) return;
  const now = state.clock.now();
  const { deniedAt } = state.contactOf(cluster);
  const known = { tokens: state.all('token') };
  const isValid = validTokenHash !== undefined && grantOf(validTokenHash, known, now) !== undefined;
  const kind = isValid ? 'valid' : 'invalid';
  if (now < (deniedAt?.[kind] ?? -Infinity) + DENIAL_INTERVAL_MS) return;
  const throttle = { deniedAt: { ...deniedAt, [kind]: now } };
  if (isValid) {
    state.journal.actor = actorOf(state, { tokenHash: validTokenHash, isFirstAdmin: false });
    recordRefusal(state, cluster, { code: 'forbidden', cause: 'the token may not push this cluster' });
    state.updateContact(cluster, throttle);
  } else {
    state.updateContact(cluster, { ...throttle, refusal: { at: now, cause: CAUSE_OF_DENIAL[sent] } });
  }
}
