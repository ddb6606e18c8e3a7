// Explains an answer. The resolver takes its notes before it looks at the type, and not all that a chosen cluster
// offers reaches the reply. So an explanation also says what the type made of the answer, and calls chosen only what is
// in it.

import type { Explanation, Step, Times, Verdict } from '../api/reports.ts';
import { unique } from '../base/lists.ts';
import { isHostname, isIPv6 } from '../dns/address.ts';
import { Rcode, rcodeName, Type } from '../dns/codes.ts';
import { encodeReply } from '../dns/encode-reply.ts';
import { type DnsResponse, parseResponse, targetOf } from '../dns/parse-response.ts';
import { encodeQuery, parseQuery, type Question } from '../dns/query.ts';
import { typeName } from '../dns/record-data.ts';
import { recordText } from '../dns/record-layouts.ts';
import { explained } from '../fleet/reasons.ts';
import { followsCnames } from '../resolver/chain.ts';
import type { Context, Remark, Visit } from '../resolver/context.ts';
import { typesAt } from '../resolver/records.ts';
import { FLEET, stateOf } from '../snapshot/catalog.ts';
import { explainMiss } from './explain-miss.ts';
import type { Admitted, Replica } from './replica.ts';

interface ExplainRequest extends Admitted {
  homeReason: string;
  question: Question;
  times: Times;
}

/** Resolves a name, and lays out the notes that the resolver took on the way. */
export async function explainAnswer(replica: Replica, request: ExplainRequest): Promise<Explanation> {
  const { caller, question, times, askedAt } = request;
  const query = parseQuery(encodeQuery(question));
  const { reply, context } = await replica.trace(request, question);
  const response = parseResponse(encodeReply(query, query.rejection ?? reply, false));

  return {
    name: `${question.name}.`,
    type: typeName(question.type),
    status: rcodeName(response.rcode),
    ...summaryOf(question, response),
    ...deadEndSummary(question, context.visits.at(-1)),
    answers: response.answers.map((record) => ({
      name: `${record.name}.`,
      ttl: record.ttl,
      type: typeName(record.type),
      data: recordText(record),
    })),
    errors: response.errors,
    home: { cluster: caller.home ?? null, reason: request.homeReason },
    steps: await Promise.all(context.visits.map((visit) => stepOf(replica, visit, question.type))),
    revisions: revisionsUsed(context, times, askedAt),
  };
}

/** A federation makes a CNAME of any name at all, so one whose service no cluster has is most likely misspelt. */
function deadEndSummary({ name }: Question, last: Visit | undefined): Partial<Explanation> {
  if (last?.unofferedTarget === undefined || last.entry.kind !== 'outside' || last.name === name) return {};
  return {
    outcome: 'no-name',
    summary: `${name} is an alias for ${last.name}, but no cluster offers ${last.unofferedTarget}.`,
  };
}

