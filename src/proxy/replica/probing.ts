// Gives a replica's prober its ways to the world: the network, a resolver and a file.

import { Resolver } from 'node:dns/promises';
import { rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { MAX_PROBES } from '../../api/probes.ts';
import { systemClock } from '../../base/time.ts';
import type { ProxyConfig } from '../../config/proxy.ts';
import { Type } from '../../dns/codes.ts';
import { addressesIn } from '../../dns/reply.ts';
import type { AddressLookUp } from '../../prober/attempt.ts';
import { Coverage } from '../../prober/coverage.ts';
import { dial, PROBE_TIMEOUT_MS } from '../../prober/dial.ts';
import type { ProberSetting } from '../../prober/prober.ts';
import { Prober } from '../../prober/prober.ts';
import { isAnswer } from '../../resolver/real-zone.ts';
import type { Fallback } from '../routing/fallback.ts';
import { FILE_MODE, textOf } from './disk.ts';

const NO_ADDRESS = ['ENOTFOUND', 'ENODATA'];
/** A load balancer's addresses are kept for this long, so that its many probes make one look-up. */
const KEPT_MS = 4000;

/** Gives the addresses of one type, none if the name has none, and nothing if the look-up fails. */
type Ask = (hostname: string, type: number) => Promise<string[] | undefined>;

function askFallback(fallback: Fallback): Ask {
  return async (name, type) => {
    const reply = await fallback.ask({ name, type }, '', (each) => each).catch(() => undefined);
    return reply && isAnswer(reply)
      ? addressesIn([...reply.answers, ...reply.rrset].filter((record) => record.type === type))
      : undefined;
  };
}

/** This asks the machine's own name servers, and tries no search domains. */
function askSystem(): Ask {
  const resolver = new Resolver({ timeout: PROBE_TIMEOUT_MS, tries: 1 });
  return (name, type) =>
    (type === Type.A ? resolver.resolve4(name) : resolver.resolve6(name)).catch(({ code }) =>
      NO_ADDRESS.includes(code) ? [] : undefined,
    );
}

function lookUpWith(ask: Ask): AddressLookUp {
  const kept = new LRUCache<string, ReturnType<AddressLookUp>>({ max: MAX_PROBES, ttl: KEPT_MS });
  async function lookUp(hostname: string): ReturnType<AddressLookUp> {
    const families = await Promise.all([Type.A, Type.AAAA].map((type) => ask(hostname, type)));
    const addresses = families.flatMap((found) => found ?? []);
    return addresses.length === 0 && families.includes(undefined) ? undefined : addresses;
  }
  return (hostname) => {
    if (!kept.has(hostname)) kept.set(hostname, lookUp(hostname));
    return kept.get(hostname) ?? lookUp(hostname);
  };
}

interface Probing extends Pick<ProberSetting, 'log' | 'servesOutsiders'> {
  probe: ProxyConfig['probe'];
  folder: string;
  fallback: Fallback | undefined;
}

/** Gives nothing unless probes have been asked for. */
export function proberFor({ probe, folder, fallback, ...rest }: Probing): Prober | undefined {
  if (!probe) return undefined;
  const file = join(folder, 'kubedoh-probes.json');
  async function write(text: string): Promise<void> {
    await writeFile(`${file}.new`, text, { mode: FILE_MODE, flush: true });
    await rename(`${file}.new`, file);
  }
  return new Prober({
    ...rest,
    clock: systemClock,
    coverage: new Coverage(probe === true ? [] : probe),
    dial,
    lookUp: lookUpWith(fallback ? askFallback(fallback) : askSystem()),
    memory: { read: () => textOf(file), write },
  });
}
