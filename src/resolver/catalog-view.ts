import type { ZoneInfo } from '../api/admin.ts';
import { unique } from '../base/lists.ts';
import { type Coordinates, locateRegion, type Region, separation } from '../config/regions.ts';
import type { ClusterIdentity, ResolverConfig } from '../config/resolver.ts';
import { HostZones } from '../fleet/host-zones.ts';
import { type Zone, zonesOf } from '../fleet/zones.ts';
import type { Catalog, Cluster } from '../snapshot/catalog.ts';
import type { Place } from '../snapshot/manifest.ts';

/** The fleet's regions as one client sees them, the closest first. Regions that are equally far share a rank. */
export type RegionRanks = readonly (readonly string[])[];

/** Knows where the fleet's regions are, as far as the config and the built-in table say. */
export class RegionMap {
  readonly #places = new Map<string, Coordinates>();

  constructor(names: Iterable<string>, configured: Region[]) {
    for (const name of names) {
      const place = locateRegion(name, configured);
      if (place) this.#places.set(name, place);
    }
  }

  has(region: string): boolean {
    return this.#places.has(region);
  }

  ranksFrom(client: Coordinates): RegionRanks {
    const bySeparation = Map.groupBy(this.#places, ([, place]) => separation(client, place));
    const closestFirst = [...bySeparation].sort(([a], [b]) => a - b);
    return closestFirst.map(([, regions]) => regions.map(([name]) => name));
  }
}

/** The catalog, indexed for the questions that the resolver asks of it. */
export class CatalogView {
  readonly catalog: Catalog;
  readonly config: ResolverConfig;
  /** Whether the Worker has upstreams. */
  readonly forwards: boolean;
  readonly hostZones: HostZones;
  readonly dnsZones: Map<string, Zone>;
  /** Those of the clusters that have joined, and those in the config. */
  readonly identities: ClusterIdentity[];
  readonly clusters = new Map<string, Cluster>();
  /** The clusters that have each domain. */
  readonly domains = new Map<string, Cluster[]>();
  readonly federationDomains: readonly string[];
  readonly regions = new Set<string>();
  /** There is a map only under `steerByLocation`. */
  readonly regionMap: RegionMap | undefined;
  /** The regions that have a zone of each name; undefined stands for an unknown region. */
  readonly zones = new Map<string, Set<string | undefined>>();

  constructor(catalog: Catalog) {
    this.catalog = catalog;
    this.config = catalog.config;
    this.forwards = catalog.hasUpstreams ?? catalog.config.upstreams.length > 0;
    this.identities = [...catalog.identities, ...catalog.config.clusterIdentities];
    this.hostZones = HostZones.of(catalog.config);
    this.dnsZones = zonesOf({ ...catalog.config, clusters: catalog.clusters.map(({ facts }) => facts) });
    this.federationDomains = unique(catalog.config.federations.map(({ domain }) => domain));
    for (const cluster of catalog.clusters) {
      this.clusters.set(cluster.id, cluster);
      for (const domain of cluster.facts.domains) {
        const holders = this.domains.get(domain) ?? [];
        holders.push(cluster);
        this.domains.set(domain, holders);
      }
      for (const { zone, region } of cluster.facts.places) {
        if (region) this.regions.add(region);
        if (!zone) continue;
        const regionsOfZone = this.zones.get(zone) ?? new Set();
        regionsOfZone.add(region);
        this.zones.set(zone, regionsOfZone);
      }
    }
    this.regionMap = this.config.steerByLocation ? new RegionMap(this.regions, this.config.regions) : undefined;
  }

  /** Whether it can change an answer where a client with this home is. A home that has not pushed yet counts as none. */
  placeMatters(home: string | undefined): boolean {
    return this.config.steerByLocation && (home === undefined || !this.clusters.has(home));
  }

  /** Most pushes change only pods, and so leave the config and the fleet index as they are. */
  hasSameIndexAs(other: CatalogView | undefined): boolean {
    return this.config === other?.config && this.catalog.fleet?.manifest === other.catalog.fleet?.manifest;
  }

  /** Whether a zone's name alone could be taken for some other place. */
  isAmbiguous({ zone = '', region }: Place): boolean {
    const isInSeveralRegions = (this.zones.get(zone)?.size ?? 0) > 1;
    const namesAnotherRegion = zone !== region && this.regions.has(zone);
    return isInSeveralRegions || namesAnotherRegion;
  }
}

/** Whether a cluster spans a zone or, where `place` has none, lies in a region. */
export function spans({ facts }: Cluster, place: Place): boolean {
  return facts.places.some(({ zone, region }) => region === place.region && (!place.zone || zone === place.zone));
}

export function zoneInfoOf({ config, catalog, forwards }: CatalogView): ZoneInfo {
  return {
    forwards: forwards,
    fleetDomain: config.fleetDomain,
    federations: config.federations.map(({ name, domain }) => ({ name, domain })),
    hostZones: config.hostZones.map(({ domain, unclaimed }) => ({ domain, unclaimed })),
    negativeTTL: config.negativeTTL,
    sharedTTL: config.sharedTTL,
    clusters: catalog.clusters.map(({ id, facts }) => ({ id, domains: facts.domains })),
  };
}
