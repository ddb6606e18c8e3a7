import type { History } from '../../prober/history.ts';
import type { Prober } from '../../prober/prober.ts';
import type { FollowingReplica } from '../../replica/following/replica.ts';
import type { Reading } from '../metrics.ts';

/** Gives the metrics of a replica. */
export function replicaReadings(replica: FollowingReplica, prober: Prober | undefined): Reading[] {
  const { copy, hasSocket, state } = replica.subscription;
  const { edition } = copy;
  return [
    ['replica_has_copy', '1 if names are answered from a copy.', Number(replica.admit() !== undefined)],
    ['replica_following', '1 if the copy is being kept up to date.', Number(state === 'following')],
    ['replica_socket', '1 if changes arrive on a WebSocket.', Number(hasSocket)],
    ['replica_version', 'The version of the catalog that is answered from.', edition?.view.catalog.version ?? 0],
    [
      'replica_age_seconds',
      'How long ago the copy was last known to be up to date.',
      edition ? Math.max(0, Date.now() - edition.vouchedAt) / 1000 : 0,
    ],
    ['replica_bytes', 'The size of the copy on disk.', copy.bytes],
    ...(prober ? probeReadings(prober) : []),
  ];
}

function probeReadings({ watched, counts }: Prober): Reading[] {
  const count = (isOfKind: (history: History) => boolean): number =>
    watched.filter(({ history }) => isOfKind(history)).length;
  return [
    ['probes', 'The probes that this replica runs.', watched.length],
    [
      'probes_down',
      'The probes that it has seen answer, and that are now down.',
      count(({ state }) => state === 'down'),
    ],
    ['probes_unanswered', 'The probes that it has never seen answer.', count(({ isUnanswered }) => isUnanswered)],
    ['probe_passes_total', 'Tries of probes that have passed.', counts.passed],
    ['probe_failures_total', 'Tries of probes that have failed.', counts.failed],
  ];
}
