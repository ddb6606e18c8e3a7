// What the resolver is given for one question, and what its rules note on the way.

import type { Contest } from '../api/stub.ts';
import type { HostZone } from '../config/host-fields.ts';
import type { ExtendedError, Reply } from '../dns/reply.ts';
import type { FleetFamily, Viewer } from '../fleet/index-family.ts';
import type { Fields } from '../fleet/names.ts';
import { type Reason, wordingOf } from '../fleet/reasons.ts';
import { Scope } from '../fleet/scope.ts';
import type { Cluster, Outage } from '../snapshot/catalog.ts';
import type { Family, FleetRow } from '../snapshot/rows.ts';
import type { CatalogView, RegionRanks } from './catalog-view.ts';
import type { Records } from './entry.ts';
import { type Entry, OUTSIDE } from './entry.ts';

/** A replica's own probes, which steer its own clients. */
export interface Observer {
  /** This rises whenever answers that were made before should be made again. */
  readonly generation: number;
  /** Gives the outage of a probe as this replica sees it or, where it has seen nothing, the fleet's. */
  outageOf(probe: string, ofFleet: Outage | undefined): Outage | undefined;
  /** Is told of the probes whose addresses have gone into an answer. */
  noteUse(probes: string[]): void;
}

/** Anybody at all, who asks a name server. They see only the delegated zones, and only what is public in them. */
export interface Outsider {
  /** The policy `nearest` prefers this cluster. */
  near?: string | undefined;
  /** Lists the names below a name that may be public. Without this, any name below it counts. */
  namesBelow?(view: CatalogView, name: string): Promise<string[]>;
}

/** Everything about who is asking that can change an answer. */
export interface CallerFacts {
  /** The id of the caller's home cluster. A token may name one that has not pushed yet. */
  home?: string | undefined;
  /** The namespace whose search path applies, as it would for a pod there. */
  namespace?: string | undefined;
  /** Where the caller is. It is kept as an order of regions, so that a whole part of the world shares its answers. */
  regionRanks?: RegionRanks | undefined;
  /** Whether the caller resolves outside names by itself, as a proxy with a fallback does. */
  hasOwnResolver?: boolean | undefined;
  /** The namespaces that the caller's token may see. */
  scope?: Scope | undefined;
  observer?: Observer | undefined;
  outsider?: Outsider | undefined;
}

/** Who is asking. A new fact goes into `cacheKey` too, or callers who differ in it would get each other's answers. */
export class Caller implements CallerFacts {
  readonly home: string | undefined;
  readonly namespace: string | undefined;
  readonly regionRanks: RegionRanks | undefined;
  readonly hasOwnResolver: boolean;
  readonly scope: Scope;
  readonly observer: Observer | undefined;
  readonly outsider: Outsider | undefined;
  /** Two callers with the same key get the same answers. */
  readonly cacheKey: string;

  constructor(facts: CallerFacts = {}) {
    const {
      home,
      namespace,
      regionRanks,
      hasOwnResolver = false,
      scope = Scope.WHOLE_FLEET,
      observer,
      outsider,
    } = facts;
    this.home = home;
    this.namespace = namespace;
    this.regionRanks = regionRanks;
    this.hasOwnResolver = hasOwnResolver || outsider !== undefined;
    this.scope = scope;
    this.observer = observer;
    this.outsider = outsider;
    this.cacheKey = [
      home,
      namespace,
      regionRanks?.join('<'),
      hasOwnResolver ? 'own' : '',
      scope.key,
      observer?.generation,
      outsider && `near:${outsider.near}`,
    ].join(' ');
  }
}

/** All that the resolver reads. A key that is not there has no rows; a read that fails must reject. */
export interface RowReader {
  cluster<Row>(cluster: Cluster, family: Family<Row>, key: string): Promise<readonly Row[]>;
  fleet<Row, Indexed extends FleetRow>(family: FleetFamily<Row, Indexed>, key: string): Promise<readonly Indexed[]>;
}

/** The outcome of one draw by weight. */
export interface Draw {
  lot: string;
  weight: number;
  total: number;
  /** This is the same for any two draws among the same offers, with the same weights. */
  field: number;
}

/** One question's view of the fleet. */
export interface Context extends Viewer {
  caller: Caller;
  view: CatalogView;
  rowReader: RowReader;
  random(): number;
  /** Asks the upstreams, if there are any. A failure is a SERVFAIL reply. */
  forward: ((name: string, type: number) => Promise<Reply>) | undefined;
  /** Every name that was looked up, in order. */
  visits: Visit[];
  /** This is set once the answer depends on time, an upstream or any chance but a draw, so that it must not be reused. */
  volatile: boolean;
  /** This is set if the answer has only a random sample of a service's endpoints. */
  isSample?: boolean;
  /** These are the draws by weight that the answer has come from. A lot that had no rival is not among them. */
  draws?: Draw[];
  /** A rehearsal sets this, to learn all that a draw by weight could give. */
  takesEveryLot?: boolean;
  /** This counts the look-ups of claims' targets. */
  targetsFollowed?: number;
}

