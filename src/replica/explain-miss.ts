// Looks into why a name was not found, which takes more reads than a query can afford.

import type { Step } from '../api/reports.ts';
import { unique } from '../base/lists.ts';
import { nearest } from '../base/matching.ts';
import { pathBelow } from '../dns/name.ts';
import { CLUSTERSET } from '../fleet/zones.ts';
import type { Context, Visit } from '../resolver/context.ts';
import { lookup } from '../resolver/lookup.ts';
import { MAX_CNAME_STEPS } from '../resolver/resolve.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import { SERVICES } from '../snapshot/families/services.ts';
import { isSummary } from '../snapshot/rows.ts';
import { servicesByNamespace } from './query-reads.ts';
import type { Snapshots } from './snapshots.ts';

/** A shared name's miss is compared with the services of this many clusters. */
const MAX_CLUSTERS_SEARCHED = 12;

type Finding = Partial<Pick<Step, 'cause' | 'nearNames'>>;

/** One cluster's namespaces, each with the names of its services. */
interface Listing {
  cluster: Cluster;
  namespaces: Map<string, readonly string[]>;
}

/** What a visit did not find, and where it was sought. With no `service`, the namespace itself was asked for. */
interface Search {
  key: string;
  namespace: string;
  service: string | undefined;
  listings: Listing[];
  /** Whether the listings cover every cluster that could have had it. */
  isWhole: boolean;
}

/** Offers near names for one that was not found, and a plainer cause where there is one. */
export async function explainMiss(snapshots: Snapshots, visit: Visit): Promise<Finding> {
  const { entry, missing, unofferedTarget } = visit;
  if (unofferedTarget !== undefined && (entry.kind === 'outside' || entry.kind === 'absent')) {
    return missingTarget(visit, await search(snapshots, visit, unofferedTarget));
  }
  if (missing === undefined || entry.kind !== 'absent') return {};

  const found = await search(snapshots, visit, missing);
  const isNamespaceMissing = found.isWhole && !found.listings.some(({ namespaces }) => namespaces.has(found.namespace));
  const asFederationName = isNamespaceMissing ? await mistakenFederationName(visit) : undefined;
  if (asFederationName) return asFederationName;

  const nearNames = await thoseThatExist(visit, [
    ...namesInEachCluster(visit, found),
    ...respellings(visit.name, found),
  ]);
  const noNamespace = `there is no such namespace as ${found.namespace} in ${visit.cluster?.id ?? 'any cluster'}`;
  const cause = isNamespaceMissing ? noNamespace : await externalNameCause(visit, found);
  return cause ? { nearNames, cause } : { nearNames };
}

async function search(snapshots: Snapshots, visit: Visit, key: string): Promise<Search> {
  const clusters = clustersToSearch(visit);
  const listings = await Promise.all(
    clusters.slice(0, MAX_CLUSTERS_SEARCHED).map(async (cluster) => ({
      cluster,
      namespaces: await servicesByNamespace(snapshots, cluster, visit.context),
    })),
  );
  const [namespace = '', service] = key.split('.').reverse();
  return { key, namespace, service, listings, isWhole: listings.length === clusters.length };
}

function clustersToSearch({ cluster, home, context }: Visit): Cluster[] {
  if (cluster) return [cluster];
  const { clusters } = context.view.catalog;
  return home ? unique([home, ...clusters]) : clusters;
}

/** A federation name is a CNAME whatever it names, so a misspelt one comes to light only at its target. */
async function missingTarget(visit: Visit, found: Search): Promise<Finding> {
  const leadsHere = ({ entry }: Visit): boolean => entry.kind === 'alias' && entry.target === visit.name;
  const asked = visit.context.visits.find((each) => leadsHere(each) && each.isFederated) ?? visit;
  const unoffered = `no cluster exports ${found.key} or gives it an outside address`;
  const cause = (await externalNameCause(visit, found)) ?? `${unoffered}, so the federation has no record for it`;
  const guesses = [...respellings(asked.name, found), ...namesInEachCluster(visit, found)];
  return { cause, nearNames: await thoseThatExist(asked, guesses) };
}

