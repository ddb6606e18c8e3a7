// All that an isolate's replica knows of the world.

import type { Position, Update } from '../../api/registry.ts';
import type { Clock } from '../../base/time.ts';
import type { RequestHeaders } from '../../resolver/upstreams/exchange.ts';

/** Where a replica gets its data. A call that fails must reject. */
export interface Feed {
  /** Errors call the feed this. */
  name: string;
  /** Gives what has changed in the catalog since a version. */
  changes(since: Position): Promise<Update>;
  /** Gives a blob by its hash, or null if it is not there. `isExpected` says that it should be there by now. */
  blob(dataset: string, hash: string, isExpected: boolean): Promise<string | null>;
}

export interface ReplicaSetting {
  clock: Clock;
  /** This is the Registry's feed. Each of its replies confirms the replica's catalog. */
  feed: Feed;
  /** This feed has older revisions that are whole. It stands in while the other fails, and confirms nothing. */
  checkpoints: Feed;
  /** Every question to an upstream is sent with these. */
  upstreamHeaders?: RequestHeaders;
  log(message: string, error: unknown): void;
}

/** A replica waits this long for the feed of checkpoints. */
export const CHECKPOINTS_TIMEOUT_MS = 1000;
