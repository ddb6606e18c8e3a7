import type { Explanation, Step } from '../api/explanation.ts';
import type { Times } from '../api/registry.ts';
import { unique } from '../base/lists.ts';
import { nearest } from '../base/nearest.ts';
import { rcodeName } from '../dns/codes.ts';
import { encodeReply } from '../dns/encode-reply.ts';
import { parseResponse } from '../dns/parse-response.ts';
import { encodeQuery, parseQuery, type Question } from '../dns/query.ts';
import { recordText } from '../dns/record-layouts.ts';
import { typeName } from '../dns/type-names.ts';
import type { Caller } from '../resolver/caller.ts';
import type { CatalogView } from '../resolver/catalog-view.ts';
import type { Context, Visit } from '../resolver/context.ts';
import { lookup } from '../resolver/lookup.ts';
import { type Cluster, FLEET, stateOf } from '../snapshot/catalog.ts';
import { withTerms } from '../snapshot/drains.ts';
import type { Reader } from './reader.ts';
import { servicesByNamespace, viewerOf } from './scoped-reads.ts';
import type { Asking } from './stores.ts';

const MAX_NEAR_NAMES = 5;
/** Only so many misspellings are looked up to see whether they answer. */
const MAX_RESPELLINGS_TRIED = 20;
/** Two edits would turn a short name into any other. */
const SHORT_NAME_LENGTH = 10;
const MAX_ADDRESSES_SHOWN = 16;
/** A shared name's miss is compared with the services of this many clusters. */
const MAX_CLUSTERS_SEARCHED = 12;

export interface ExplainRequest extends Asking {
  view: CatalogView;
  caller: Caller;
  homeReason: string;
  question: Question;
  times: Times;
}

/** Resolves a name, and lays out the notes that the resolver took on the way. */
export async function explain(reader: Reader, request: ExplainRequest): Promise<Explanation> {
  const { view, caller, question, times, askedAt } = request;
  const query = parseQuery(encodeQuery(question));
  const { reply, context } = await reader.trace(view, caller, question, request);
  const response = parseResponse(encodeReply(query, query.rejection ?? reply, false));

  return {
    name: `${question.name}.`,
    type: typeName(question.type),
    status: rcodeName(response.rcode),
    answers: response.answers.map((record) => ({
      name: `${record.name}.`,
      ttl: record.ttl,
      type: typeName(record.type),
      data: recordText(record),
    })),
    errors: response.errors,
    home: { cluster: caller.home ?? null, reason: request.homeReason },
    steps: await Promise.all(context.visits.map((visit) => stepOf(reader, visit))),
    revisions: revisionsUsed(context, times, askedAt),
  };
}

/** Lists the revision of each cluster that had a part in the answer, and the fleet index's if it gave any address. */
function revisionsUsed({ view, visits }: Context, times: Times, now: number): Explanation['revisions'] {
  const secondsSince = (time: number | null | undefined): number | null =>
    time ? Math.max(0, Math.round((now - time) / 1000)) : null;
  const agesOf = (owner: string) => ({
    ageSeconds: secondsSince(times[owner]?.changedAt),
    lastContactSeconds: secondsSince(times[owner]?.contactAt),
  });

  const clusterIds = new Set<string>();
  for (const { cluster, verdicts } of visits) {
    if (cluster) clusterIds.add(cluster.id);
    for (const verdict of verdicts) clusterIds.add(verdict.cluster);
  }
  const revisions: Explanation['revisions'] = [];
  for (const id of clusterIds) {
    const cluster = view.clusters.get(id);
    if (cluster) revisions.push({ source: id, revision: cluster.revision, ...agesOf(id), state: stateOf(cluster) });
  }

  const { fleet } = view.catalog;
  const usedFleet = visits.some(({ verdicts }) => verdicts.some(({ addresses }) => addresses.length > 0));
  if (fleet && usedFleet) {
    revisions.push({ source: 'fleet index', revision: fleet.revision, ...agesOf(FLEET), state: null });
  }
  return revisions;
}

