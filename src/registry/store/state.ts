import type { Clock } from '../../base/time.ts';
import type { Viewer } from '../../fleet/index-family.ts';
import { outagesIn } from '../../fleet/probes.ts';
import { Scope } from '../../fleet/scope.ts';
import type { Outage } from '../../snapshot/catalog.ts';
import {
  type Catalog,
  type Checkpoint,
  type Cluster,
  datasetsIn,
  FLEET,
  type NamedDataset,
  type Stored,
} from '../../snapshot/catalog.ts';
import { KV_FORMAT } from '../../snapshot/formats.ts';
import { Blobs } from './blobs.ts';
import { DocumentTable, RowCount } from './document-table.ts';
import { type Contact, type DocumentKind, type Documents, type NewDocument, parseDocument } from './documents.ts';
import { storeEvents } from './event-table.ts';
import { Journal } from './events.ts';
import type { Platform } from './platform.ts';
import { Slices } from './slices.ts';

type Kind = DocumentKind;
/** The kinds of which there is always just one document. */
type Single = Exclude<
  Kind,
  | 'cluster'
  | 'collectionDue'
  | 'contact'
  | 'identity'
  | 'judged'
  | 'outages'
  | 'probeReport'
  | 'recoveredText'
  | 'token'
  | 'tokenUses'
>;

/** The catalog holds these documents. A change to any but a cluster goes to KV ahead of the budget's pace. */
const IN_CATALOG: readonly Kind[] = ['cluster', 'config', 'token', 'identity'];

const NO_OUTAGES: Outage[] = [];
const NO_CONTACT = parseDocument('contact', {});

/** Holds the Registry's documents in memory. They are read once from SQLite, and written when a transaction ends. */
export class State {
  readonly platform: Platform;
  readonly clock: Clock;
  readonly blobs: Blobs;
  readonly rowCount: RowCount;
  readonly slices: Slices;
  /** This rises with each write, so that callers can tell whether anything happened. */
  writes = 0;
  /** Each transaction has its own. */
  journal = new Journal();
  readonly #documents: DocumentTable;
  #isInTransaction = false;
  /** This is set once the transaction under way has changed the catalog. */
  #catalogChange: 'paced' | 'urgent' | undefined;

