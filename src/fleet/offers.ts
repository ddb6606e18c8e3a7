// Turns the rows of the fleet index into offers. An offer is one cluster's bid for a shared name, and is the same for
// every client. Nothing that comes after this needs to know what kind of object an offer came from.

import type { StaticRecord } from '../config/host-fields.ts';
import { isSteered } from '../config/host-fields.ts';
import { storedProbe } from '../config/probe.ts';
import { isDataType } from '../dns/zone-values.ts';
import type { Cluster, DrainedName, Drains, NameDrain, Outage } from '../snapshot/catalog.ts';
import type { HostClaim, HostRow } from '../snapshot/families/hostnames.ts';
import {
  DEFAULT_POLICY,
  DEFAULT_PRIORITY,
  DEFAULT_WEIGHT,
  type Policy,
  type SharedService,
} from '../snapshot/families/shared.ts';
import { type SharedFleetRow, servicesIn } from '../snapshot/formats.ts';
import { namespaceOf, type Port, serviceTitle } from '../snapshot/rows.ts';
import { type ClaimVerdict, hasAddress, judgeClaims } from './app-health.ts';
import type { Fleet } from './index-family.ts';
import { nameOf } from './names.ts';
import type { Standing } from './ownership.ts';
import { lossOf, outagesAmong, probeMethod } from './probes.ts';
import type { Drain, ObjectTitle, Reason } from './reasons.ts';
import { standInFor } from './stand-in.ts';

/** What lists, events and answers all need to know of one object's claim to a shared name. */
export interface JudgedClaim extends ObjectTitle {
  cluster: Cluster;
  /** Without a type, the values are addresses and the hostnames of load balancers. */
  type?: HostRow['type'];
  values: string[];
  /** This says why the claim does not count, if it does not. */
  ignored?: Reason | undefined;
  /** This says why the object cannot take traffic. `troubleOf` adds its drain, and the state of its cluster. */
  fault?: Reason | undefined;
  /** This says how its addresses are probed, if they are. */
  probeMethod?: string | undefined;
  /** These are those of its probes that are down. */
  outages?: Outage[] | undefined;
  /** This is set if they leave some kind of client with no address. */
  probeFault?: Reason | undefined;
  /** This is set if the claim alone is drained. It then counts as those of a drained cluster do. */
  drain?: Drain | undefined;
  isDrainedByAnnotation?: boolean;
  /** This is set while the claim waits for `names allow`. */
  isWaiting?: boolean;
}

export interface Offer extends JudgedClaim {
  /** Explanations call the offer this. */
  title: string;
  /** The most senior offer's policy is the one that applies to a name. */
  seniority: Seniority;
  policy: Policy;
  priority: number;
  weight: number;
  /** The policy `weighted` draws one cluster, unless its offers differ in this. */
  set?: string | undefined;
  /** These ports have names below the shared name, whether or not this offer is chosen. */
  ports: Port[];
  /** This is the time at which the offer is known to change. No answer's TTL runs past it. */
  validUntil?: number | undefined;
}

/** Its values are the addresses and hostnames that reach the service from outside its cluster. */
export interface ServiceOffer extends Offer {
  /** This is `<service>.<namespace>`. */
  key: string;
  service: SharedService;
}

export interface HostOffer extends Offer {
  claim: HostClaim;
  /** A claim with no address holds its place in the queue, and has nothing to answer with. */
  hasAddress: boolean;
  /** These are the Services whose state decides its health. */
  backends: string[];
}

type Seniority = Pick<SharedService, 'since' | 'cluster'>;

/** Where clusters disagree, the oldest export or service wins, and then the lowest cluster id. */
export function bySeniority(a: Seniority, b: Seniority): number {
  return a.since - b.since || (a.cluster < b.cluster ? -1 : 1);
}

/** Whether a service answers with a static address that its load balancer has lost. */
function isRetained({ heldUntil }: SharedService, now: number): boolean {
  return heldUntil !== undefined && now < heldUntil;
}

/** A service's outside addresses and hostnames, which include a static address that is retained for it. */
export function outsideOf(service: SharedService, now: number): string[] {
  const balancer = isRetained(service, now) ? (service.last ?? []) : service.balancer;
  return [...service.externalIPs, ...balancer];
}

export function mostSeniorFirst<Offered extends Offer>(offers: readonly Offered[]): Offered[] {
  return offers.toSorted((a, b) => bySeniority(a.seniority, b.seniority));
}

export function findNameDrain({ drainedNames }: Drains, { kind, name }: DrainedName): NameDrain | undefined {
  return drainedNames?.find((drain) => drain.name === name && drain.kind === kind);
}

/** An object is drained by `names drain`, or by its own annotation, which its row records. */
function ownDrain(cluster: Cluster, name: DrainedName, row: { drained?: true | undefined }): Drain | undefined {
  const terms = findNameDrain(cluster, name);
  return terms ? { kind: 'nameDrained', terms } : row.drained && { kind: 'annotated' };
}

/** Says why a service with no serving endpoint cannot take traffic. */
export function whyNotServing(hasPublishedAny: boolean): Reason {
  return { kind: hasPublishedAny ? 'notServing' : 'notReady' };
}

