// What a name server's clients may be told. They are anybody at all, so all that is private is left out before a
// cluster is chosen, and a name that has nothing else does not exist for them.

import { isHostname } from '../dns/address.ts';
import { isInternalName } from '../dns/hostname.ts';
import { isWithin, tidyDomain } from '../dns/name.ts';
import { isPrivateAddress } from '../dns/subnets.ts';
import { isDataType } from '../dns/zone-values.ts';
import { addressOfProbe } from '../fleet/probes.ts';
import { zonesAround } from '../fleet/zones.ts';
import type { Context, Lookup, Visit } from './context.ts';
import type { Candidate } from './steering/candidates.ts';

/** Whether the zone of `name` lets outsiders have an address, or be led to a hostname. */
export function mayShow(value: string, name: string, { view }: Pick<Context, 'view'>): boolean {
  if (view.hostZones.zoneOf(name)?.delegation?.privateAddresses) return true;
  return isHostname(value) ? !isInternalName(value) : !isPrivateAddress(value);
}

/** Whether a CNAME may lead outsiders to a hostname. Any other is resolved, and only its addresses are given. */
export function mayAliasTo(hostname: string, { view }: Context): boolean {
  if (view.hostZones.zoneOf(hostname)?.delegation) return true;
  return !isInternalName(hostname) && zonesAround(hostname, view.dnsZones).length === 0;
}

/** The zone of the name that was asked for decides, and not that of a target which it leads to. */
function mayShowAt({ context, name, asTarget }: Visit, value: string): boolean {
  return mayShow(value, asTarget?.trail[0] ?? name, context);
}

/** Takes from a candidate all that an outsider may not have. */
export function forOutsiders<Each extends Candidate>(visit: Visit, candidate: Each): Each {
  const { context, asTarget } = visit;
  if (!context.caller.outsider || candidate.gap || isDataType(candidate.offer.type)) return candidate;
  if (candidate.isInsideCluster)
    return { ...candidate, addresses: [], gap: 'cluster IPs and pods are never published' };

  const canBeGiven = (value: string): boolean =>
    asTarget !== undefined || !isHostname(value) || mayAliasTo(value, context) || context.forward !== undefined;
  const addresses = candidate.addresses.filter((value) => mayShowAt(visit, value) && canBeGiven(value));
  if (addresses.length === 0) return { ...candidate, addresses, gap: 'it has nothing that may be published' };
  const outages = candidate.outages?.filter(({ probe }) => addresses.includes(addressOfProbe(probe)));
  return { ...candidate, addresses, outages };
}

/** Whether an outsider may have a record that was written out. An MX or SRV record ends in a name. */
export function mayShowRecord(visit: Visit, type: string, value: string): boolean {
  if (!visit.context.caller.outsider || (type !== 'MX' && type !== 'SRV')) return true;
  return mayShowAt(visit, tidyDomain(value.slice(value.lastIndexOf(' ') + 1)));
}

/** Whether a name has records for this caller. */
export async function isPublished({ context }: Visit, name: string, lookup: Lookup): Promise<boolean> {
  return (await lookup(context, name)).overlay?.claimed !== undefined;
}

/** Past this many names that only may be public, one of them is taken to be. */
export const MAX_NAMES_TRIED = 32;

/** A parent of private names alone must not exist either, or it would give their label away. */
export async function hasPublicNamesBelow(visit: Visit, lookup: Lookup): Promise<boolean> {
  const { name, context } = visit;
  const { view, caller } = context;
  if (view.hostZones.delegated.some(({ domain }) => domain !== name && isWithin(domain, name))) return true;
  const names = await caller.outsider?.namesBelow?.(view, name);
  if (!names || names.length > MAX_NAMES_TRIED) return true;
  for (const below of names) if (await isPublished(visit, below, lookup)) return true;
  return false;
}
