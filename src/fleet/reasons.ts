// Why a claim does not answer. Code passes these values around, and they become sentences only where a person reads them.

import { shortList } from '../base/lists.ts';
import { isoTime } from '../base/time.ts';
import type { DrainTerms, Outage } from '../snapshot/catalog.ts';
import type { Admission, Backend } from '../snapshot/families/hostnames.ts';
import { earlierWording } from '../snapshot/formats.ts';
import { MAX_SERVICES_PER_LABEL } from '../snapshot/limits.ts';
import { namespaceNamed, objectNamed, say, serviceNamed, type Wording } from '../snapshot/warnings.ts';
import type { Scope } from './scope.ts';

export interface NameOwner {
  namespace: string;
  /** This is set while the owner has no claim, and is when the name passes on. */
  reservedUntil: number | undefined;
}

/** An object, by a title such as `Ingress shop/web`. */
export interface ObjectTitle {
  object: string;
  namespace: string;
}

/** Somebody has taken an offer out on purpose. */
export type Drain =
  | { kind: 'clusterDrained' | 'nameDrained'; terms: DrainTerms | undefined }
  | { kind: 'backendDrained'; service: string; terms: DrainTerms }
  | { kind: 'annotated'; on?: ObjectTitle; terms?: undefined };

const PLAIN_REASONS = {
  clusterDrained: 'the cluster is drained',
  nameDrained: 'the name is drained in this cluster',
  clusterStale: 'the cluster is stale',

  held: 'it has been deleted, and stays only until the deletion is confirmed',
  noService: 'the cluster has no such service',
  externalName: 'the service is an ExternalName, which has no endpoints',
  notReady: 'the service has no ready endpoints',
  notServing: "none of the service's endpoints is serving",
  noOutsideAddress: 'the service has no outside address',

  noAddress: 'it has no address yet',
  ownTarget: 'its target is the name itself',
  pending: 'its exporter has still to look the name up in the real zone',
  weightless: 'all of its weights are 0',
  unprogrammed: 'its Gateway has Programmed=False',
  unresolved: 'it has ResolvedRefs=False',

  noRoot: 'it does not count, because it serves only some paths and another claim serves the root',
  noBackend: 'it does not count, because it has no backend and another claim has one',
  onlyWayIn: 'it does not count, because it is only the way in to another claim',
  noZone: 'the name lies in no host zone',
  staticRecord: 'a static record in the config has the name',
  labelFull: `the label has its limit of ${MAX_SERVICES_PER_LABEL} services`,

  routesOnlyPods: 'it is out of reach, because its cluster routes only pod addresses to others',
  routesOnlyClusterIps: 'it is out of reach, because its cluster routes only cluster IPs to others',
  headlessUnrouted: 'the service is headless, and its cluster routes only cluster IPs',
  outrankedByHome: 'the home cluster is stale but ready, and no --network says that it reaches this one',
};

export type Reason =
  | Drain
  | { kind: Exclude<keyof typeof PLAIN_REASONS, Drain['kind']> }
  | { kind: 'wayIn'; service: string }
  | { kind: 'backend'; backend: Backend; lender: ObjectTitle | undefined }
  | { kind: 'reported'; sentence: string }
  | { kind: 'probe'; outage: Outage }
  | { kind: 'barred'; zone: string; unlisted: 'cluster' | 'namespace'; id: string }
  | { kind: 'owned'; what: 'name' | 'label'; owner: NameOwner }
  | { kind: 'waiting'; name: string; found: string[] | undefined }
  | { kind: 'otherNetwork'; network: string; clientNetwork: string };

const BACKEND_FAULTS = {
  missing: 'does not exist',
  unready: 'has no serving endpoint',
  unresolved: 'has been refused by its Gateway',
};

/** Gives a sentence without its capital and full stop. It leaves out a drain's terms, which no DNS reply may hold. */
export function wordingOf(reason: Reason): Wording {
  switch (reason.kind) {
    case 'backendDrained':
      return say`its backend ${serviceNamed(reason.service)} is drained in this cluster`;
    case 'annotated':
      return say`it is drained by the annotation kubedoh/drain${reason.on ? say` on ${objectNamed(reason.on)}` : ''}`;
    case 'wayIn':
      return say`the way in, ${serviceNamed(reason.service)}, has no serving endpoint`;
    case 'backend': {
      const { service = '', state } = reason.backend;
      const fault = say`its backend ${serviceNamed(service)} ${BACKEND_FAULTS[state as keyof typeof BACKEND_FAULTS]}`;
      return reason.lender ? say`${objectNamed(reason.lender)} serves the root, and ${fault}` : fault;
    }
    case 'reported':
      return earlierWording(reason.sentence);
    case 'probe':
      return say`its probe ${describeOutage(reason.outage)}`;
    case 'barred':
      return say`the host zone ${reason.zone} does not list ${reason.unlisted} ${reason.id}`;
    case 'owned':
      return say`the ${reason.what} ${describeOwner(reason.owner)}`;
    case 'waiting':
      return say`it ${describeWait(reason.name, reason)}`;
    case 'otherNetwork':
      return say`it is out of reach, because it is on network ${reason.network} and the client on ${reason.clientNetwork}`;
    default:
      return say`${PLAIN_REASONS[reason.kind]}`;
  }
}

/** Words a reason for an operator, with the terms of its drain as far as their token may see them. */
export function explained(reason: Reason, scope: Scope): string {
  return withTerms(scope.show(wordingOf(reason)), scope.drainTerms('terms' in reason ? reason.terms : undefined));
}

/** Adds a drain's end and its reason to a text that speaks of the drain. */
export function withTerms(text: string, { until, reason }: DrainTerms = {}): string {
  const end = until === undefined ? '' : `, until ${isoTime(until)}`;
  return `${text}${end}${reason === undefined ? '' : `: ${reason}`}`;
}

export function describeOutage({ probe, since, cause, sites }: Outage): string {
  return `${probe} has failed since ${isoTime(since)} (${cause}), as seen from ${sites.join(', ')}`;
}

/** Finishes a sentence that starts with a name. */
export function describeOwner({ namespace, reservedUntil }: NameOwner): Wording {
  if (reservedUntil === undefined) return say`belongs to ${namespaceNamed(namespace)}`;
  return say`is reserved for ${namespaceNamed(namespace)} until ${isoTime(reservedUntil)}`;
}

/** Finishes a sentence that starts with a waiting claim. */
export function describeWait(name: string, { found = [] }: Pick<Admission, 'found'>): string {
  const elsewhere = `the real zone points ${name} at ${shortList(found, 3)}`;
  return `waits, because ${elsewhere}: to serve it all the same, run kubedoh names allow ${name}`;
}
