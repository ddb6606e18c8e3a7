import { DurableObject } from 'cloudflare:workers';
import { PING } from '../api/feed.ts';
import { Problem } from '../api/problem.ts';
import type { RegistryCall, RegistryReply } from '../api/registry.ts';
import { systemClock } from '../base/time.ts';
import { Registry as Rules } from '../registry/registry.ts';
import type { FeedSocket, Platform, SqlValue, Subscriber } from '../registry/store/platform.ts';
import { KV_SPREAD_MS } from '../snapshot/catalog.ts';
import type { Env } from './env.ts';
import { SUBSCRIBER_HEADER } from './env.ts';
import { logError, problemResponse } from './errors.ts';

/** On a server of one's own, the Registry lets queries in after working for this long. */
const SLICE_MS = 80;

/** RFC 6455 calls this code a violation of policy. */
const CLOSED_ON_PURPOSE = 1008;

function feedSocketOf(ctx: DurableObjectState, socket: WebSocket): FeedSocket {
  const isOpen = (): boolean => socket.readyState === WebSocket.OPEN;
  return {
    subscriber: () => socket.deserializeAttachment(),
    remember: (subscriber) => socket.serializeAttachment(subscriber),
    pingedAt: () => ctx.getWebSocketAutoResponseTimestamp(socket)?.getTime() ?? 0,
    send: (text) => isOpen() && socket.send(text),
    close: (reason) => isOpen() && socket.close(CLOSED_ON_PURPOSE, reason),
  };
}

/** Bindings may change while the object lives, so `env` is read at each use. */
function platformOf(ctx: DurableObjectState, env: () => Env): Platform {
  const { storage } = ctx;
  let rowsWritten = 0;
  return {
    clock: systemClock,
    sql<Row>(query: string, ...values: SqlValue[]): Row[] {
      const cursor = storage.sql.exec(query, ...values);
      const rows = cursor.toArray() as Row[];
      rowsWritten += cursor.rowsWritten;
      return rows;
    },
    rowsWritten: () => rowsWritten,
    transaction: (work) => storage.transactionSync(work),
    kv: {
      get: (key) => env().SNAPSHOTS.get(key),
      put: (key, text) => env().SNAPSHOTS.put(key, text),
      delete: (key) => env().SNAPSHOTS.delete(key),
      async list(prefix, cursor) {
        const page = await env().SNAPSHOTS.list({ prefix, cursor: cursor ?? null });
        return { keys: page.keys.map(({ name }) => name), cursor: page.list_complete ? undefined : page.cursor };
      },
    },
    sockets: {
      all: () =>
        ctx
          .getWebSockets()
          .filter(({ readyState }) => readyState === WebSocket.OPEN)
          .map((socket) => feedSocketOf(ctx, socket)),
      answerPingsWith: (text) => ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair(PING, text)),
    },
    getAlarm: () => storage.getAlarm(),
    setAlarm: (time) => storage.setAlarm(time),
    log: logError,
    kvSettleMs: env().KUBEDOH_LOCAL ? 0 : 2 * KV_SPREAD_MS,
    sliceMs: env().KUBEDOH_LOCAL ? SLICE_MS : undefined,
    kvHasNoQuota: Boolean(env().KUBEDOH_NO_KV_QUOTA),
  };
}

function noStorage(): Problem {
  return new Problem('unavailable', "the Registry's storage cannot be used: the log of kubedoh serve says why");
}

/** The Durable Object: it gives the Registry's rules their storage and their sockets, and nothing else. */
export class Registry extends DurableObject<Env> {
  readonly #rules = new Rules(platformOf(this.ctx, () => this.env));
  #flushed: Promise<void> | undefined;
  async call(call: RegistryCall): Promise<RegistryReply> {
    return this.env.KUBEDOH_KV_ONLY ? { problem: noStorage().document } : this.#rules.call(call);
  }

  /** Takes over a replica's WebSocket. Only an isolate can send this request, and it has checked the caller. */
  override async fetch({ headers }: Request): Promise<Response> {
    const subscriber: Subscriber = JSON.parse(decodeURIComponent(headers.get(SUBSCRIBER_HEADER) ?? ''));
    const { 0: theirs, 1: ours } = new WebSocketPair();
    const accept = (): void => {
      // A socket that is accepted in this way lets the object hibernate, and then costs nothing.
      this.ctx.acceptWebSocket(ours);
      ours.serializeAttachment(subscriber);
    };
    const problem = this.env.KUBEDOH_KV_ONLY ? noStorage() : await this.#rules.subscribe(subscriber, accept);
    return problem ? problemResponse(problem) : new Response(null, { status: 101, webSocket: theirs });
  }

  override webSocketMessage(socket: WebSocket, message: string | ArrayBuffer): Promise<void> {
    return this.#rules.hear(feedSocketOf(this.ctx, socket), String(message));
  }

  override webSocketClose(socket: WebSocket): Promise<void> {
    // A connection that has broken off is otherwise left half open.
    socket.close();
    return this.#rules.noteClosedSocket();
  }

  flushToKv(): Promise<void> {
    // A flush that fails leaves KV as it was, which is still the best that there is to answer from.
    this.#flushed ??= this.#rules.flushToKv().catch((error) => logError('KV could not be brought up to date', error));
    return this.#flushed;
  }

  override async alarm(): Promise<void> {
    await this.#rules.alarm();
  }
}
