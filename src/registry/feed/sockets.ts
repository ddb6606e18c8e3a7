// Pushes each change to the replicas that hold a WebSocket, and answers what they ask on it.

import type { FeedMessage, FeedOperation, FeedRequest } from '../../api/feed.ts';
import { socketCall } from '../../api/feed.ts';
import { API_ROUTES } from '../../api/operations.ts';
import { Problem, parseRequestJson, validRequest } from '../../api/problem.ts';
import { MAX_BODY_BYTES } from '../../api/push.ts';
import type { CatalogVersion } from '../../snapshot/catalog.ts';
import { isExpired, isSameVersion, versionOf } from '../../snapshot/catalog.ts';
import { addTokenUses } from '../commands/tokens.ts';
import { perform } from '../operations.ts';
import type { Grant } from '../roles.ts';
import { grantOfCredential, requireRole, unknownToken } from '../roles.ts';
import type { FeedSocket, Platform, Subscriber } from '../store/platform.ts';
import type { State } from '../store/state.ts';
import { feedHistory, feedUpdate } from './history.ts';
import { heardAt, notePollOnSocket } from './replicas.ts';

/** `bench/scale.js` measures what this many cost a change. Any further replicas poll. */
const MAX_SOCKETS = 2000;
/** A replica calls at least every five minutes, so a socket that is silent for this long has nobody behind it. */
const ABANDONED_AFTER_MS = 10 * 60_000;

const textOf = (message: FeedMessage): string => JSON.stringify(message);

/** Sends the feed on every open socket. The sockets outlive this object, and bring along all that it must know. */
export class FeedSockets {
  readonly #state: State;
  readonly #sockets: Platform['sockets'];
  /** Every change is sent as soon as it is made, so a Registry that has just woken has sent the version that it has. */
  #sent: CatalogVersion;

  constructor(state: State) {
    this.#state = state;
    this.#sockets = state.platform.sockets;
    this.#sent = versionOf(state.get('meta'));
    // The next change can be told briefly only if the version before it is in the history.
    if (this.#sockets.all().length > 0) feedHistory(state);
  }

  /** Readies the feed for a socket that is about to be accepted, or throws to refuse it. */
  admit(subscriber: Subscriber): void {
    this.#requireAccess(subscriber);
    if (this.#sockets.all().length >= MAX_SOCKETS && this.#inUse().length >= MAX_SOCKETS) {
      throw new Problem(
        'unavailable',
        `the Registry has its limit of ${MAX_SOCKETS} sockets, so this replica must poll`,
      );
    }
    this.sendChanges();
    this.#sockets.answerPingsWith(textOf({ pong: this.#sent }));
  }

  /** Tells every replica what has changed since it was last told, if anything has. */
  sendChanges(): void {
    const state = this.#state;
    const from = this.#sent;
    if (isSameVersion(from, state.get('meta'))) return;
    this.#sent = versionOf(state.get('meta'));
    const sockets = this.#inUse();
    if (sockets.length === 0) return;

    this.#sockets.answerPingsWith(textOf({ pong: this.#sent }));
    const text = textOf({ update: feedUpdate(state, from) });
    for (const socket of sockets) {
      socket.send(text);
      const subscriber = socket.subscriber();
      if (subscriber.behindSince === undefined) socket.remember({ ...subscriber, behindSince: state.clock.now() });
    }
  }

  /** Asks the replica that was last heard from to make a request by way of an isolate. */
  askForPoll(): void {
    const [latest] = this.#inUse().sort((a, b) => heardAt(b) - heardAt(a));
    latest?.send(textOf({ pollOverHttp: true }));
  }

  /** Answers one call. Such a call says nothing of whether exporters can get through, so liveness is not told of it. */
  answer(socket: FeedSocket, text: string): void {
    try {
      if (text.length > MAX_BODY_BYTES) throw new Problem('too-large', 'the message is too long');
      const { id, operation, input } = validRequest(socketCall, parseRequestJson(text, 'the message'));
      socket.send(textOf({ id, result: this.#perform(socket, operation, input) }));
    } catch (error) {
      // The replica then makes the same call over HTTP, where it is told the cause.
      socket.close(error instanceof Problem ? error.code : 'internal');
      if (!(error instanceof Problem)) throw error;
    }
  }

  #perform(socket: FeedSocket, operation: FeedOperation, given: unknown): unknown {
    const state = this.#state;
    const subscriber = socket.subscriber();
    const { id } = this.#requireAccess(subscriber);
    const input = validRequest<unknown>(API_ROUTES[operation].body, given);
    if (operation === 'readFeed') notePollOnSocket(state, socket, input as FeedRequest);
    return state.transaction(() => {
      if (id !== undefined) addTokenUses(state, { [id]: state.clock.now() });
      return perform(state, { operation, input, credential: subscriber.credential });
    });
  }

  #requireAccess({ credential, validUntil }: Subscriber): Grant {
    const grant = grantOfCredential(this.#state, credential);
    if (!grant || isExpired({ expiresAt: validUntil }, this.#state.clock.now())) throw unknownToken();
    requireRole(grant, 'replica');
    return grant;
  }

  /** Gives the sockets that may be sent the feed, and closes the others. */
  #inUse(): FeedSocket[] {
    const now = this.#state.clock.now();
    return this.#sockets.all().filter((socket) => {
      try {
        this.#requireAccess(socket.subscriber());
        if (now - heardAt(socket) < ABANDONED_AFTER_MS) return true;
        socket.close('abandoned');
      } catch {
        socket.close('unauthorized');
      }
      return false;
    });
  }
}
