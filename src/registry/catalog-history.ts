import type { Catalog, CatalogChanges, CatalogVersion, Cluster } from '../snapshot/catalog.ts';

/** A caller that is further behind than this many versions gets the whole catalog. */
const MAX_VERSIONS = 4096;

type Field = Exclude<keyof Catalog, 'clusters'>;

/** The Registry replaces a document when it changes, so parts are compared by identity. */
function isSame(a: unknown, b: unknown): boolean {
  if (!Array.isArray(a) || !Array.isArray(b)) return a === b;
  return a.length === b.length && a.every((item, at) => item === b[at]);
}

const idsOf = (clusters: Cluster[]): string[] => clusters.map(({ id }) => id);

/**
 * Remembers in which version each part of the catalog last changed, so that an isolate is sent only what it lacks.
 * All of this is in memory. After losing it, the Registry sends each isolate the whole catalog once.
 */
export class CatalogHistory {
  #catalog: Catalog;
  #wholeText: string | undefined;
  /** This has each version's `madeAt`, since a Registry that has gone back in time makes the same numbers again. */
  readonly #known = new Map<number, number>();
  readonly #fieldVersions = new Map<Field, number>();
  #clusterVersions = new Map<Cluster, number>();
  #idsVersion = 0;

  constructor(catalog: Catalog) {
    this.#catalog = catalog;
    this.#known.set(catalog.version, catalog.madeAt);
  }

  get current(): CatalogVersion {
    return this.#catalog;
  }

  /** Takes in a later version of the same epoch. */
  add(catalog: Catalog): void {
    const { clusters, ...fields } = catalog;
    const { version } = catalog;
    const before = this.#catalog;
    for (const field of Object.keys(fields) as Field[]) {
      if (!isSame(catalog[field], before[field])) this.#fieldVersions.set(field, version);
    }
    if (!isSame(idsOf(clusters), idsOf(before.clusters))) this.#idsVersion = version;
    const unchanged = new Set(before.clusters);
    const versionOf = (cluster: Cluster): number =>
      unchanged.has(cluster) ? (this.#clusterVersions.get(cluster) ?? 0) : version;
    this.#clusterVersions = new Map(clusters.map((cluster) => [cluster, versionOf(cluster)]));

    this.#catalog = catalog;
    this.#wholeText = undefined;
    this.#known.set(version, catalog.madeAt);
    if (this.#known.size > MAX_VERSIONS) this.#known.delete(this.#known.keys().next().value as number);
  }

  wholeText(): string {
    this.#wholeText ??= JSON.stringify(this.#catalog);
    return this.#wholeText;
  }

  /** Gives nothing if the caller's version is not one that is remembered. */
  changesSince({ epoch, version, madeAt }: CatalogVersion): string | undefined {
    const catalog = this.#catalog;
    if (epoch !== catalog.epoch || this.#known.get(version) !== madeAt) return undefined;
    const fields = [...this.#fieldVersions].filter(([, changedIn]) => changedIn > version);
    const changes: CatalogChanges = {
      fields: Object.fromEntries(fields.map(([field]) => [field, catalog[field]])),
      clusters: catalog.clusters.filter((cluster) => (this.#clusterVersions.get(cluster) ?? 0) > version),
      ...(this.#idsVersion > version && { ids: idsOf(catalog.clusters) }),
    };
    return JSON.stringify(changes);
  }
}
