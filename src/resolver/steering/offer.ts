import type { Cluster } from '../../snapshot/catalog.ts';
import type { ObjectDrain } from '../../snapshot/drains.ts';
import { UNDECLARED_NETWORK } from '../../snapshot/manifest.ts';
import type { Port } from '../../snapshot/rows.ts';
import type { Policy, Seniority } from '../../snapshot/shared-service.ts';
import { bySeniority } from '../../snapshot/shared-service.ts';
import type { Visit } from '../context.ts';
import type { PortTarget } from '../entry.ts';

// What steering chooses among. Nothing here says what kind of object an offer came from.

/** Something in one cluster that a shared name could answer with. It is the same for every caller. */
export interface Offer {
  cluster: Cluster;
  /** What explanations call the offer. */
  title: string;
  /** Why the offer cannot take traffic, if it cannot. The health of its cluster is judged apart from this. */
  fault: string | undefined;
  /** This is set if the offer alone is drained. It then counts as the offers of a drained cluster do. */
  drain?: ObjectDrain | undefined;
  /** The most senior offer's policy is the one that applies to a name. */
  seniority: Seniority;
  policy: Policy;
  priority: number;
  weight: number;
  /** The policy `weighted` draws one cluster, unless its offers differ in this. */
  set?: string | undefined;
  /** These ports have names below the shared name, whether or not this offer is chosen. */
  ports: Port[];
  /** The time at which the offer is known to change. No answer's TTL runs past it. */
  validUntil: number | undefined;
}

/** An offer, with the way in which this caller would reach it. */
export interface Candidate<Offered extends Offer = Offer> {
  offer: Offered;
  /** Addresses, and load balancer hostnames. */
  addresses: string[];
  /** This is set if the candidate answers with pods. It then has no addresses until `withPods` has read them. */
  pods?: {
    /** The pods' SRV targets are named `<endpoint>.<parent>`. */
    parent: string;
    /** Whether pods that are published but not serving answer only if there are no others. */
    prefersServing: boolean;
  };
  /** Finishes "answers with …" or, if there are no addresses, says why not. */
  route: string;
  /** Set if a client that dials the name's port would find these addresses listening on another. It names both. */
  portMismatch?: string | undefined;
  /** If this is set, the candidate answers only for want of another as healthy, and this says why. */
  drawback?: string | undefined;
  /** Set if the addresses are private to another cluster, and nobody has declared that the caller can reach it. */
  isReachAssumed?: boolean;
  /** Gives the ports that go with the addresses, each under a name that leads to this cluster alone. */
  portTargets(): PortTarget[];
}

export function isRoutable({ addresses, pods }: Candidate): boolean {
  return addresses.length > 0 || pods !== undefined;
}

export function mostSeniorFirst<Offered extends Offer>(offers: Offered[]): Offered[] {
  return offers.toSorted((a, b) => bySeniority(a.seniority, b.seniority));
}

/** Makes a candidate that this caller cannot use, so that explanations can still give the reason. */
export function unroutable<Offered extends Offer>(offer: Offered, reason: string): Candidate<Offered> {
  return { offer, addresses: [], route: reason, portTargets: () => [] };
}

/** Says why the cluster IPs and pod addresses of an offer's cluster mean nothing to the caller, if that is so. */
export function networkGap({ home }: Visit, { cluster }: Pick<Offer, 'cluster'>): string | undefined {
  const client = home?.facts.network ?? UNDECLARED_NETWORK;
  const { network } = cluster.facts;
  return network === client
    ? undefined
    : `it is out of reach, because it is on network ${network} and the client on ${client}`;
}
