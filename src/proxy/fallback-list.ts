import { watchFile } from 'node:fs';
import { messageOf, UsageError } from '../base/errors.ts';
import { parseServerAddress } from '../config/fields.ts';
import { MAX_FALLBACKS, type ProxyConfig } from '../config/proxy.ts';
import { isIPv6, isLoopbackHost } from '../dns/address.ts';
import { asUsageError, readText } from '../node/files.ts';
import { nameServersIn, type ServerAddress } from '../node/plain-dns.ts';
import type { Log } from '../node/terminal.ts';
import { addressText, isOwn } from './listen/addresses.ts';

/** The file is polled, because programs replace a resolv.conf, or the target of its link, and do not write into it. */
const POLL_MS = 1000;

type FallbackConfig = Pick<ProxyConfig, 'fallback' | 'fallbackFrom'>;

function reaches(server: ServerAddress, listener: ServerAddress): boolean {
  if (server.port !== listener.port) return false;
  const takesAll = listener.address === '::' || (listener.address === '0.0.0.0' && !isIPv6(server.address));
  return server.address === listener.address || (takesAll && (isLoopbackHost(server.address) || isOwn(server.address)));
}

/** Gives the fallbacks of the flag and then of the file. None of them is the proxy itself. */
export async function fallbackAddresses(config: FallbackConfig, listeners: ServerAddress[]): Promise<ServerAddress[]> {
  const isSelf = (server: ServerAddress): boolean => listeners.some((listener) => reaches(server, listener));
  const given = config.fallback.flatMap((text) => parseServerAddress(text) ?? []);
  const self = given.find(isSelf);
  if (self)
    throw new UsageError(
      `--fallback: ${addressText(self)} is this proxy, so queries would loop. Name another resolver`,
    );
  if (!config.fallbackFrom) return given;

  const text = await readText(config.fallbackFrom).catch(asUsageError);
  const all = [...given, ...nameServersIn(text).filter((server) => !isSelf(server))];
  if (all.length === 0) {
    throw new UsageError(
      `--fallback-from: ${config.fallbackFrom} has no nameserver other than this proxy. Give one with --fallback`,
    );
  }
  return all.slice(0, MAX_FALLBACKS);
}

interface Following {
  config: FallbackConfig;
  listeners: ServerAddress[];
  log: Log;
  onChange(): void;
}

/** Keeps `fallbacks` equal to what the file says, as a laptop moves between networks. */
export function followFallbacks(fallbacks: ServerAddress[], { config, listeners, log, onChange }: Following): void {
  if (!config.fallbackFrom) return;
  const textOf = (servers: ServerAddress[]): string => servers.map(addressText).join(', ');
  watchFile(config.fallbackFrom, { interval: POLL_MS, persistent: false }, async () => {
    try {
      const latest = await fallbackAddresses(config, listeners);
      if (textOf(latest) === textOf(fallbacks)) return;
      fallbacks.splice(0, fallbacks.length, ...latest);
      log.info(`the fallbacks are now ${textOf(latest)}`);
      onChange();
    } catch (error) {
      log.warn(`keeping the fallbacks ${textOf(fallbacks)}: ${messageOf(error)}`);
    }
  });
}