function serviceFault({ held, ready, podPorts }: SharedService): Reason | undefined {
  if (held) return { kind: 'held' };
  return ready ? undefined : whyNotServing(podPorts !== undefined);
}

function probing(
  addresses: string[],
  method: string | undefined,
  { outageOf }: Fleet,
): Pick<JudgedClaim, 'probeMethod' | 'outages' | 'probeFault'> {
  const outages = outagesAmong(addresses, method, outageOf);
  const [outage] = outages;
  const probeFault: Reason | undefined =
    outage && lossOf(addresses, outages).grade > 0 ? { kind: 'probe', outage } : undefined;
  return { probeMethod: method, outages, probeFault };
}

/** Gives what each cluster offers under a `<service>.<namespace>`. */
export function serviceOffers(key: string, rows: readonly SharedFleetRow[], fleet: Fleet): ServiceOffer[] {
  const { clusters, now, config } = fleet;
  const name = nameOf({ shape: 'balancer', key }, config);
  const object = serviceTitle(key);
  const namespace = namespaceOf(key);
  return servicesIn(rows).flatMap((service) => {
    // A checkpoint of the index may still name a cluster that was removed.
    const cluster = clusters.get(service.cluster);
    if (!cluster) return [];
    const values = outsideOf(service, now);
    return {
      cluster,
      object,
      namespace,
      values,
      ...probing(values, probeMethod(service.probe, name), fleet),
      fault: serviceFault(service),
      drain: ownDrain(cluster, { kind: 'service', name: key }, service),
      isDrainedByAnnotation: service.drained === true,
      title: key,
      seniority: service,
      policy: service.policy,
      priority: service.priority,
      weight: service.weight,
      ports: service.ports,
      validUntil: isRetained(service, now) ? service.heldUntil : undefined,
      key,
      service,
    };
  });
}

/** Gives an offer for each winning claim to a hostname or wildcard. Those that do not count are `ignored`. */
export function hostOffers(standing: Standing, fleet: Fleet): HostOffer[] {
  return judgeClaims(standing).flatMap((verdict) => {
    const { claim, steering, fault, passedOver, app } = verdict;
    const cluster = fleet.clusters.get(claim.cluster);
    if (!cluster) return [];
    // Few replicas could reach a cluster's private addresses, and readiness already speaks for those.
    const isProbed = !passedOver && !claim.reach && !isDataType(claim.type);
    return {
      cluster,
      object: claim.object,
      namespace: claim.namespace,
      type: claim.type,
      values: claim.values,
      ...probing(claim.values, isProbed ? probeMethod(claim.probe, standing.name) : undefined, fleet),
      ignored: passedOver,
      fault,
      drain: ownDrain(cluster, { kind: 'hostname', name: standing.name }, claim) ?? appDrain(cluster, app),
      isDrainedByAnnotation: app.drainedBy !== undefined,
      title: claim.object,
      seniority: claim,
      policy: steering.policy ?? DEFAULT_POLICY,
      priority: steering.priority ?? DEFAULT_PRIORITY,
      weight: steering.weight ?? DEFAULT_WEIGHT,
      set: steering.set,
      ports: [],
      claim,
      hasAddress: hasAddress(verdict),
      backends: app.services,
    };
  });
}

/** To drain a backend that counts, or any one of the owner's objects, drains the hostname in that cluster. */
function appDrain(cluster: Cluster, { services, drainedBy }: ClaimVerdict['app']): Drain | undefined {
  for (const service of services) {
    const terms = findNameDrain(cluster, { kind: 'service', name: service });
    if (terms) return { kind: 'backendDrained', service, terms };
  }
  return drainedBy && { kind: 'annotated', on: drainedBy };
}

function policyOf(records: StaticRecord[]): Policy {
  if (records.some(({ weight }) => weight !== undefined)) return 'weighted';
  return records.some(({ priority }) => priority !== undefined) ? 'failover' : 'all';
}

/** Gives an offer for each of a name's A, AAAA and CNAME records. Unless some are steered, none are needed. */
export function recordOffers(
  { name, records }: Pick<Standing, 'name' | 'records'>,
  fleet: Fleet,
  areNeeded = records.some(isSteered),
): HostOffer[] {
  if (!areNeeded) return [];
  const leading = records.filter(({ type }) => !isDataType(type));
  const policy = policyOf(leading);
  return leading.map(({ type, values, ttl, probe, priority = DEFAULT_PRIORITY, weight = DEFAULT_WEIGHT }, at) => {
    const cluster = standInFor(at + 1);
    const object = `static ${type} record`;
    const stated = { object, namespace: '', values, type: type === 'CNAME' ? type : undefined };
    const claim: HostClaim = { ...stated, cluster: cluster.id, claim: 0, since: at, ttl };
    return {
      ...stated,
      ...probing(values, probeMethod(storedProbe(probe), name), fleet),
      cluster,
      title: object,
      seniority: claim,
      policy,
      priority,
      weight,
      ports: [],
      claim,
      hasAddress: true,
      backends: [],
    };
  });
}
