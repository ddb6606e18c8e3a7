import type { FollowingReplica } from '../../replica/following/replica.ts';
import type { Reading } from '../metrics.ts';

/** Gives the metrics of a replica. */
export function replicaReadings(replica: FollowingReplica): Reading[] {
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
  ];
}
