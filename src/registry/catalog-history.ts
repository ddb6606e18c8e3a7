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
  /** Each cluster that has changed, by id, with its JSON ready to send. */
  readonly #changedClusters = new Map<string, { version: number; text: string }>();
  #idsVersion = 0;

  /** Brings a history up to the latest version, or begins one if there is none of that version's epoch. */
  static upTo(latest: CatalogVersion, history: CatalogHistory | undefined, catalog: () => Catalog): CatalogHistory {
    if (history?.current.epoch !== latest.epoch) return new CatalogHistory(catalog());
    if (history.current.version !== latest.version) history.add(catalog());
    return history;
  }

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
    const hasSameIds = isSame(idsOf(clusters), idsOf(before.clusters));
    if (!hasSameIds) {
      this.#idsVersion = version;
      const ids = new Set(idsOf(clusters));
      for (const { id } of before.clusters) if (!ids.has(id)) this.#changedClusters.delete(id);
    }
    for (const [at, cluster] of clusters.entries()) {
      const isUnchanged = hasSameIds ? cluster === before.clusters[at] : before.clusters.includes(cluster);
      if (!isUnchanged) this.#changedClusters.set(cluster.id, { version, text: JSON.stringify(cluster) });
    }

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
    const others: Omit<CatalogChanges, 'clusters'> = {
      fields: Object.fromEntries(fields.map(([field]) => [field, catalog[field]])),
      ...(this.#idsVersion > version && { ids: idsOf(catalog.clusters) }),
    };
    const clusters: string[] = [];
    for (const changed of this.#changedClusters.values()) if (changed.version > version) clusters.push(changed.text);
    return `{"clusters":[${clusters.join()}],${JSON.stringify(others).slice(1)}`;
  }
}
