import type { Snapshot } from './model.ts';
import type { Pushed } from './push.ts';

/** A watcher tells its health checks and metrics how it is doing through this. */
export interface WatchStatus {
  /** Every watch is current or about to resume, leaving aside the kinds that may lag. */
  live: boolean;
  leading: boolean;
  /** The Worker's last answer was a receipt, or word that another watcher leads. */
  accepted: boolean;
  snapshot?: Snapshot;
  onPush?(pushed: Pushed, seconds: number): void;
  onError?(source: 'kubernetes' | 'worker'): void;
}
