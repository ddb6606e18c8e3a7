import type { FeedMessage, FeedUpdate } from '../../api/feed.ts';
import { PING } from '../../api/feed.ts';
import type { Clock } from '../../base/time.ts';
import type { CatalogVersion } from '../../snapshot/catalog.ts';
import type { FeedCall, FeedLink, Wire } from './link.ts';

/** A socket that leaves a ping unanswered for this long is taken to be dead, while a poll can still confirm the copy. */
const PONG_TIMEOUT_MS = 2500;
/** A slow line needs this long for a full reply. */
const CALL_TIMEOUT_MS = 20_000;

interface SocketListener {
  onUpdate(update: FeedUpdate): void;
  /** The Registry has vouched for a version, at some moment after `askedAt`. */
  onPong(version: CatalogVersion, askedAt: number): void;
  onPollOverHttp(): void;
  onClose(): void;
}

/** The replica's end of the WebSocket. It pairs replies with their calls, and closes at the first sign of trouble. */
export class FeedConnection {
  readonly #clock: Clock;
  readonly #listener: SocketListener;
  readonly #calls = new Map<number, PromiseWithResolvers<unknown>>();
  #wire: Wire | undefined;
  #lastId = 0;
  #ping: { sentAt: number; cancelTimeout(): void } | undefined;
  #isClosed = false;

  constructor(clock: Clock, listener: SocketListener) {
    this.#clock = clock;
    this.#listener = listener;
  }

  get isOpen(): boolean {
    return this.#wire !== undefined && !this.#isClosed;
  }

  /** Says whether the socket has opened. One that has not is closed, as any other. */
  async open(link: FeedLink): Promise<boolean> {
    const listener = { onMessage: (text: string) => this.#take(text), onClose: () => this.close() };
    this.#wire = await link.connect(listener).catch(() => undefined);
    if (this.#isClosed) this.#wire?.close();
    if (!this.#wire) this.close();
    return this.isOpen;
  }

  readonly call: FeedCall = async (operation, input) => {
    const id = ++this.#lastId;
    const reply = Promise.withResolvers<unknown>();
    this.#calls.set(id, reply);
    this.#wire?.send(JSON.stringify({ id, operation, input }));
    // A dead socket must not hold up the poll that replaces it, so a short call gets no more time than a ping.
    const timeoutMs = operation === 'readFeedBlobs' ? CALL_TIMEOUT_MS : PONG_TIMEOUT_MS;
    const cancelTimeout = this.#clock.after(timeoutMs, () => this.close());
    return reply.promise.finally(cancelTimeout) as never;
  };

  /** A pong could be stuck behind a large reply, so none is asked for while a call is under way. */
  ping(): void {
    if (this.#ping || this.#calls.size > 0) return;
    this.#ping = { sentAt: this.#clock.now(), cancelTimeout: this.#clock.after(PONG_TIMEOUT_MS, () => this.close()) };
    this.#wire?.send(PING);
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#wire?.close();
    this.#ping?.cancelTimeout();
    for (const { reject } of this.#calls.values()) reject(new Error('the socket has closed'));
    this.#listener.onClose();
  }

  #take(text: string): void {
    if (this.#isClosed) return;
    try {
      this.#dispatch(JSON.parse(text));
    } catch {
      // The poll that follows meets the same fault, and can say what it is.
      this.close();
    }
  }

  #dispatch(message: FeedMessage): void {
    if ('update' in message) this.#listener.onUpdate(message.update);
    else if ('pollOverHttp' in message) this.#listener.onPollOverHttp();
    else if ('id' in message) {
      this.#calls.get(message.id)?.resolve(message.result);
      this.#calls.delete(message.id);
    } else if (this.#ping) {
      const { sentAt, cancelTimeout } = this.#ping;
      this.#ping = undefined;
      cancelTimeout();
      this.#listener.onPong(message.pong, sentAt);
    }
  }
}
