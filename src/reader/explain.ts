import type { Explanation, Step } from '../api/explanation.ts';
import type { Times } from '../api/registry.ts';
import { unique } from '../base/lists.ts';
import { nearest } from '../base/nearest.ts';
import { rcodeName } from '../dns/codes.ts';
import { encodeReply } from '../dns/encode-reply.ts';
import { parseResponse } from '../dns/parse-response.ts';
import { encodeQuery, parseQuery, type Question } from '../dns/query.ts';
import { recordText } from '../dns/record-text.ts';
import { typeName } from '../dns/type-names.ts';
import type { Caller } from '../resolver/caller.ts';
import type { CatalogView } from '../resolver/catalog-view.ts';
import type { Visit } from '../resolver/context.ts';
import { lookup } from '../resolver/lookup.ts';
import { type Cluster, FLEET, stateOf } from '../snapshot/catalog.ts';
import { NAMESPACES } from '../snapshot/families/services.ts';
import type { Reader } from './reader.ts';

const MAX_NEAR_NAMES = 5;
/** Two edits would turn a short name into any other. */
const SHORT_NAME_LENGTH = 10;
const MAX_ADDRESSES_SHOWN = 16;
/** A shared name's miss is compared with the services of this many clusters. */
const MAX_CLUSTERS_SEARCHED = 12;

export interface ExplainRequest {
  view: CatalogView;
  caller: Caller;
  homeReason: string;
  question: Question;
  times: Times;
  now: number;
}

/** Resolves a name, and lays out the notes that the resolver took on the way. */
export async function explain(reader: Reader, request: ExplainRequest): Promise<Explanation> {
  const { view, caller, question, times, now } = request;
  const query = parseQuery(encodeQuery(question));
  const { reply, context } = await reader.trace(view, caller, question);
  const response = parseResponse(encodeReply(query, query.rejection ?? reply, false));
  const { clusters, catalog } = context.view;

  const secondsSince = (time: number | null | undefined): number | null =>
    time ? Math.max(0, Math.round((now - time) / 1000)) : null;
  const revisionOf = (owner: string, source: string, revision: number, state: string | null) => ({
    source,
    revision,
    ageSeconds: secondsSince(times[owner]?.changedAt),
    lastContactSeconds: secondsSince(times[owner]?.contactAt),
    state,
  });
  const involved = unique(
    context.visits.flatMap(({ cluster, verdicts }) => [cluster?.id, ...verdicts.map((verdict) => verdict.cluster)]),
  ).flatMap((id) => clusters.get(id ?? '') ?? []);
  const usedFleet = context.visits.some(({ verdicts }) => verdicts.some(({ addresses }) => addresses.length > 0));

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
    revisions: [
      ...involved.map((cluster) => revisionOf(cluster.id, cluster.id, cluster.revision, stateOf(cluster))),
      ...(usedFleet && catalog.fleet ? [revisionOf(FLEET, 'fleet index', catalog.fleet.revision, null)] : []),
    ],
  };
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
    candidates: visit.verdicts.map((verdict) => ({
      ...verdict,
      addresses: verdict.addresses.slice(0, MAX_ADDRESSES_SHOWN),
    })),
    nearNames: [],
  };
  // Suggestions are a courtesy: the explanation stands without them.
  return { ...step, ...(await suggestions(reader, visit).catch(() => undefined)) };
}

async function suggestions(reader: Reader, visit: Visit): Promise<Partial<Step>> {
  const { missing, context, name } = visit;
  if (missing === undefined || visit.entry.kind !== 'absent') return {};
  const { catalog, config } = context.view;
  const clusters = visit.cluster ? [visit.cluster] : unique([visit.home ?? [], catalog.clusters].flat());
  const listings = await Promise.all(
    clusters.slice(0, MAX_CLUSTERS_SEARCHED).map(async (cluster): Promise<[Cluster, Map<string, string[]>]> => {
      return [cluster, await reader.snapshots.family(cluster.id, cluster, NAMESPACES)];
    }),
  );

  const [namespace = '', service] = missing.split('.').reverse();
  const known = unique(
    listings.flatMap(([, namespaces]) =>
      [...namespaces].flatMap(([space, services]) =>
        service === undefined ? [space] : services.filter(Boolean).map((each) => `${each}.${space}`),
      ),
    ),
  );
  const elsewhere = known.filter((key) => key.startsWith(`${service}.`));
  const keys = unique([...nearest(missing, known, missing.length > SHORT_NAME_LENGTH ? 2 : 1), ...elsewhere]).filter(
    (key) => key !== missing,
  );
  const start = `.${name}`.lastIndexOf(`.${missing}.`);
  const respelled = keys.slice(0, 4 * MAX_NEAR_NAMES).map((key) => key + name.slice(start + missing.length));
  const holders = listings.filter(([, namespaces]) => service && namespaces.get(namespace)?.includes(service));
  const ownNames = holders.map(([{ id }]) => `${missing}.svc.${id}.${config.fleetDomain}`);

  // Only names that answer are worth suggesting.
  const nearNames: string[] = [];
  for (const candidate of [...ownNames, ...respelled]) {
    if (nearNames.length === MAX_NEAR_NAMES) break;
    if ((await lookup(context, candidate, visit.cluster)).entry.kind !== 'absent') nearNames.push(`${candidate}.`);
  }
  if (listings.length < clusters.length || listings.some(([, namespaces]) => namespaces.has(namespace)))
    return { nearNames };
  return { nearNames, cause: `no such namespace: ${visit.cluster?.id ?? 'the fleet'} has none called ${namespace}` };
}