/** Says that a name is being looked up as the target of a claim. */
export interface AsTarget {
  /** If this cluster offers the name, no other may answer. */
  confinedTo: Cluster | undefined;
  /** These are the hostnames that have led here. */
  trail: string[];
}

/** Finds what a name is. `previous` is the cluster whose CNAME or claim led to it. */
export type Lookup = (context: Context, name: string, previous?: Cluster, asTarget?: AsTarget) => Promise<Visit>;

/** What a name in a host zone is, beyond its entry. */
interface Overlay {
  zone: HostZone;
  /** Whether an unclaimed name has claimed names below it. */
  isParent?: boolean;
  claimed?: {
    /** This is the name itself, or the wildcard that stands for it. */
    key: string;
    /** Makes the records of each type that somebody wrote out, in the config or in a DNSEndpoint. */
    writtenRecords: Map<number, () => Records>;
    aliasesEveryType: boolean;
    /** A name that has only TXT, MX or SRV records has none, and its addresses are the real zone's. */
    hasDestination: boolean;
    /** This is set if the name is a CNAME beside other records, for want of an upstream to resolve that. */
    mustFlatten: boolean;
  };
  /** This is set while a wildcard has answered, and the real zone may still have a record that beats it. */
  contest?: Contest | undefined;
}

/** One of the fleet's reasons, or the resolver's own words on a choice that it has made. */
export type Remark = Reason | string;

/** What became of one candidate. */
interface Note {
  cluster: string;
  service: string;
  taken: boolean;
  reason: Remark;
  /** This says what is wrong with a candidate that was taken for want of a healthy one. */
  despite?: Reason | undefined;
  addresses: string[];
}

/** The look-up of one name. The rules note here what they did, and `--explain` shows those notes. */
export class Visit {
  readonly context: Context;
  readonly name: string;
  readonly home: Cluster | undefined;
  /** The cluster whose CNAME led to this name. */
  readonly previous: Cluster | undefined;
  readonly asTarget: AsTarget | undefined;
  entry: Entry = OUTSIDE;
  /** The zone that the name lies in, whose SOA goes with a negative answer. */
  zone = '';
  /** This is set if the name lies in a host zone. */
  overlay: Overlay | undefined;
  /** What `--explain` calls the rule that answered. */
  rule = 'outside name';
  /** The cluster in whose own zone the name lies. A shared name has none. */
  cluster: Cluster | undefined;
  clusterReason: string | undefined;
  /** The `<service>.<namespace>` or namespace that was not found, for suggesting near names. */
  missing: string | undefined;
  /** This is set to `<service>.<namespace>` if the name would be a federation's target, had any cluster that service. */
  unofferedTarget: string | undefined;
  /** When a name that does not exist may appear with no push. A negative answer must not be cached past this. */
  absentUntil = Infinity;
  /** This is set if unhealthy clusters were chosen, for want of a healthy one. */
  hasFailedOpen = false;
  /** These are the outages of addresses that were chosen all the same. */
  outages: Outage[] = [];
  /** This is set if the name is a federation's, or the target of one, and so is an alias whatever it names. */
  isFederated = false;
  verdicts: Note[] = [];
  readonly errors: ExtendedError[] = [];

  constructor(context: Context, name: string, previous: Cluster | undefined, asTarget?: AsTarget) {
    this.previous = previous;
    this.asTarget = asTarget;
    this.context = context;
    this.name = name;
    this.home = context.caller.home === undefined ? undefined : context.view.clusters.get(context.caller.home);
  }

  /** Words a remark for the caller. The text may go into a DNS reply, so it has none of a drain's terms. */
  worded(remark: Remark): string {
    return typeof remark === 'string' ? remark : this.context.scope.show(wordingOf(remark));
  }

  /** Gives the cluster to a rule whose shapes all end in `<cluster domain>`. */
  requireCluster(): Cluster {
    if (!this.cluster) throw new Error(`${this.name} is not in a cluster's zone`);
    return this.cluster;
  }
}

/**
 * One family of names. A rule is asked about every name that fits one of its shapes, which includes their parents.
 *
 * @example
 * const QUEUE_NAMES: NameRule<'queue'> = {
 *   shapes: ['<queue>.queue.<fleet domain>'],
 *   async answer(visit, { queue, isTooDeep }) {
 *     visit.rule = 'queue';
 *     if (queue === undefined) return PARENT;
 *     if (isTooDeep) return NO_SUCH_SHAPE;
 *     const rows = await visit.context.rowReader.fleet(QUEUES, queue);
 *     if (rows.length === 0) return absent(`there is no queue ${queue}`);
 *     return { kind: 'records', ttl: 5, addresses: rows.map(({ address }) => address) };
 *   },
 * };
 */
export interface NameRule<Field extends string = never> {
  /** `SHAPES` in `fleet/names.ts` says how these are written. */
  shapes: readonly string[];
  /** Says which namespace a name lies in. A rule needs this only if its `<namespace>` label is not always one. */
  namespaceOf?(visit: Visit, fields: Fields<Field>): string | undefined;
  /** Says what the name is, or gives nothing to leave the name to the rules that follow. */
  answer(visit: Visit, fields: Fields<Field>, lookup: Lookup): Entry | undefined | Promise<Entry | undefined>;
}
