import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import type { ServerAddress } from '../../node/plain-dns.ts';
import type { Allowed } from './allow-list.ts';
import type { Responder } from './responder.ts';

export const MAX_CONNECTIONS = 512;
const MAX_PIPELINED = 128;
/** Only a whole query restarts this time, so a client cannot hold a connection by sending a byte now and then. */
const IDLE_MS = 10_000;
const LENGTH_BYTES = 2;

/** One client's connection. Its queries are answered as they finish, in any order (RFC 7766). */
class Connection {
  readonly #socket: Socket;
  readonly #responder: Responder;
  readonly #idle: NodeJS.Timeout;
  #unread: Buffer = Buffer.alloc(0);
  #waiting = 0;
  #isFinishing = false;

  constructor(socket: Socket, responder: Responder) {
    this.#socket = socket;
    this.#responder = responder;
    this.#idle = setTimeout(() => socket.destroy(), IDLE_MS);
    socket.on('data', (chunk: Buffer) => {
      if (this.#isFinishing) return;
      this.#unread = Buffer.concat([this.#unread, chunk]);
      this.#advance();
    });
    socket.on('drain', () => this.#advance());
    socket.on('end', () => this.finish());
    socket.on('error', () => socket.destroy());
    socket.on('close', () => clearTimeout(this.#idle));
  }

  get isIdle(): boolean {
    return this.#waiting === 0;
  }

  /** Answers the queries that have arrived, and then closes. */
  finish(): void {
    this.#isFinishing = true;
    this.#advance();
  }

  destroy(): void {
    this.#socket.destroy();
  }

  /** A client that asks faster than it reads, or than it can be answered, is not read from. */
  get #hasRoom(): boolean {
    return this.#waiting < MAX_PIPELINED && !this.#socket.writableNeedDrain;
  }

  #advance(): void {
    while (this.#socket.writable && this.#hasRoom) {
      const message = this.#nextMessage();
      if (!message) break;
      this.#answer(message);
    }
    if (!this.#hasRoom) this.#socket.pause();
    else if (this.#isFinishing && this.isIdle) this.#socket.destroySoon();
    else this.#socket.resume();
  }

  #nextMessage(): Buffer | undefined {
    if (this.#unread.length < LENGTH_BYTES) return undefined;
    const end = LENGTH_BYTES + this.#unread.readUInt16BE(0);
    if (this.#unread.length < end) return undefined;
    const message = this.#unread.subarray(LENGTH_BYTES, end);
    this.#unread = this.#unread.subarray(end);
    return message;
  }

  #answer(message: Buffer): void {
    const response = this.#responder.respond(message, undefined, true);
    if (!response) return;
    this.#idle.refresh();
    if (!(response instanceof Promise)) {
      this.#send(response);
      return;
    }
    this.#waiting++;
    void response.then((bytes) => {
      this.#waiting--;
      if (bytes) this.#send(bytes);
      this.#advance();
    });
  }

  #send(response: Uint8Array): void {
    const framed = Buffer.allocUnsafe(LENGTH_BYTES + response.length);
    framed.writeUInt16BE(response.length);
    framed.set(response, LENGTH_BYTES);
    if (this.#socket.writable) this.#socket.write(framed);
  }
}

export class TcpListener {
  /** The oldest comes first. */
  readonly connections = new Set<Connection>();
  readonly #server: Server;

  constructor(server: Server, responder: Responder, allowed: Allowed) {
    this.#server = server;
    // Accepting fails when the process is out of descriptors, and works again once some are closed.
    server.on('error', () => {});
    server.on('connection', (socket) => {
      const isAllowed = socket.remoteAddress !== undefined && allowed.has(socket.remoteAddress);
      if (!isAllowed || !this.#makeRoom()) {
        responder.counts.refused++;
        socket.destroy();
        return;
      }
      const connection = new Connection(socket, responder);
      this.connections.add(connection);
      socket.on('close', () => this.connections.delete(connection));
    });
  }

  /** Stops taking queries, and answers those that it has. */
  async drain(): Promise<void> {
    const closed = once(this.#server.close(), 'close');
    for (const connection of this.connections) connection.finish();
    await closed;
  }

  /** At the limit the oldest idle connection goes, so that holding connections open locks nobody out. */
  #makeRoom(): boolean {
    if (this.connections.size < MAX_CONNECTIONS) return true;
    const idle = [...this.connections].find(({ isIdle }) => isIdle);
    if (!idle) return false;
    idle.destroy();
    return this.connections.delete(idle);
  }
}

export async function bindTcp({ address, port }: ServerAddress): Promise<Server> {
  const server = createServer({ allowHalfOpen: true, noDelay: true });
  await once(server.listen(port, address), 'listening');
  return server;
}