/** Lists the revision of each cluster that had a part in the answer, and the fleet index's if it gave any address. */
function revisionsUsed({ view, visits }: Context, times: Times, now: number): Explanation['revisions'] {
  const secondsSince = (time: number | null | undefined): number | null =>
    time ? Math.max(0, Math.round((now - time) / 1000)) : null;
  const agesOf = (dataset: string) => ({
    ageSeconds: secondsSince(times[dataset]?.changedAt),
    lastContactSeconds: secondsSince(times[dataset]?.contactAt),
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

async function stepOf(replica: Replica, visit: Visit, type: number): Promise<Step> {
  const { entry } = visit;
  const lack = missingType(visit, type);
  const step: Step = {
    name: `${visit.name}.`,
    rule: visit.rule,
    ...(visit.cluster && { cluster: visit.cluster.id, clusterReason: visit.clusterReason }),
    outcome: entry.kind,
    ...(entry.kind === 'alias' && { target: `${entry.target}.` }),
    ...('cause' in entry && !isAnsweredApex(visit, type) && { cause: entry.cause }),
    ...(entry.kind === 'failure' && { cause: entry.error.text }),
    ...(lack && { outcome: 'empty', cause: lack }),
    candidates: verdictsOf(visit, type),
    nearNames: [],
  };
  // Looking into a miss is a courtesy: the explanation stands without it.
  return { ...step, ...(await explainMiss(replica.snapshots, visit).catch(() => undefined)) };
}

/** A zone's apex counts as empty, but has an SOA and an NS record. */
function isAnsweredApex(visit: Visit, type: number): boolean {
  return visit.entry.kind === 'empty' && answeringType(visit, type) !== undefined;
}

/** Gives the type of the records with which a name answers a question, or nothing if it has none. */
function answeringType(visit: Visit, askedType: number): number | undefined {
  return typesAt(visit).find((each) => each === askedType || askedType === Type.ANY);
}

/** Says that a name which has records has none of the type that was asked for, if that is so. */
function missingType(visit: Visit, askedType: number): string | undefined {
  if (visit.entry.kind !== 'records' || answeringType(visit, askedType) !== undefined) return undefined;
  const others = unique([...typesAt(visit), ...(visit.overlay?.claimed?.writtenRecords.keys() ?? [])]);
  const lack = `the name has no ${typeName(askedType)} record`;
  return others.length > 0 ? `${lack}, but it does have records of type ${others.map(typeName).join(' and ')}` : lack;
}

/** Sums a response up. It speaks of the name at which any CNAMEs end. */
export function summaryOf(question: Question, response: DnsResponse): Pick<Explanation, 'outcome' | 'summary'> {
  const { rcode, answers, authority, errors } = response;
  if (rcode !== Rcode.NOERROR && rcode !== Rcode.NXDOMAIN) {
    const cause = errors[0] ? `, because ${errors[0].text}` : '';
    return { outcome: 'failed', summary: `The query failed with ${rcodeName(rcode)}${cause}.` };
  }

  const asked = question.name || 'The root';
  const lastAlias = followsCnames(question.type) ? answers.findLast(({ type }) => type === Type.CNAME) : undefined;
  const subject = lastAlias ? `${asked} is an alias for ${targetOf(lastAlias)}, which` : asked;
  if (rcode === Rcode.NXDOMAIN) return { outcome: 'no-name', summary: `${subject} does not exist.` };

  const records = answers.filter(({ type }) => type === question.type || question.type === Type.ANY);
  if (records[0]) {
    const noun = records.length === 1 ? 'record' : 'records';
    const summary = `${subject} answers with ${records.length} ${typeName(records[0].type)} ${noun}.`;
    return { outcome: 'answered', summary };
  }
  const isLeftToClient = lastAlias && !authority.some(({ type }) => type === Type.SOA);
  if (isLeftToClient) {
    return { outcome: 'answered', summary: `${subject} kubedoh does not answer, so the client must look it up.` };
  }
  return { outcome: 'no-record', summary: `${subject} exists, but has no ${typeName(question.type)} record.` };
}

const MAX_ADDRESSES_SHOWN = 16;

/** Either the part of a candidate's addresses that the answer draws from, or the reason why there is no such part. */
type Use = { addresses: string[] } | { whyUnused: string };

function verdictsOf(visit: Visit, askedType: number): Verdict[] {
  const useOf = usesAt(visit, askedType);
  const worded = (remark: Remark): string =>
    typeof remark === 'string' ? remark : explained(remark, visit.context.scope);
  return visit.verdicts.map(({ despite, ...noted }) => {
    const verdict = { ...noted, reason: worded(noted.reason) + (despite ? `, although ${worded(despite)}` : '') };
    const use = noted.taken ? useOf(noted.addresses) : { addresses: noted.addresses };
    const settled = 'whyUnused' in use ? { ...verdict, taken: false, reason: use.whyUnused } : { ...verdict, ...use };
    const { addresses } = settled;
    return { ...settled, addresses: addresses.slice(0, MAX_ADDRESSES_SHOWN), addressCount: addresses.length };
  });
}

/** Gives a function that says what the answer does with the addresses of a candidate that steering has chosen. */
function usesAt(visit: Visit, askedType: number): (offered: string[]) => Use {
  const { entry } = visit;
  if (entry.kind === 'alias') return (offered) => usedPart(visit, offered, (each) => each === entry.target);
  if (entry.kind !== 'records') return () => ({ whyUnused: 'it would be chosen, but the name has no records' });

  const type = answeringType(visit, askedType);
  const lacksType = `it would be chosen, but has no ${typeName(type ?? askedType)} record for the name`;
  if (type === undefined) return () => ({ whyUnused: lacksType });
  if (type !== Type.A && type !== Type.AAAA) return (addresses) => ({ addresses });

  const isOfAskedFamily = (address: string): boolean => isIPv6(address) === (type === Type.AAAA);
  const isUsed = (each: string): boolean =>
    isHostname(each) ? (entry.hostnames ?? []).includes(each) : isOfAskedFamily(each);
  return (offered) => usedPart(visit, offered, isUsed, lacksType);
}

function usedPart(visit: Visit, offered: string[], isUsed: (each: string) => boolean, lacksType = ''): Use {
  const addresses = offered.filter(isUsed);
  // A federation's own service is chosen by its name, and has no addresses here.
  if (addresses.length > 0 || offered.length === 0) return { addresses };
  if (!offered.some(isHostname)) return { whyUnused: lacksType };
  const obstacle = visit.context.forward
    ? 'the name has more of those than can be looked up'
    : 'with no upstream that cannot be merged into the answer';
  return { whyUnused: `it would be chosen, but its load balancer has a hostname, and ${obstacle}` };
}
