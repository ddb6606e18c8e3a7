// Where the proxy listens.

import type { Socket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import type { AddressInfo, Server } from 'node:net';
import { Failure, messageOf, UsageError } from '../../base/errors.ts';
import { parseListenAddress } from '../../config/exporter.ts';
import type { ProxyConfig } from '../../config/proxy.ts';
import { bracketed, canonicalAddress } from '../../dns/address.ts';
import type { ServerAddress } from '../../node/plain-dns.ts';
import { ownInterfaces } from './allow-list.ts';
import { bindTcp } from './tcp.ts';
import { bindUdp } from './udp.ts';

const DEFAULT_PORT = 5300;
const FREE_PORT_ATTEMPTS = 10;

export const addressText = ({ address, port }: ServerAddress): string => `${bracketed(address)}:${port}`;

export const isOwn = (address: string): boolean => ownInterfaces().some((own) => own.address === address);

async function addressesOf(text: string): Promise<ServerAddress[]> {
  const { host, port = 0 } = parseListenAddress(text) ?? {};
  if (!host) return [{ address: isOwn('::1') ? '::' : '0.0.0.0', port }];
  const found = await lookup(host, { all: true }).catch(() => {
    throw new UsageError(`--listen: ${host} has no address. Give an IP address, as in 127.0.0.1:${port}`);
  });
  const addresses = new Set(found.map(({ address }) => canonicalAddress(address) ?? address));
  return [...addresses].map((address) => ({ address, port }));
}

export async function listenAddresses({ listen }: ProxyConfig): Promise<ServerAddress[]> {
  if (listen) return (await Promise.all([listen].flat().map(addressesOf))).flat();
  const loopback = isOwn('::1') ? ['127.0.0.1', '::1'] : ['127.0.0.1'];
  return loopback.map((address) => ({ address, port: DEFAULT_PORT }));
}

interface Bound extends ServerAddress {
  tcp: Server;
  udp: Socket;
}

/** Takes one port for both TCP and UDP. For port 0 the kernel chooses a free TCP port, which may be taken for UDP. */
export async function bind(wanted: ServerAddress, attempts = FREE_PORT_ATTEMPTS): Promise<Bound> {
  let tcp: Server | undefined;
  try {
    tcp = await bindTcp(wanted);
    const chosen = { address: wanted.address, port: (tcp.address() as AddressInfo).port };
    return { ...chosen, tcp, udp: await bindUdp(chosen) };
  } catch (error) {
    tcp?.close();
    if (wanted.port === 0 && attempts > 1) return bind(wanted, attempts - 1);
    const needsPrivilege = (error as NodeJS.ErrnoException).code === 'EACCES';
    const remedy = needsPrivilege
      ? 'A port below 1024 needs root or CAP_NET_BIND_SERVICE'
      : 'Choose another address with --listen';
    throw new Failure(`cannot listen on ${addressText(wanted)}: ${messageOf(error)}. ${remedy}`);
  }
}
