import { canonicalAddress, dashed } from '../../dns/address.ts';
import { isWithin, pathBelow } from '../../dns/name.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { blockOf, REVERSE } from '../../snapshot/families/addresses.ts';
import { awaitedHome, chooseCluster, undecided } from '../cluster-choice.ts';
import type { Visit } from '../context.ts';
import { absent, type Entry, NO_SUCH_SHAPE, notReady, OUTSIDE, PARENT } from '../entry.ts';

const span = (from: number, to: number): number[] => Array.from({ length: to - from + 1 }, (_, step) => from + step);

/** Ranges that mean nothing on the internet, and that clusters take their addresses from. */
const PRIVATE_ZONES: readonly string[] = [
  ...[0, 10, 127, ...span(240, 255)].map((first) => `${first}.in-addr.arpa`),
  ...span(16, 31).map((second) => `${second}.172.in-addr.arpa`),
  ...span(64, 127).map((second) => `${second}.100.in-addr.arpa`),
  ...['168.192', '254.169', '18.198', '19.198'].map((prefix) => `${prefix}.in-addr.arpa`),
  ...['c.f', 'd.f', '8.e.f', '9.e.f', 'a.e.f', 'b.e.f', `${'0.'.repeat(30)}0`].map((prefix) => `${prefix}.ip6.arpa`),
];

/** The address that a path below a reverse root spells, 'partial' for the start of one, or nothing. */
function addressIn(root: string, path: string[]): string | undefined {
  if (root === 'in-addr.arpa') {
    const padded = canonicalAddress([...path, '0', '0', '0', '0'].slice(0, Math.max(4, path.length)).join('.'));
    if (!padded || path.some((label) => label.includes(':'))) return undefined;
    return path.length === 4 ? padded : 'partial';
  }
  if (path.length > 32 || !path.every((label) => /^[0-9a-f]$/.test(label))) return undefined;
  return path.length === 32 ? canonicalAddress(path.join('').replace(/(.{4})(?!$)/g, '$1:')) : 'partial';
}

/** A name below `in-addr.arpa` or `ip6.arpa`. A public address is ours only if the cluster has it. */
export async function reverseEntry(visit: Visit, root: string, previous: Cluster | undefined): Promise<Entry> {
  const { view, rowReader, forward } = visit.context;
  const privateZone = PRIVATE_ZONES.find((zone) => isWithin(visit.name, zone));
  const address = addressIn(root, pathBelow(visit.name, root));
  visit.zone = privateZone ?? root;
  visit.rule = 'reverse name';
  if (address === undefined) return privateZone ? NO_SUCH_SHAPE : OUTSIDE;
  if (address === 'partial') return privateZone ? PARENT : OUTSIDE;

  const { clusters } = view.catalog;
  const waiting = clusters.length === 0 ? notReady('no cluster has pushed yet') : awaitedHome(visit);
  if (waiting) return privateZone ? waiting : OUTSIDE;
  const cluster = chooseCluster(visit, clusters, previous);
  if (!cluster) return privateZone || !forward ? undecided(visit, 'reverse names') : OUTSIDE;

  const [block, lastByte] = blockOf(address);
  const rows = (await rowReader.cluster(cluster, REVERSE, block)).filter((row) => row[0] === lastByte);
  if (rows.length === 0)
    return privateZone ? absent(`no service in ${cluster.id} has the address ${address}`) : OUTSIDE;
  const suffix = `svc.${cluster.facts.domains[0]}`;
  const services = rows.filter(([, , hostname]) => hostname === undefined);
  const pointers =
    services.length > 0
      ? services.map(([, service]) => `${service}.${suffix}`)
      : rows.map(([, service, hostname]) => `${hostname || dashed(address)}.${service}.${suffix}`);
  return { kind: 'records', ttl: cluster.facts.ttl, pointers };
}