/** A federation's label stands where a namespace does, so a name that is nearly a federation name ends up as one. */
async function mistakenFederationName(visit: Visit): Promise<Finding | undefined> {
  const { name, zone, cluster, context } = visit;
  const [subtree, label = '', namespace, service, ...below] = pathBelow(name, zone);
  if (!cluster || subtree !== 'svc' || service === undefined) return undefined;

  const { federations, fleetDomain } = context.view.config;
  const federationNames = federations.map((federation) => federation.name);
  const key = `${service}.${namespace}`;
  if (!federationNames.includes(label)) {
    const meant = spelledNearly(label, federationNames);
    if (meant.length === 0) return undefined;
    const guesses = meant.map((each) => `${key}.${each}.svc.${zone}`);
    const cause = `there is no federation called ${label}, and no such namespace in ${cluster.id}`;
    return { cause, nearNames: await thoseThatExist(visit, guesses) };
  }

  const withPrefix = [...below.toReversed(), key].join('.');
  const otherZones = [`svc.${CLUSTERSET}`, `lb.${fleetDomain}`, `svc.${zone}`];
  const guesses = [...otherZones.map((each) => `${withPrefix}.${each}`), `${key}.${label}.svc.${zone}`];
  return {
    cause: `the names of the federation ${label} are CNAMEs, with no names for ports or endpoints below them`,
    nearNames: await thoseThatExist(visit, guesses),
  };
}

function clustersWithService({ namespace, service, listings }: Search): Cluster[] {
  const having = listings.filter(({ namespaces }) => service && namespaces.get(namespace)?.includes(service));
  return having.map(({ cluster }) => cluster);
}

/** The exporter leaves an ExternalName service out of the shared names, even if it is marked for export. */
async function externalNameCause({ context }: Visit, found: Search): Promise<string | undefined> {
  const clusters = clustersWithService(found);
  const rowsOfEach = await Promise.all(clusters.map((each) => context.rowReader.cluster(each, SERVICES, found.key)));
  const ids = clusters.filter((_, at) => rowsOfEach[at]?.find(isSummary)?.alias !== undefined).map(({ id }) => id);
  if (ids.length === 0) return undefined;
  const obstacle = 'which cannot be exported and has no outside address';
  return `${found.key} is an ExternalName service in ${ids.join(' and ')}, ${obstacle}`;
}

/** A service that is not shared can still be reached by its name in each cluster that has it. */
function namesInEachCluster({ context }: Visit, found: Search): string[] {
  return clustersWithService(found).map(({ id }) => `${found.key}.svc.${id}.${context.view.config.fleetDomain}`);
}

/** Rewrites a name with each key that is spelled nearly the same, and with the same service in other namespaces. */
function respellings(name: string, { key, service, listings }: Search): string[] {
  const known = service === undefined ? namespacesIn(listings) : serviceKeysIn(listings);
  const inOtherNamespaces = known.filter((each) => each.startsWith(`${service}.`));
  return respelled(name, key, [...spelledNearly(key, known), ...inOtherNamespaces]);
}

function namespacesIn(listings: Listing[]): string[] {
  return unique(listings.flatMap(({ namespaces }) => [...namespaces.keys()]));
}

function serviceKeysIn(listings: Listing[]): string[] {
  const keys = new Set<string>();
  for (const [namespace, services] of listings.flatMap(({ namespaces }) => [...namespaces])) {
    for (const service of services) {
      if (service !== '') keys.add(`${service}.${namespace}`);
    }
  }
  return [...keys];
}

const MAX_NEAR_NAMES = 5;
/** Only so many misspellings are looked up to see whether they answer. */
const MAX_RESPELLINGS_TRIED = 20;
/** Two edits would turn a short name into any other. */
const SHORT_NAME_LENGTH = 10;

/** Gives the known words that `word` may be a typo of. */
function spelledNearly(word: string, known: Iterable<string>): string[] {
  return nearest(word, known, word.length > SHORT_NAME_LENGTH ? 2 : 1);
}

/** Rewrites a name with each of `replacements` in place of `key`, and drops any labels before that. */
function respelled(name: string, key: string, replacements: string[]): string[] {
  const keyStart = `.${name}`.lastIndexOf(`.${key}.`);
  const afterKey = name.slice(keyStart + key.length);
  return unique(replacements)
    .filter((replacement) => replacement !== key)
    .slice(0, MAX_RESPELLINGS_TRIED)
    .map((replacement) => replacement + afterKey);
}

/** Only names that answer are worth suggesting. */
async function thoseThatExist({ context, cluster }: Visit, guesses: string[]): Promise<string[]> {
  const names: string[] = [];
  for (const guess of unique(guesses)) {
    if (names.length === MAX_NEAR_NAMES) break;
    if (await exists(context, guess, cluster)) names.push(`${guess}.`);
  }
  return names;
}

/** Every federation name is a CNAME, so such a name counts only if its target does. */
async function exists(context: Context, name: string, cluster: Cluster | undefined): Promise<boolean> {
  let visit = await lookup(context, name, cluster);
  for (let step = 0; step < MAX_CNAME_STEPS; step++) {
    if (visit.entry.kind !== 'alias' || !visit.isFederated) break;
    visit = await lookup(context, visit.entry.target, visit.cluster);
  }
  return visit.entry.kind !== 'absent' && visit.entry.kind !== 'outside';
}