  constructor(platform: Platform) {
    this.platform = platform;
    this.clock = platform.clock;
    this.slices = new Slices(platform);
    this.blobs = new Blobs(platform, this.slices, (dataset, time) => this.#collectBy(dataset, time));
    this.rowCount = new RowCount(platform);
    this.#documents = new DocumentTable(platform, this.rowCount);
  }

  /** If `work` throws, what it changed is undone both in SQLite and in memory. */
  transaction<Result>(work: () => Result): Result {
    const writesBefore = this.writes;
    this.#isInTransaction = true;
    try {
      return this.platform.transaction(() => {
        const result = work();
        this.#raiseVersion();
        storeEvents(this.platform, this.journal);
        this.#documents.save();
        return result;
      });
    } catch (error) {
      if (this.writes !== writesBefore) {
        this.#documents.load();
        // A rollback counts as a write, so that caches which were filled during the transaction are dropped.
        this.writes++;
      }
      throw error;
    } finally {
      this.#isInTransaction = false;
      this.#catalogChange = undefined;
      this.journal = new Journal();
    }
  }

  find<K extends Kind>(kind: K, id = ''): Readonly<Documents[K]> | undefined {
    return this.#documents.ofKind(kind)?.get(id) as Documents[K] | undefined;
  }

  /** Gives one of the documents that every running Registry has. */
  get<K extends Single>(kind: K): Readonly<Documents[K]> {
    return this.find(kind) as Documents[K];
  }

  all<K extends Kind>(kind: K): Readonly<Documents[K]>[] {
    return [...(this.#documents.ofKind(kind)?.values() ?? [])] as Documents[K][];
  }

  put<K extends Kind>(kind: K, id: string, document: Documents[K]): void {
    this.#write(() => {
      const changesIndex = kind === 'meta' && (document as Documents['meta']).fleet !== this.find('meta')?.fleet;
      if (kind === 'cluster' || kind === 'outages' || changesIndex) this.#catalogChange ??= 'paced';
      else if (IN_CATALOG.includes(kind)) this.#catalogChange = 'urgent';
      this.#documents.set(kind, id, document);
    });
  }

  /** Stores a document with its defaults filled in. This sets a Registry up, and so is no change to the catalog. */
  create<K extends Kind>(kind: K, id: string, document: NewDocument<K>): void {
    this.#write(() => this.#documents.set(kind, id, parseDocument(kind, document)));
  }

  update<K extends Single>(kind: K, change: Partial<Documents[K]>): void {
    this.put(kind, '', { ...this.get(kind), ...change } as Documents[K]);
  }

  delete(kind: Kind, id = ''): void {
    this.#write(() => {
      if (IN_CATALOG.includes(kind)) this.#catalogChange = 'urgent';
      this.#documents.delete(kind, id);
    });
  }

  /** Empties the Registry of all that recovery brings back from KV. */
  erase(): void {
    this.#write(() => this.#documents.erase());
    this.blobs.erase();
    this.platform.sql('DELETE FROM conflicts');
  }

  contactOf(id: string): Readonly<Contact> {
    return this.find('contact', id) ?? NO_CONTACT;
  }

  updateContact(id: string, change: Partial<Contact>): void {
    this.put('contact', id, { ...this.contactOf(id), ...change });
  }

  updateCluster(cluster: Cluster, change: Partial<Cluster>): void {
    this.put('cluster', cluster.id, { ...cluster, ...change });
  }

  /** Sends the catalog to KV ahead of the budget's pace, as a drain or a finished checkpoint must be. */
  publishAtOnce(): void {
    this.#write(() => {
      this.#catalogChange = 'urgent';
    });
  }

  /** The datasets whose current revision could be a checkpoint, and is not one yet. */
  datasetsBehind(): NamedDataset[] {
    const isBehind = ({ dataset, stored }: NamedDataset): boolean =>
      stored.checkpoints[0]?.revision !== stored.revision && !this.contactOf(dataset).incomplete;
    return datasetsIn({ clusters: this.all('cluster'), fleet: this.get('meta').fleet }).filter(isBehind);
  }

  /** Gives the fleet as it stands, for the judgements in `fleet/`. */
  viewer(scope = Scope.WHOLE_FLEET): Viewer {
    const clusters = (this.#documents.ofKind('cluster') ?? new Map()) as ReadonlyMap<string, Cluster>;
    return { scope, config: this.get('config'), clusters, outageOf: outagesIn(this.outages()), now: this.clock.now() };
  }

  outages(): Outage[] {
    return this.find('outages')?.list ?? NO_OUTAGES;
  }

  storedOf(dataset: string): Stored | undefined {
    return dataset === FLEET ? (this.get('meta').fleet ?? undefined) : this.find('cluster', dataset);
  }

  setCheckpoints(dataset: string, checkpoints: Checkpoint[]): void {
    const { fleet } = this.get('meta');
    const cluster = this.find('cluster', dataset);
    if (dataset === FLEET && fleet) this.update('meta', { fleet: { ...fleet, checkpoints } });
    if (cluster) this.put('cluster', dataset, { ...cluster, checkpoints });
  }

  catalog(): Catalog {
    const { epoch, version, madeAt, fleet } = this.get('meta');
    return {
      format: KV_FORMAT,
      epoch,
      version,
      madeAt,
      config: this.get('config'),
      clusters: this.all('cluster'),
      fleet,
      tokens: this.all('token'),
      identities: this.all('identity'),
      outages: this.outages(),
    };
  }

  /** A change that is made outside a transaction is one by itself. */
  #write(change: () => void): void {
    if (!this.#isInTransaction) {
      this.transaction(() => this.#write(change));
      return;
    }
    this.writes++;
    change();
  }

  #raiseVersion(): void {
    if (!this.#catalogChange) return;
    const now = this.clock.now();
    const version = this.get('meta').version + 1;
    this.update('meta', { version, madeAt: now });
    const { behindSince } = this.get('publishing');
    if (behindSince === null) this.update('publishing', { behindSince: now });
    if (this.#catalogChange === 'urgent') this.update('publishing', { urgentVersion: version });
  }

  #collectBy(dataset: string, time: number): void {
    const due = this.find('collectionDue', dataset);
    if (!due || time < due.at) this.put('collectionDue', dataset, { owner: dataset, at: time });
  }
}

/** A dataset's id may be a word like `constructor`, so a plain look-up could find what every object inherits. */
function own<Value>(record: Readonly<Record<string, Value>> | null, dataset: string): Value | undefined {
  return record && Object.hasOwn(record, dataset) ? record[dataset] : undefined;
}

/** The manifests that keep a dataset's blobs alive. */
function rootsOf(state: State, dataset: string): Set<string> {
  const stored = state.storedOf(dataset);
  const { pending, published } = state.get('publishing');
  const roots = [stored?.manifest, stored?.checkpoints[0]?.manifest, own(pending, dataset)?.manifest];
  return new Set([...roots.filter((hash) => hash !== undefined), ...(own(published, dataset) ?? [])]);
}

export function referencedKeys(state: State, dataset: string): Set<string> {
  return new Set([...rootsOf(state, dataset)].flatMap((hash) => state.blobs.keysOf(dataset, hash)));
}

/** Runs a change that may let go of manifests, and starts the grace period of each that it does. */
export function releasing<Result>(state: State, datasets: string[], change: () => Result): Result {
  const before = datasets.map((dataset) => [dataset, rootsOf(state, dataset)] as const);
  const result = change();
  for (const [dataset, roots] of before) {
    const after = rootsOf(state, dataset);
    for (const hash of roots) if (!after.has(hash)) state.blobs.retire(dataset, hash);
  }
  return result;
}
