// Runs the resolver on the Registry's own data, either as it is or as it would be after a change to one cluster.

import { LRUCache } from 'lru-cache';
import type { RehearsedAnswer } from '../../api/rehearsal.ts';
import { unique } from '../../base/lists.ts';
import { isIPv6 } from '../../dns/address.ts';
import { decidingClaims, troubleOf } from '../../fleet/health.ts';
import type { FleetFamily, Viewer } from '../../fleet/index-family.ts';
import type { NameKey } from '../../fleet/names.ts';
import type { HostOffer, JudgedClaim, ServiceOffer } from '../../fleet/offers.ts';
import type { SharedName } from '../../fleet/shared-names.ts';
import { describeName } from '../../fleet/shared-names.ts';
import { CatalogView } from '../../resolver/catalog-view.ts';
import type { Context } from '../../resolver/context.ts';
import { Caller } from '../../resolver/context.ts';
import type { Entry } from '../../resolver/entry.ts';
import { lookup } from '../../resolver/lookup.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { SERVICES, servingOnly, UNSERVING } from '../../snapshot/families/services.ts';
import { bucketIndexOf, bucketsOf, shardsIn } from '../../snapshot/manifest.ts';
import type { Family, FleetRow } from '../../snapshot/rows.ts';
import { addressOf, isEndpoints } from '../../snapshot/rows.ts';
import type { IndexReader } from '../index/directory.ts';
import type { Blobs } from '../store/blobs.ts';
import type { State } from '../store/state.ts';

const MAX_ADDRESSES_SHOWN = 16;
const MAX_BUCKETS_KEPT = 256;

/** Reads the clusters' snapshots. */
export class SnapshotReader {
  /** This rises with each bucket that is parsed, so that a caller can bound its work. */
  bucketsRead = 0;
  readonly #blobs: Blobs;
  readonly #kept = new LRUCache<string, Map<string, unknown[]>>({ max: MAX_BUCKETS_KEPT });

  constructor(blobs: Blobs) {
    this.#blobs = blobs;
  }

  rowsAt<Row>({ id, manifest }: Cluster, family: Family<Row>, key: string): readonly Row[] {
    const buckets = bucketsOf(this.#blobs.manifest(id, manifest), family.name);
    if (buckets.length === 0) return [];
    const shards = shardsIn(buckets[bucketIndexOf(buckets, key)]);
    let rowsByKey = this.#kept.get(`${id} ${shards}`);
    if (!rowsByKey) {
      rowsByKey = this.#blobs.entries(id, shards);
      this.#kept.set(`${id} ${shards}`, rowsByKey);
      this.bucketsRead++;
    }
    return (rowsByKey.get(key) ?? []) as Row[];
  }
}

/** The fleet with a given list of clusters. A cluster that is not in the list has left the index too. */
export class WhatIf {
  readonly view: CatalogView;
  readonly #viewer: Viewer;
  readonly #index: IndexReader;
  readonly #snapshots: SnapshotReader;

  constructor(state: State, index: IndexReader, snapshots: SnapshotReader, clusters: Cluster[]) {
    this.view = new CatalogView({ ...state.catalog(), clusters });
    this.#viewer = { ...index.viewer, clusters: this.view.clusters };
    this.#index = index;
    this.#snapshots = snapshots;
  }

  describe(at: NameKey): SharedName | undefined {
    return describeName(at, (family, key) => this.#indexRows(family, key), this.#viewer);
  }

  async answerFor(name: string, home: string | undefined): Promise<RehearsedAnswer> {
    const context: Context = {
      ...this.#viewer,
      view: this.view,
      caller: new Caller({ home }),
      rowReader: {
        cluster: async (cluster, family, key) => this.#snapshots.rowsAt(cluster, family, key),
        fleet: async (family, key) => this.#indexRows(family, key),
      },
      random: () => 0,
      takesEveryLot: true,
      forward: undefined,
      visits: [],
      volatile: false,
    };
    const { entry, verdicts, hasFailedOpen, outages } = await lookup(context, name);
    const chosen = verdicts.filter(({ taken }) => taken);
    return {
      clusters: unique(chosen.map(({ cluster }) => cluster)).sort(),
      addresses: unique(addressesOfEntry(entry)).sort().slice(0, MAX_ADDRESSES_SHOWN),
      isFailingOpen: hasFailedOpen || outages.length > 0,
    };
  }

  /** Counts the serving endpoints behind a name, in the clusters that are healthy for it. */
  readyEndpoints(at: NameKey): number | undefined {
    const offers = decidingClaims(this.describe(at)?.claims ?? []);
    if (!offers.some((offer) => servicesBehind(offer).length > 0)) return undefined;
    const healthy = Map.groupBy(
      offers.filter((offer) => !troubleOf(offer)),
      ({ cluster }) => cluster,
    );
    let count = 0;
    for (const [cluster, own] of healthy) {
      const addresses = unique(
        unique(own.flatMap(servicesBehind)).flatMap((key) => this.#servingAddresses(cluster, key)),
      );
      // A pod that has both kinds of address is one endpoint.
      const ipv6Count = addresses.filter(isIPv6).length;
      count += Math.max(ipv6Count, addresses.length - ipv6Count);
    }
    return count;
  }

  #servingAddresses(cluster: Cluster, service: string): string[] {
    const published = this.#snapshots.rowsAt(cluster, SERVICES, service).filter(isEndpoints);
    const serving = servingOnly(published, this.#snapshots.rowsAt(cluster, UNSERVING, service));
    return serving.flatMap(({ endpoints }) => endpoints.map(addressOf));
  }

  #indexRows<Row extends FleetRow>(family: FleetFamily<unknown, Row>, key: string): readonly Row[] {
    const stored = this.#index.rowsAt(family, key);
    const rows = stored.filter(({ cluster }) => this.view.clusters.has(cluster));
    return rows.length < stored.length ? (family.settle?.(key, rows, this.view.config) ?? rows) : stored;
  }
}

function addressesOfEntry(entry: Entry): string[] {
  if (entry.kind === 'alias') return [entry.target];
  return entry.kind === 'records' ? [...(entry.addresses ?? []), ...(entry.hostnames ?? [])] : [];
}

function servicesBehind(offer: JudgedClaim | HostOffer | ServiceOffer): string[] {
  if ('backends' in offer) return offer.backends;
  return 'key' in offer ? [offer.key] : [];
}
