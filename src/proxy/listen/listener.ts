import type { Socket } from 'node:dgram';
import { type AddressInfo, isIPv6, type Server } from 'node:net';
import { Failure, messageOf } from '../../base/errors.ts';
import { unique } from '../../base/lists.ts';
import type { ServerAddress } from '../../node/plain-dns.ts';
import { addressText, ownInterfaces } from './addresses.ts';
import type { Allowed } from './allow-list.ts';
import type { Responder } from './responder.ts';
import { bindTcp, TcpListener } from './tcp.ts';
import { bindUdp, UdpListener } from './udp.ts';

const FREE_PORT_ATTEMPTS = 10;
/** This is how soon a wildcard listener follows a change of the machine's addresses. */
const FOLLOW_ADDRESSES_MS = 1000;

/** Gives the addresses that a listener's stands for. A link-local one must name its device. */
function addressesUnder(wanted: string): string[] {
  if (wanted !== '::' && wanted !== '0.0.0.0') return [wanted];
  const own = ownInterfaces().map(({ address, device }) =>
    /^fe[89ab]/.test(address) ? `${address}%${device}` : address,
  );
  return own.filter((address) => wanted === '::' || !isIPv6(address));
}

/**
 * Takes queries on one address and port, over TCP and UDP. A UDP socket on a wildcard cannot choose the address that
 * its replies come from, and clients drop those that come from another. So each address has a socket of its own.
 */
export class Listener {
  readonly address: ServerAddress;
  readonly tcp: TcpListener;
  readonly #udp = new Map<string, UdpListener>();
  readonly #listenOn: (socket: Socket) => UdpListener;
  #timer: NodeJS.Timeout | undefined;
  #isDraining = false;

  /** For port 0 the kernel chooses a free TCP port, which may turn out to be taken for UDP. */
  static async open(wanted: ServerAddress, responder: Responder, allowed: Allowed): Promise<Listener> {
    for (let attempt = 1; ; attempt++) {
      let listener: Listener | undefined;
      try {
        listener = new Listener(wanted.address, await bindTcp(wanted), responder, allowed);
        const [error] = await listener.#follow();
        if (error) throw error;
        return listener;
      } catch (error) {
        await listener?.drain();
        if (wanted.port === 0 && attempt < FREE_PORT_ATTEMPTS) continue;
        const needsPrivilege = (error as NodeJS.ErrnoException).code === 'EACCES';
        const remedy = needsPrivilege
          ? 'A port below 1024 needs root or CAP_NET_BIND_SERVICE'
          : 'Choose another address with --listen';
        throw new Failure(`cannot listen on ${addressText(wanted)}: ${messageOf(error)}. ${remedy}`);
      }
    }
  }

  private constructor(address: string, server: Server, responder: Responder, allowed: Allowed) {
    this.address = { address, port: (server.address() as AddressInfo).port };
    this.tcp = new TcpListener(server, responder, allowed);
    this.#listenOn = (socket) => new UdpListener(socket, responder, allowed);
  }

  /** Stops taking queries, and answers those that it has. */
  async drain(): Promise<void> {
    this.#isDraining = true;
    clearTimeout(this.#timer);
    await Promise.all([this.tcp, ...this.#udp.values()].map((each) => each.drain()));
  }

  /** Gives each address a socket, and gives the errors of those that could not have one. They are tried again. */
  async #follow(): Promise<Error[]> {
    const { address: wanted, port } = this.address;
    const addresses = addressesUnder(wanted);
    for (const [address, udp] of this.#udp) {
      if (!addresses.includes(address) && this.#udp.delete(address)) void udp.drain();
    }
    const errors: Error[] = [];
    for (const address of unique(addresses).filter((each) => !this.#udp.has(each))) {
      try {
        this.#udp.set(address, this.#listenOn(await bindUdp({ address, port })));
      } catch (error) {
        // An IPv6 address cannot be used for its first second or two.
        const isTooNew = address !== wanted && (error as NodeJS.ErrnoException).code === 'EADDRNOTAVAIL';
        if (!isTooNew) errors.push(error as Error);
      }
    }
    const isWildcard = !addresses.includes(wanted);
    if (isWildcard && !this.#isDraining) this.#timer = setTimeout(() => this.#follow(), FOLLOW_ADDRESSES_MS);
    return errors;
  }
}
