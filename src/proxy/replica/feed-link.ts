// Carries the feed between the Worker and a replica: by HTTP requests, and by a WebSocket.

import { once } from 'node:events';
import type { Socket } from 'node:net';
import { type ClientOptions, WebSocket } from 'ws';
import { requestFor, searchOf } from '../../api/client.ts';
import { FEED_SOCKET_PATH } from '../../api/feed.ts';
import { API_ROUTES } from '../../api/operations.ts';
import { Failure } from '../../base/errors.ts';
import { USER_AGENT } from '../../base/version.ts';
import { withoutFinalSlash } from '../../config/fields.ts';
import { openTunnel, proxyFromEnvironment } from '../../node/network-proxy.ts';
import type { WorkerAccess } from '../../node/worker-client.ts';
import { isSuccess, jsonRequest, problemIn } from '../../node/worker-client.ts';
import type { FeedCall, FeedLink, Wire, WireListener } from '../../replica/following/link.ts';
import { Connection } from '../link/connection.ts';
import { KeptToken } from '../link/kept-token.ts';
import type { LinkOptions } from '../link/worker-link.ts';
import type { WorkerLink } from '../resolver.ts';

/** A slow line needs this long for a full reply. A silent one is given up much sooner. */
const DEADLINE_MS = 20_000;
/** A reply may be large, so a second request for it is started later than one for a name would be. */
const HEAD_START_MS = 1500;
const HANDSHAKE_MS = 5000;
/** The largest catalog is 10,000 records and 1,000 clusters. */
const MAX_MESSAGE_BYTES = 32 * 2 ** 20;

export class WorkerFeed implements FeedLink {
  readonly #access: WorkerAccess;
  readonly #connection: Connection;
  readonly #token: KeptToken;
  readonly #queries: WorkerLink | undefined;
  /** The cluster tells the Worker whose keys to try first on a ServiceAccount token. */
  readonly #search: string;

  constructor({ access, cluster, fallbacks }: LinkOptions, queries: WorkerLink | undefined) {
    this.#access = access;
    this.#connection = new Connection(access, fallbacks);
    this.#token = new KeptToken(() => access.token());
    this.#queries = queries;
    this.#search = searchOf({ cluster });
  }

  readonly call: FeedCall = async (name, input) => {
    const { path, ...rest } = jsonRequest(requestFor(API_ROUTES[name], input));
    const token = await this.#token.reread();
    const request = { ...rest, path: path + this.#search, token, maxReplyBytes: MAX_MESSAGE_BYTES };
    const response = await this.#connection.request(request, AbortSignal.timeout(DEADLINE_MS), HEAD_START_MS);
    if (isSuccess(response, request)) return JSON.parse(response.body.toString());
    throw (
      problemIn(response) ??
      new Failure(`${this.#access.url} answered HTTP ${response.status}, and not as kubedoh does: check --url`)
    );
  };

  async connect({ onMessage, onClose }: WireListener): Promise<Wire> {
    const { url: base, ca } = this.#access;
    const url = new URL(withoutFinalSlash(base) + FEED_SOCKET_PATH + this.#search);
    const token = await this.#token.reread();
    const socket = new WebSocket(url, {
      headers: { authorization: `Bearer ${token}`, 'user-agent': USER_AGENT },
      handshakeTimeout: HANDSHAKE_MS,
      maxPayload: MAX_MESSAGE_BYTES,
      perMessageDeflate: false,
      ...(ca && { ca }),
      ...(await this.#wayTo(url)),
    });
    // Every error is followed by a close.
    socket.on('error', () => {}).on('close', onClose);
    socket.on('message', (data) => onMessage(String(data)));
    await once(socket, 'open');
    const close = (): void => socket.terminate();
    const send = (text: string): void => {
      socket.send(text);
      // A new token may have another home, and only a new socket can show it.
      this.#token.current().then((current) => current !== token && close(), close);
    };
    return { send, close };
  }

  async answersQueries(): Promise<boolean> {
    if (!this.#queries) return false;
    return this.#queries.clientInfo().then(
      () => true,
      () => false,
    );
  }

  /** Gives the options that take a socket the way that requests go. */
  async #wayTo(url: URL): Promise<ClientOptions> {
    const lookup = await this.#connection.bestAddress();
    const proxy = proxyFromEnvironment(url);
    if (!proxy) return { lookup } as ClientOptions;
    const tunnel = (await openTunnel(proxy, url, { lookup, timeout: HANDSHAKE_MS })) as Socket;
    return (url.protocol === 'https:' ? { socket: tunnel } : { createConnection: () => tunnel }) as ClientOptions;
  }
}
