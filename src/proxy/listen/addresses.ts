import type { Socket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import type { AddressInfo, Server } from 'node:net';
import { Failure, messageOf, UsageError } from '../../base/errors.ts';
import { parseListenAddress } from '../../config/exporter.ts';
import { MAX_FALLBACKS, type ProxyConfig, parseServerAddress } from '../../config/proxy.ts';
import { bracketed, canonicalAddress, isIPv6, isLoopbackHost } from '../../dns/address.ts';
import { asUsageError } from '../../node/config-file.ts';
import { readText } from '../../node/read-file.ts';
import type { ServerAddress } from '../source.ts';
import { ownInterfaces } from './allow-list.ts';
import { bindTcp } from './tcp.ts';
import { bindUdp } from './udp.ts';

const DEFAULT_PORT = 5300;
const FREE_PORT_ATTEMPTS = 10;

export const addressText = ({ address, port }: ServerAddress): string => `${bracketed(address)}:${port}`;

const isOwn = (address: string): boolean => ownInterfaces().some((own) => own.address === address);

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

function reaches(server: ServerAddress, listener: ServerAddress): boolean {
  if (server.port !== listener.port) return false;
  const takesAll = listener.address === '::' || (listener.address === '0.0.0.0' && !isIPv6(server.address));
  return server.address === listener.address || (takesAll && (isLoopbackHost(server.address) || isOwn(server.address)));
}

/** Gives the fallbacks of the flag and then of the file. None of them is the proxy itself. */
export async function fallbackAddresses(config: ProxyConfig, listeners: ServerAddress[]): Promise<ServerAddress[]> {
  const isSelf = (server: ServerAddress): boolean => listeners.some((listener) => reaches(server, listener));
  const given = config.fallback.flatMap((text) => parseServerAddress(text) ?? []);
  const self = given.find(isSelf);
  if (self)
    throw new UsageError(
      `--fallback: ${addressText(self)} is this proxy, so queries would loop. Name another resolver`,
    );
  if (!config.fallbackFrom) return given;

  const text = await readText(config.fallbackFrom).catch(asUsageError);
  const lines = [...text.matchAll(/^[ \t]*nameserver[ \t]+([^\s#;]+)/gm)];
  const listed = lines.flatMap(([, address = '']) => parseServerAddress(address) ?? []);
  const all = [...given, ...listed.filter((server) => !isSelf(server))];
  if (all.length === 0) {
    throw new UsageError(
      `--fallback-from: ${config.fallbackFrom} has no nameserver other than this proxy. Give one with --fallback`,
    );
  }
  return all.slice(0, MAX_FALLBACKS);
}

export interface Bound extends ServerAddress {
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
