import { canonicalAddress, dashed, privateReverseZoneOf } from '../../dns/address.ts';
import { pathBelow } from '../../dns/name.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { blockOf, REVERSE } from '../../snapshot/families/addresses.ts';
import { awaitedPush, chooseCluster, undecided } from '../cluster-choice.ts';
import type { NameRule, Visit } from '../context.ts';
import { absent, type Entry, NO_SUCH_SHAPE, OUTSIDE, PARENT } from '../entry.ts';

/** The addresses of services and their endpoints. A public address is ours only if the cluster has it. */
export const REVERSE_NAMES: NameRule = {
  // An address takes many labels, so the rule reads them from the name itself.
  shapes: ['<reversed address>.in-addr.arpa', '<reversed address>.ip6.arpa'],
  answer: reverseEntry,
};

const IPV4_LABELS = 4;
const IPV6_LABELS = 32;

/** Gives the address that the labels spell, 'partial' if they are only the start of one, or else nothing. */
function ipv4In(octets: string[]): string | undefined {
  if (octets.length > IPV4_LABELS || octets.some((octet) => octet.includes(':'))) return undefined;
  const padded = [...octets, '0', '0', '0', '0'].slice(0, IPV4_LABELS);
  const address = canonicalAddress(padded.join('.'));
  if (!address) return undefined;
  return octets.length === IPV4_LABELS ? address : 'partial';
}

/** Does the same as `ipv4In`, for labels of one hexadecimal digit each. */
function ipv6In(digits: string[]): string | undefined {
  if (digits.length > IPV6_LABELS || !digits.every((digit) => /^[0-9a-f]$/.test(digit))) return undefined;
  if (digits.length < IPV6_LABELS) return 'partial';
  const groups = digits.join('').match(/.{4}/g) ?? [];
  return canonicalAddress(groups.join(':'));
}

async function reverseEntry(visit: Visit): Promise<Entry> {
  const { view, forward } = visit.context;
  const labels = pathBelow(visit.name, visit.zone);
  const address = visit.zone === 'in-addr.arpa' ? ipv4In(labels) : ipv6In(labels);
  const privateZone = privateReverseZoneOf(visit.name);
  const ifPrivate = (entry: Entry): Entry => (privateZone ? entry : OUTSIDE);
  visit.zone = privateZone ?? visit.zone;
  visit.rule = 'reverse name';
  if (address === undefined) return ifPrivate(NO_SUCH_SHAPE);
  if (address === 'partial') return ifPrivate(PARENT);

  const waiting = awaitedPush(visit);
  if (waiting) return ifPrivate(waiting);
  const cluster = chooseCluster(visit, view.catalog.clusters);
  if (!cluster) return privateZone || !forward ? undecided(visit, 'reverse names') : OUTSIDE;

  const pointers = await namesAt(visit, cluster, address);
  if (pointers.length === 0) return ifPrivate(absent(`no service in ${cluster.id} has the address ${address}`));
  return { kind: 'records', ttl: cluster.facts.ttl, pointers };
}

/** Names the services whose cluster IP this is or, if there are none, the endpoints that have it, hostnames first. */
async function namesAt({ context }: Visit, cluster: Cluster, address: string): Promise<string[]> {
  const [block, lastByte] = blockOf(address);
  const [domain] = cluster.facts.domains;
  const services: string[] = [];
  const withHostname: string[] = [];
  const withoutHostname: string[] = [];
  for (const [rowByte, service, hostname] of await context.rowReader.cluster(cluster, REVERSE, block)) {
    if (rowByte !== lastByte) continue;
    if (hostname === undefined) services.push(`${service}.svc.${domain}`);
    else if (hostname) withHostname.push(`${hostname}.${service}.svc.${domain}`);
    else withoutHostname.push(`${dashed(address)}.${service}.svc.${domain}`);
  }
  return services.length > 0 ? services : [...withHostname, ...withoutHostname];
}
