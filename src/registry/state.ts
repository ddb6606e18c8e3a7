import type { Clock } from '../base/clock.ts';
import { type Catalog, type Cluster, FLEET, type Stored } from '../snapshot/catalog.ts';
import { KV_FORMAT } from '../snapshot/formats.ts';
import { Blobs } from './blobs.ts';
import type { Contact, Documents } from './documents.ts';
import type { Platform } from './platform.ts';

const SCHEMA = [
  'CREATE TABLE IF NOT EXISTS documents (kind TEXT, id TEXT, json TEXT NOT NULL, PRIMARY KEY (kind, id)) WITHOUT ROWID',
  'CREATE TABLE IF NOT EXISTS blobs (key TEXT PRIMARY KEY, size INTEGER, summary TEXT, kv INTEGER NOT NULL, check_at INTEGER) WITHOUT ROWID',
  'CREATE INDEX IF NOT EXISTS blobs_to_check ON blobs (check_at) WHERE check_at IS NOT NULL',
  'CREATE TABLE IF NOT EXISTS bodies (key TEXT PRIMARY KEY, text TEXT NOT NULL)',
  'CREATE TABLE IF NOT EXISTS conflicts (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID',
];

type Kind = keyof Documents;
type Single = Exclude<Kind, 'cluster' | 'contact' | 'token'>;

/** The Registry's small records: read once from SQLite, and written through to it. */
export class State {
  readonly platform: Platform;
  readonly clock: Clock;
  readonly blobs: Blobs;
  /** Rises with each write, so that callers can tell whether anything happened. */
  writes = 0;
  /** The clusters that were last seen with too much stored. */
  readonly overQuota = new Set<string>();
  #documents = new Map<Kind, Map<string, unknown>>();

  constructor(platform: Platform) {
    this.platform = platform;
    this.clock = platform.clock;
    this.blobs = new Blobs(platform);
    for (const statement of SCHEMA) platform.sql(statement);
    this.#load();
  }

  transaction<Result>(work: () => Result): Result {
    const writesBefore = this.writes;
    try {
      return this.platform.transaction(work);
    } catch (error) {
      if (this.writes !== writesBefore) this.#load();
      throw error;
    }
  }

  find<K extends Kind>(kind: K, id = ''): Readonly<Documents[K]> | undefined {
    return this.#documents.get(kind)?.get(id) as Documents[K] | undefined;
  }

  /** One of the documents that every running Registry has. */
  get<K extends Single>(kind: K): Readonly<Documents[K]> {
    return this.find(kind) as Documents[K];
  }

  all<K extends Kind>(kind: K): Readonly<Documents[K]>[] {
    return [...(this.#documents.get(kind)?.values() ?? [])] as Documents[K][];
  }

  put<K extends Kind>(kind: K, id: string, document: Documents[K]): void {
    this.writes++;
    this.platform.sql(
      'INSERT INTO documents VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET json = excluded.json',
      kind,
      id,
      JSON.stringify(document),
    );
    this.#remember(kind, id, document);
  }

  update<K extends Single>(kind: K, change: Partial<Documents[K]>): void {
    this.put(kind, '', { ...this.get(kind), ...change } as Documents[K]);
  }

  delete(kind: Kind, id = ''): void {
    this.writes++;
    this.platform.sql('DELETE FROM documents WHERE kind = ? AND id = ?', kind, id);
    this.#documents.get(kind)?.delete(id);
  }

  contactOf(id: string): Readonly<Contact> {
    return this.find('contact', id) ?? { at: null, uptime: 0, changedAt: null };
  }

  updateContact(id: string, change: Partial<Contact>): void {
    this.put('contact', id, { ...this.contactOf(id), ...change });
  }

  updateCluster(cluster: Cluster, change: Partial<Cluster>, urgency?: 'urgent'): void {
    this.put('cluster', cluster.id, { ...cluster, ...change });
    this.catalogChanged(urgency);
  }

  /** Every change to what the catalog holds must be followed by this. */
  catalogChanged(urgency?: 'urgent'): void {
    const version = this.get('meta').version + 1;
    this.update('meta', { version });
    const { behindSince } = this.get('publishing');
    if (urgency || behindSince === null) {
      this.update('publishing', {
        behindSince: behindSince ?? this.clock.now(),
        ...(urgency && { urgentVersion: version }),
      });
    }
  }

  /** The clusters and the fleet index: all that has shards. */
  owners(): [owner: string, stored: Stored][] {
    const { fleet } = this.get('meta');
    const clusters = this.all('cluster').map((cluster): [string, Stored] => [cluster.id, cluster]);
    return fleet ? [...clusters, [FLEET, fleet]] : clusters;
  }

  /** The owners whose current revision could be a checkpoint and is not. */
  ownersBehind(): [owner: string, stored: Stored][] {
    return this.owners().filter(
      ([owner, { revision, checkpoints }]) =>
        checkpoints[0]?.revision !== revision && !this.contactOf(owner).incomplete,
    );
  }

  storedOf(owner: string): Stored | undefined {
    return owner === FLEET ? (this.get('meta').fleet ?? undefined) : this.find('cluster', owner);
  }

  catalog(): Catalog {
    const { epoch, version, config, fleet } = this.get('meta');
    return {
      format: KV_FORMAT,
      epoch,
      version,
      config,
      clusters: this.all('cluster'),
      fleet,
      tokens: this.all('token'),
    };
  }

  #load(): void {
    this.#documents = new Map();
    for (const { kind, id, json } of this.platform.sql<{ kind: Kind; id: string; json: string }>(
      'SELECT * FROM documents',
    )) {
      this.#remember(kind, id, JSON.parse(json));
    }
  }

  #remember(kind: Kind, id: string, document: unknown): void {
    this.#documents.set(kind, (this.#documents.get(kind) ?? new Map()).set(id, document));
  }
}
