// Where the proxy listens.

import { lookup } from 'node:dns/promises';
import { networkInterfaces } from 'node:os';
import { UsageError } from '../../base/errors.ts';
import { parseListenAddress } from '../../config/exporter.ts';
import type { ProxyConfig } from '../../config/proxy.ts';
import { bracketed, canonicalAddress } from '../../dns/address.ts';
import type { ServerAddress } from '../../node/plain-dns.ts';

const DEFAULT_PORT = 5300;

export const addressText = ({ address, port }: ServerAddress): string => `${bracketed(address)}:${port}`;

export function ownInterfaces(): { address: string; cidr: string | null; device: string }[] {
  return Object.entries(networkInterfaces()).flatMap(([device, all = []]) => all.map((each) => ({ ...each, device })));
}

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

export async function listenAddresses({ listen }: Pick<ProxyConfig, 'listen'>): Promise<ServerAddress[]> {
  if (listen) return (await Promise.all([listen].flat().map(addressesOf))).flat();
  const loopback = isOwn('::1') ? ['127.0.0.1', '::1'] : ['127.0.0.1'];
  return loopback.map((address) => ({ address, port: DEFAULT_PORT }));
}
