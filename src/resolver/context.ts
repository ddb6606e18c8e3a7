import type { ExtendedError, Reply } from '../dns/reply.ts';
import type { FleetFamily, Viewer } from '../fleet/index-family.ts';
import type { Reason } from '../fleet/reasons.ts';
import { wordingOf } from '../fleet/reasons.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import type { Family, FleetRow } from '../snapshot/rows.ts';
import type { Caller } from './caller.ts';
import type { CatalogView } from './catalog-view.ts';
import { type Entry, OUTSIDE } from './entry.ts';
import type { Overlay } from './overlay.ts';

/** All that the resolver reads. A key that is not there has no rows; a read that fails must reject. */
export interface RowReader {
  cluster<Row>(cluster: Cluster, family: Family<Row>, key: string): Promise<readonly Row[]>;
  fleet<Row, Indexed extends FleetRow>(family: FleetFamily<Row, Indexed>, key: string): Promise<readonly Indexed[]>;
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
  /** This is set once the answer depends on time, chance or an upstream, so that it must not be reused. */
  volatile: boolean;
  /** This is set if the answer has only a random sample of a service's endpoints. */
  isSample?: boolean;
  /** This is set once a cluster has been drawn by weight from several. */
  isDrawn?: boolean;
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

/** One of the fleet's reasons, or the resolver's own words on a choice that it has made. */
export type Remark = Reason | string;

/** What became of one candidate. */
export interface Note {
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
