// All that a replica with a copy on disk knows of the world: a way to the Worker, and a place for its files.

import type { FeedOperation } from '../../api/feed.ts';
import type { InputOf, ResultOf } from '../../api/operations.ts';
import { Failure } from '../../base/errors.ts';

/** Makes one call of the feed. A refusal is thrown as its `Problem`. */
export type FeedCall = <Name extends FeedOperation>(name: Name, input: InputOf<Name>) => Promise<ResultOf<Name>>;

/** An open WebSocket. Neither method throws. */
export interface Wire {
  send(text: string): void;
  close(): void;
}

export interface WireListener {
  onMessage(text: string): void;
  onClose(): void;
}

export interface FeedLink {
  /** Calls over HTTP. It settles in bounded time. */
  call: FeedCall;
  connect(listener: WireListener): Promise<Wire>;
  /** Whether the Worker answers this token's queries just now. It never rejects. */
  answersQueries(): Promise<boolean>;
}

/** Holds a copy's blobs under their hashes, and one text that says what they add up to. A write that fails throws. */
export interface CopyStore {
  /** Gives the text that was last saved, and the size of each blob. */
  open(): { saved: string | undefined; sizes: Map<string, number> };
  read(hash: string): string | undefined;
  write(hash: string, text: string): void;
  remove(hash: string): void;
  /** Replaces the text in one step, once every blob that has been written would survive a power cut. */
  save(text: string): Promise<void>;
  removeSaved(): void;
  /** Says whether somebody has deleted the files, as a cleaner of temporary files does. */
  reopenIfEmptied?(): boolean;
}

/** No copy can be kept, for a cause that lasts. Asking the Worker for each name may still work. */
export class CannotFollow extends Failure {}
