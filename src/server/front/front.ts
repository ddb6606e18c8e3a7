import type { IncomingMessage } from 'node:http';
import { createServer as createHttp1Server, type Server as Http1Server, type IncomingHttpHeaders } from 'node:http';
import { createServer as createHttp2Server, type Http2Server, type ServerHttp2Session } from 'node:http2';
import { createServer as createTcpServer, type Server } from 'node:net';
import type { Duplex, Readable } from 'node:stream';
import { createServer as createTlsServer, type Server as TlsServer } from 'node:tls';
import { FEED_SOCKET_PATH } from '../../api/feed.ts';
import { Problem } from '../../api/problem.ts';
import { MAX_BODY_BYTES } from '../../api/push.ts';
import { systemClock, withTimeout } from '../../base/time.ts';
import type { Certificate } from '../../node/certificate.ts';
import { Relay, responseOf, type WholeResponse } from './relay.ts';
import { headOf, Tunnels } from './tunnels.ts';
import { REQUEST_TIMEOUT_MS, Uploads } from './uploads.ts';

const MAX_CONNECTIONS = 4096;
const MAX_STREAMS = 128;
const HANDSHAKE_MS = 10_000;
/** DoH clients keep their connections, and those that find one closed make another. */
const IDLE_MS = 120_000;
/** A GET carries its whole message in the URL. */
const MAX_HEADER_BYTES = 128 * 1024;
const DRAIN_MS = 5000;
const SWEEP_MS = 100;

const ignore = (): void => {};

interface Head {
  method: string | undefined;
  path: string | undefined;
  headers: IncomingHttpHeaders;
}

/**
 * Stands between the network and workerd. It adds TLS and HTTP/2, without which dig, kdig and dnsdist cannot ask, and
 * it bounds what clients can hold open.
 */
export class Front {
  readonly #relay: Relay;
  readonly #tunnels: Tunnels;
  readonly #uploads: Uploads;
  readonly #http1: Http1Server;
  readonly #http2: Http2Server;
  readonly #sessions = new Set<ServerHttp2Session>();
  readonly #listeners: Server[] = [];

  constructor(workerUrl: string, requestTimeoutMs = REQUEST_TIMEOUT_MS) {
    this.#relay = new Relay(workerUrl);
    this.#tunnels = new Tunnels(workerUrl);
    this.#uploads = new Uploads(requestTimeoutMs);
    this.#http1 = this.#makeHttp1Server(requestTimeoutMs);
    this.#http2 = this.#makeHttp2Server();
  }

  /** Gives a server for TLS, which has yet to listen. Its `setSecureContext` replaces the certificate. */
  tlsServer(certificate: Certificate): TlsServer {
    const options = {
      ...certificate,
      ALPNProtocols: ['h2', 'http/1.1'],
      handshakeTimeout: HANDSHAKE_MS,
      noDelay: true,
    };
    const server = createTlsServer(options, (socket) => {
      (socket.alpnProtocol === 'h2' ? this.#http2 : this.#http1).emit('connection', socket);
    });
    return this.#added(server.on('tlsClientError', (_, socket) => socket.destroy()));
  }

  /** Gives a server for plain HTTP/1.1, which has yet to listen. */
  plainServer(): Server {
    return this.#added(createTcpServer({ noDelay: true }, (socket) => this.#http1.emit('connection', socket)));
  }

  /** Takes no more connections, and waits a few seconds for the requests that are under way. */
  async drain(): Promise<void> {
    const closed = this.#listeners.map((server) => new Promise((resolve) => server.close(resolve)));
    for (const session of this.#sessions) session.close();
    this.#tunnels.close();
    const sweep = setInterval(() => this.#http1.closeIdleConnections(), SWEEP_MS);
    await withTimeout(systemClock, DRAIN_MS, Promise.all(closed)).catch(ignore);
    clearInterval(sweep);
    this.#http1.close();
    await this.#relay.close();
  }

  #added<Listener extends Server>(server: Listener): Listener {
    server.maxConnections = MAX_CONNECTIONS;
    this.#listeners.push(server);
    return server;
  }

  #makeHttp1Server(requestTimeout: number): Http1Server {
    const limits = { maxHeaderSize: MAX_HEADER_BYTES, requestTimeout, connectionsCheckingInterval: 1000 };
    const server = createHttp1Server({ ...limits, keepAliveTimeout: IDLE_MS }, (request, response) => {
      const { method, url: path, headers } = request.on('error', ignore);
      this.#pass({ method, path, headers }, request, ({ status, headers, body }) => {
        response.writeHead(status, headers).end(body);
      });
    });
    server.timeout = IDLE_MS;
    server.on('upgrade', (request, socket, unread) => this.#upgrade(request, socket, unread));
    // This server is handed its connections, and would otherwise never start to check them for slow requests.
    server.emit('listening');
    return server;
  }

  /** Only the feed may upgrade its connection. Any other offer, such as curl's of h2c, is read again without it. */
  #upgrade(request: IncomingMessage, socket: Duplex, unread: Buffer): void {
    const { method, url, httpVersion, headers } = request;
    if (method === 'GET' && url?.split('?')[0] === FEED_SOCKET_PATH && headers.upgrade?.toLowerCase() === 'websocket') {
      this.#tunnels.open(request, socket);
      return;
    }
    const head = headOf(`${method} ${url} HTTP/${httpVersion}`, { ...headers, upgrade: undefined });
    socket.unshift(Buffer.concat([head, unread]));
    this.#http1.emit('connection', socket);
  }

  #makeHttp2Server(): Http2Server {
    const settings = { maxConcurrentStreams: MAX_STREAMS, maxHeaderListSize: MAX_HEADER_BYTES };
    const server = createHttp2Server({ settings });
    server.on('session', (session) => {
      this.#sessions.add(session);
      session.on('close', () => this.#sessions.delete(session)).setTimeout(IDLE_MS, () => session.destroy());
    });
    server.on('stream', (stream, headers) => {
      stream.on('error', ignore);
      const head = { method: headers[':method'], path: headers[':path'], headers };
      this.#pass(head, stream.endAfterHeaders ? undefined : stream, ({ status, headers, body }) => {
        if (stream.destroyed || stream.closed) return;
        stream.respond({ ...headers, ':status': status });
        // A reply such as 204 has no body, and Node has then ended the stream already.
        if (!stream.writableEnded) stream.end(body);
      });
    });
    return server;
  }

  #pass(head: Head, bodyStream: Readable | undefined, respond: (response: WholeResponse) => void): void {
    const { method = '', path = '', headers } = head;
    const send = (body: Buffer | null | undefined): void => {
      if (body !== undefined) this.#relay.send({ method, path, headers, body }, respond);
      else respond(responseOf(new Problem('too-large', `the body is over the limit of ${MAX_BODY_BYTES} bytes`)));
    };
    if (bodyStream) this.#uploads.read(bodyStream, send);
    else send(null);
  }
}
