// The fleet index merges what all clusters say of shared names, so that a query finds a name's rows in one shard.

import type { ResolverConfig } from '../config/resolver.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import type { Family, FleetRow } from '../snapshot/rows.ts';
import type { Warning } from '../snapshot/warnings.ts';
import type { OutageOf } from './probes.ts';
import type { Scope } from './scope.ts';

/** What a family is told when one cluster's rows for a key have changed. */
export interface Merge<Row, Indexed> {
  key: string;
  cluster: string;
  /** What the cluster now says of the key. This is empty when the key has gone from the cluster. */
  pushed: Row[];
  /** What the fleet index held for the key until now, from every cluster. */
  indexed: Indexed[];
  now: number;
  config: ResolverConfig;
  /** Whether the exporter looks new hostnames up in the real zone. It is unknown while the index is being rebuilt. */
  looksUp?: boolean | undefined;
}

/** A warning that comes from comparing clusters. `clusters show` lists it for each of `clusters`. */
export interface Conflict extends Warning {
  clusters: string[];
  /** Set when configuring an upstream would end the conflict. */
  unlessUpstream?: boolean;
  /** Set when the conflict depends on other namespaces' objects, so that a limited token must not see it. */
  needsWholeFleet?: boolean;
  /** The time before which the conflict is not yet shown. */
  from?: number;
  /** The time after which the conflict is no longer shown. */
  until?: number;
}

/** A family whose rows the Registry merges across clusters, so that a query finds them all in one shard. */
export interface FleetFamily<Row = unknown, Indexed extends FleetRow = FleetRow> extends Family<Row> {
  /** Gives the rows of a key that a limited token may see. Without this, it sees none. */
  visibleRows?(key: string, rows: readonly Indexed[], viewer: Viewer): readonly Indexed[];
  /** Gives the rows that the index should hold for this cluster. Other clusters' rows stay as they are. */
  merge(change: Merge<Row, Indexed>): Indexed[];
  /** Brings all clusters' rows for a key in line with each other and with the config, after any change. */
  settle?(key: string, rows: Indexed[], config: ResolverConfig): Indexed[];
  /** Says that a row no longer means anything. It is then dropped when its bucket is next written. */
  hasLapsed?(row: Indexed, now: number): boolean;
  conflicts?(key: string, rows: Indexed[], now: number, config: ResolverConfig): Conflict[];
}

/** What a judgement depends on, beside the rows of the name itself. */
export interface Fleet {
  config: ResolverConfig;
  clusters: ReadonlyMap<string, Cluster>;
  outageOf: OutageOf;
  now: number;
}

/** Somebody who reads the fleet, with the namespaces that their token may see. */
export interface Viewer extends Fleet {
  scope: Scope;
}

export function scopedIndexRows<Row extends FleetRow>(
  viewer: Viewer,
  family: FleetFamily<unknown, Row>,
  key: string,
  rows: readonly Row[],
): readonly Row[] {
  return viewer.scope.isLimited ? (family.visibleRows?.(key, rows, viewer) ?? []) : rows;
}
