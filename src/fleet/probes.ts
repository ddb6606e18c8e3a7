// Names probes, and works out what their failures cost an offer. A probe is named by its address and its method:
//
//   192.0.2.1 tcp:443
//   lb-1.elb.example https:443/healthz shop.example.com

import type { ProbeSpec } from '../config/probe.ts';
import { parseProbe } from '../config/probe.ts';
import { isIPv6 } from '../dns/address.ts';
import type { Outage } from '../snapshot/catalog.ts';

/** An HTTP probe of a wildcard has this label in place of the star. */
const WILDCARD_LABEL = 'kubedoh-probe';

/** Gives the outage of a probe, if it is down. */
export type OutageOf = (probe: string) => Outage | undefined;

export interface ProbeTarget extends ProbeSpec {
  /** This is an address, or the hostname of a load balancer. */
  address: string;
  /** An HTTP probe asks for this name. */
  host: string;
}

/** Says how the addresses of a name are probed. Only for HTTP does the name matter. */
export function probeMethod(stored: string | undefined, name: string): string | undefined {
  if (stored === undefined || stored.startsWith('tcp:')) return stored;
  return `${stored} ${name.replace('*', WILDCARD_LABEL)}`;
}

export function probesOf(addresses: readonly string[], method: string | undefined): string[] {
  return method === undefined ? [] : addresses.map((address) => `${address} ${method}`);
}

export function addressOfProbe(probe: string): string {
  return probe.slice(0, probe.indexOf(' '));
}

export function targetOfProbe(probe: string): ProbeTarget | undefined {
  const [address = '', stored = '', host = ''] = probe.split(' ');
  const spec = parseProbe(stored);
  return spec && { ...spec, address, host };
}

export function outagesAmong(addresses: readonly string[], method: string | undefined, outageOf: OutageOf): Outage[] {
  return probesOf(addresses, method).flatMap((probe) => outageOf(probe) ?? []);
}

const indexes = new WeakMap<readonly Outage[], Map<string, Outage>>();

/** Looks probes up in a list of outages, which must never change. */
export function outagesIn(outages: readonly Outage[]): OutageOf {
  const byProbe = indexes.get(outages) ?? new Map(outages.map((outage) => [outage.probe, outage]));
  indexes.set(outages, byProbe);
  return (probe) => byProbe.get(probe);
}

/** What some outages leave of an offer's addresses. */
export interface Loss {
  /** This is 0 if every kind of client still has an address, 1 if only IPv4 or IPv6 is left, and 2 if nothing is. */
  grade: 0 | 1 | 2;
  /** A family whose addresses all fail keeps them, since a client can do nothing with an empty answer. */
  kept: string[];
}

export function lossOf(addresses: string[], outages: readonly Outage[] = []): Loss {
  if (outages.length === 0) return { grade: 0, kept: addresses };
  const down = new Set(outages.map(({ probe }) => addressOfProbe(probe)));
  const familiesLeft = new Set(addresses.filter((address) => !down.has(address)).map(isIPv6));
  const isStranded = (address: string): boolean => !familiesLeft.has(isIPv6(address));
  const kept = addresses.filter((address) => !down.has(address) || isStranded(address));
  if (!addresses.some(isStranded)) return { grade: 0, kept };
  return { grade: familiesLeft.size > 0 ? 1 : 2, kept };
}
