import { createSocket, type RemoteInfo, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { isIPv6 } from '../../dns/address.ts';
import type { ServerAddress } from '../../node/plain-dns.ts';
import type { Allowed } from './allow-list.ts';
import type { Outgoing, Responder } from './responder.ts';

/** This holds a burst of queries while the garbage collector runs. The kernel may grant less. */
const RECEIVE_BUFFER_BYTES = 2 ** 20;

export class UdpListener {
  readonly #socket: Socket;
  readonly #waiting = new Set<Promise<void>>();

  constructor(socket: Socket, responder: Responder, allowed: Allowed) {
    this.#socket = socket;
    // A reply that cannot be sent is lost as any datagram may be, and the client asks again.
    socket.on('error', () => {});
    socket.on('message', (message, client) => {
      if (client.port === 0) return;
      const response = responder.respond(message, client.address, allowed.has(client.address));
      if (response instanceof Promise) this.#sendLater(response, client);
      else if (response) socket.send(response, client.port, client.address);
    });
  }

  /** Stops taking queries, and answers those that it has. */
  async drain(): Promise<void> {
    this.#socket.removeAllListeners('message');
    await Promise.all(this.#waiting);
    await once(this.#socket.close(), 'close');
  }

  #sendLater(response: Promise<Outgoing>, { port, address }: RemoteInfo): void {
    const sent: Promise<void> = response.then((bytes) => {
      if (bytes) this.#socket.send(bytes, port, address);
      this.#waiting.delete(sent);
    });
    this.#waiting.add(sent);
  }
}

export async function bindUdp({ address, port }: ServerAddress): Promise<Socket> {
  const family = isIPv6(address) ? 6 : 4;
  const socket = createSocket({
    type: `udp${family}`,
    recvBufferSize: RECEIVE_BUFFER_BYTES,
    // Every destination is an address already, and Node's own look-up would put off each reply by a tick.
    lookup: (host, _options, found) => found(null, host, family),
  });
  const listening = once(socket, 'listening');
  socket.bind(port, address);
  await listening.catch((error) => {
    socket.close();
    throw error;
  });
  return socket;
}
