import { Problem } from '../../api/problem.ts';
import { shortList, unique } from '../../base/lists.ts';
import { nearest } from '../../base/matching.ts';
import { HOSTNAME_INDEX, LABEL_INDEX, SERVICE_INDEX } from '../../fleet/index-families.ts';
import { meaningsOf } from '../../fleet/names.ts';
import type { JudgedClaim } from '../../fleet/offers.ts';
import type { SharedName } from '../../fleet/shared-names.ts';
import type { Cluster, DrainedName } from '../../snapshot/catalog.ts';
import { HOSTNAMES, type HostRow } from '../../snapshot/families/hostnames.ts';
import { bucketsOf, shardsIn } from '../../snapshot/manifest.ts';
import type { NameDirectory } from '../index/directory.ts';
import type { State } from '../store/state.ts';

// Works out which service or hostname an operator means, and says what is near if there is none.

const MAX_TYPO_EDITS = 2;
const MAX_NAMES_SUGGESTED = 5;
/** Pushes wait while near names are sought, so no more than about 8 MB of each family is read. */
const MAX_BUCKETS_SEARCHED = 256;

/** Gives what a text could mean, whether or not it exists. */
export function targetsOf({ config }: NameDirectory, text: string): DrainedName[] {
  return meaningsOf(text, config)
    .filter(({ shape }) => shape !== 'label')
    .map(({ shape, key }) => ({ kind: shape === 'hostname' ? 'hostname' : 'service', name: key }));
}

/** A hostname is one shared name. A service may have both a clusterset name and an `lb` name. */
export function sharedNamesOf(directory: NameDirectory, { kind, name }: DrainedName): SharedName[] {
  const shapes = kind === 'hostname' ? (['hostname'] as const) : (['export', 'balancer'] as const);
  return shapes.flatMap((shape) => directory.describe({ shape, key: name }) ?? []);
}

/** Gives the claims that count, in every cluster. */
export function offersOf(directory: NameDirectory, target: DrainedName): JudgedClaim[] {
  return sharedNamesOf(directory, target)
    .flatMap(({ claims }) => claims)
    .filter(({ ignored }) => !ignored);
}

/** Lists the hostnames whose health in a cluster depends on a service, and which its drain therefore covers. */
export function hostnamesDrainedWith(
  { blobs }: State,
  directory: NameDirectory,
  { kind, name: service }: DrainedName,
  { id, manifest }: Cluster,
): string[] {
  if (kind !== 'service') return [];
  const shards = bucketsOf(blobs.manifest(id, manifest), HOSTNAMES.name).flatMap(shardsIn);
  const mayMatter = (rows: HostRow[]): boolean =>
    rows.some(({ backends }) => backends?.some((backend) => backend.service === service));
  const names = shards.flatMap((hash) =>
    [...blobs.entries<HostRow>(id, [hash])].flatMap(([name, rows]) => (mayMatter(rows) ? [name] : [])),
  );
  const dependsOnIt = (name: string): boolean =>
    directory.backendsOf(name).some((each) => each.cluster === id && each.service === service);
  return directory
    .judgeHostnames(`behind ${service}`, unique(names), (name) => (dependsOnIt(name) ? [name] : []))
    .sort();
}

/** Finds what a text means, and throws unless the cluster offers it, or has a hostname whose backend it is. */
export function offeredTarget(state: State, directory: NameDirectory, text: string, cluster: Cluster): DrainedName {
  const clustersOf = (target: DrainedName): string[] =>
    unique(offersOf(directory, target).map((each) => each.cluster.id));
  const targets = targetsOf(directory, text);
  const offered =
    targets.find((target) => clustersOf(target).includes(cluster.id)) ??
    targets.find((target) => hostnamesDrainedWith(state, directory, target, cluster).length > 0);
  if (offered) return offered;

  const others = unique(targets.flatMap(clustersOf));
  if (others.length > 0) {
    throw new Problem('not-found', `${cluster.id} does not offer ${text}: it is offered by ${listed(others)}`);
  }
  throw new Problem('not-found', `no cluster offers a shared service or hostname ${text}${hintFor(directory, text)}`);
}

function listed(names: string[]): string {
  return shortList(names, MAX_NAMES_SUGGESTED);
}

function hintFor(directory: NameDirectory, text: string): string {
  const labelClaims = meaningsOf(text, directory.config)
    .filter(({ shape }) => shape === 'label')
    .flatMap(({ key }) => directory.index.rowsAt(LABEL_INDEX, key));
  const services = unique(labelClaims.map(({ service }) => service));
  if (services.length > 0) return `: that is a label, so name its service, ${listed(services)}`;

  const hostname = directory.describe({ shape: 'hostname', key: text });
  if (hostname) return ': no claim to it counts, and kubedoh names show says why';

  const near = nearNames(directory, text);
  if (near.length > 0) return `; did you mean ${listed(near)}?`;

  const wildcard = directory.wildcardsOver(text).find(({ deciding }) => deciding.length > 0)?.name;
  return wildcard ? `, but it lies below the wildcard ${wildcard}: name that` : ': see kubedoh names list';
}

function nearNames(directory: NameDirectory, text: string): string[] {
  const { index } = directory;
  const known = [SERVICE_INDEX, HOSTNAME_INDEX].flatMap((family) =>
    index
      .buckets(family)
      .slice(0, MAX_BUCKETS_SEARCHED)
      .flatMap((bucket) => [...index.rowsIn(bucket).keys()]),
  );
  const spellings = unique(targetsOf(directory, text).map(({ name }) => name));
  const misspelt = spellings.flatMap((spelling) => nearest(spelling, known, MAX_TYPO_EDITS));
  const lacksNamespace = known.filter((name) => name.startsWith(`${text}.`));
  return unique([...misspelt, ...lacksNamespace]).filter((name) => !spellings.includes(name));
}