async function stepOf(reader: Reader, visit: Visit): Promise<Step> {
  const { entry } = visit;
  const step: Step = {
    name: `${visit.name}.`,
    rule: visit.rule,
    ...(visit.cluster && { cluster: visit.cluster.id, clusterReason: visit.clusterReason }),
    outcome: entry.kind,
    ...(entry.kind === 'alias' && { target: `${entry.target}.` }),
    ...('cause' in entry && { cause: entry.cause }),
    ...(entry.kind === 'failure' && { cause: entry.error.text }),
    candidates: visit.verdicts.map(({ drainTerms, ...verdict }) => ({
      ...verdict,
      reason: withTerms(verdict.reason, visit.context.caller.scope.drainTerms(drainTerms)),
      addresses: verdict.addresses.slice(0, MAX_ADDRESSES_SHOWN),
    })),
    nearNames: [],
  };
  // Suggestions are a courtesy: the explanation stands without them.
  return { ...step, ...(await suggestions(reader, visit).catch(() => undefined)) };
}

/** One cluster's namespaces, each with the names of its services. */
interface Listing {
  cluster: Cluster;
  namespaces: Map<string, readonly string[]>;
}

/** What a visit did not find. With no `service`, it was the namespace itself that was asked for. */
interface Missing {
  key: string;
  namespace: string;
  service: string | undefined;
}

/** Offers near names for one that does not exist, and a plainer cause if its whole namespace is missing. */
async function suggestions(reader: Reader, visit: Visit): Promise<Partial<Step>> {
  if (visit.missing === undefined || visit.entry.kind !== 'absent') return {};
  const [namespace = '', service] = visit.missing.split('.').reverse();
  const missing = { key: visit.missing, namespace, service };

  const { view, caller, now } = visit.context;
  const viewer = viewerOf(view, caller.scope, now);
  const clusters = clustersToSearch(visit);
  const listings = await Promise.all(
    clusters.slice(0, MAX_CLUSTERS_SEARCHED).map(async (cluster) => ({
      cluster,
      namespaces: await servicesByNamespace(reader.snapshots, cluster, viewer),
    })),
  );
  const guesses = [...namesInOtherClusters(visit, missing, listings), ...respellings(visit, missing, listings)];
  const nearNames = await thoseThatExist(visit, guesses);

  const searchedAll = listings.length === clusters.length;
  const hasNamespace = listings.some(({ namespaces }) => namespaces.has(namespace));
  if (hasNamespace || !searchedAll) return { nearNames };
  return { nearNames, cause: `no such namespace: ${visit.cluster?.id ?? 'the fleet'} has none called ${namespace}` };
}

function clustersToSearch({ cluster, home, context }: Visit): Cluster[] {
  if (cluster) return [cluster];
  const { clusters } = context.view.catalog;
  return home ? unique([home, ...clusters]) : clusters;
}

/** A service that is not shared can still be reached by its name in each cluster that has it. */
function namesInOtherClusters({ context }: Visit, { key, namespace, service }: Missing, listings: Listing[]): string[] {
  return listings
    .filter(({ namespaces }) => service && namespaces.get(namespace)?.includes(service))
    .map(({ cluster }) => `${key}.svc.${cluster.id}.${context.view.config.fleetDomain}`);
}

/** Rewrites the name with each key that is spelled nearly the same, and with the same service in other namespaces. */
function respellings({ name }: Visit, missing: Missing, listings: Listing[]): string[] {
  const known = missing.service === undefined ? namespacesIn(listings) : serviceKeysIn(listings);
  const maxEdits = missing.key.length > SHORT_NAME_LENGTH ? 2 : 1;
  const inOtherNamespaces = known.filter((key) => key.startsWith(`${missing.service}.`));
  const keys = unique([...nearest(missing.key, known, maxEdits), ...inOtherNamespaces]);

  const keyStart = `.${name}`.lastIndexOf(`.${missing.key}.`);
  const afterKey = name.slice(keyStart + missing.key.length);
  return keys
    .filter((key) => key !== missing.key)
    .slice(0, MAX_RESPELLINGS_TRIED)
    .map((key) => key + afterKey);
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

/** Only names that answer are worth suggesting. */
async function thoseThatExist({ context, cluster }: Visit, guesses: string[]): Promise<string[]> {
  const names: string[] = [];
  for (const guess of guesses) {
    if (names.length === MAX_NEAR_NAMES) break;
    const { entry } = await lookup(context, guess, cluster);
    if (entry.kind !== 'absent') names.push(`${guess}.`);
  }
  return names;
}
