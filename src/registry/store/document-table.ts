import { DAY_MS } from '../../base/time.ts';
import { DOCUMENTS, type DocumentKind, parseDocument } from './documents.ts';
import type { Platform } from './platform.ts';

/** `day` is in days since 1970, in UTC, which is how Cloudflare's allowance runs. */
interface RowsOfDay {
  day: number;
  rows: number;
}

/**
 * Counts the rows that the Registry writes each day. The count costs no write of its own: every row of documents
 * carries it along, and a Registry that wakes goes on from the highest.
 */
export class RowCount {
  readonly #platform: Platform;
  #count: RowsOfDay = { day: 0, rows: 0 };
  /** How many of the platform's rows the count includes. */
  #included = 0;

  constructor(platform: Platform) {
    this.#platform = platform;
  }

  today(): RowsOfDay {
    const day = Math.floor(this.#platform.clock.now() / DAY_MS);
    const written = this.#platform.rowsWritten();
    const earlierRows = day === this.#count.day ? this.#count.rows : 0;
    this.#count = { day, rows: earlierRows + written - this.#included };
    this.#included = written;
    return this.#count;
  }

  /** Takes over a stored count, if it is a later one. */
  resumeFrom(stored: RowsOfDay): void {
    const order = stored.day - this.#count.day || stored.rows - this.#count.rows;
    if (order > 0) this.#count = stored;
  }

  /**
   * Setting an alarm writes a row. Call this when the alarm rings or is replaced, rather than when it is set, since the
   * Registry may then lose its memory before it stores the count.
   */
  addAlarm(): void {
    const { day, rows } = this.today();
    this.#count = { day, rows: rows + 1 };
  }
}

/** Documents that change together share a row, since Cloudflare charges by the row. Other kinds have a row each. */
const SHARED_ROWS: Record<string, DocumentKind[]> = {
  status: ['meta', 'uptime', 'queries'],
  kv: ['publishing', 'budget', 'collection'],
  owner: ['cluster', 'contact', 'collectionDue'],
};

/** These rows hold the format's number, and belong to the migrations. */
const FORMAT_ROWS = "('format', 'meta')";

/** A row's JSON has each of its documents under the name of its kind. */
type RowJson = Partial<Record<DocumentKind, unknown>> & { written?: RowsOfDay };

function rowNameOf(kind: DocumentKind): string {
  return Object.keys(SHARED_ROWS).find((name) => SHARED_ROWS[name]?.includes(kind)) ?? kind;
}

/** Holds the `documents` table in memory. However often a row's documents change, `save` writes the row once. */
export class DocumentTable {
  readonly #platform: Platform;
  readonly #rowCount: RowCount;
  readonly #documents = new Map<DocumentKind, Map<string, unknown>>();
  readonly #unsaved = new Map<string, { name: string; id: string }>();

  constructor(platform: Platform, rowCount: RowCount) {
    this.#platform = platform;
    this.#rowCount = rowCount;
    this.load();
  }

  /** Gives the documents of one kind, by their ids. */
  ofKind(kind: DocumentKind): ReadonlyMap<string, unknown> | undefined {
    return this.#documents.get(kind);
  }

  set(kind: DocumentKind, id: string, document: unknown): void {
    this.#remember(kind, id, document);
    this.#noteUnsaved(kind, id);
  }

  delete(kind: DocumentKind, id: string): void {
    if (this.#documents.get(kind)?.delete(id)) this.#noteUnsaved(kind, id);
  }

  save(): void {
    if (this.#unsaved.size === 0) return;
    const { day, rows } = this.#rowCount.today();
    const written = { day, rows: rows + this.#unsaved.size };
    for (const { name, id } of this.#unsaved.values()) this.#saveRow(name, id, written);
    this.#unsaved.clear();
  }

  /** Reads the table, and forgets any change that was not saved. */
  load(): void {
    this.#documents.clear();
    this.#unsaved.clear();
    const query = `SELECT id, json FROM documents WHERE kind NOT IN ${FORMAT_ROWS}`;
    for (const { id, json } of this.#platform.sql<{ id: string; json: string }>(query)) {
      const row = JSON.parse(json) as RowJson;
      if (row.written) this.#rowCount.resumeFrom(row.written);
      const kinds = Object.keys(row).filter((kind): kind is DocumentKind => Object.hasOwn(DOCUMENTS, kind));
      for (const kind of kinds) this.#remember(kind, id, parseDocument(kind, row[kind]));
    }
  }

  erase(): void {
    this.#platform.sql(`DELETE FROM documents WHERE kind NOT IN ${FORMAT_ROWS}`);
    this.load();
  }

  #saveRow(name: string, id: string, written: RowsOfDay): void {
    const { sql } = this.#platform;
    const kinds = (SHARED_ROWS[name] ?? [name as DocumentKind]).filter((kind) => this.ofKind(kind)?.has(id));
    if (kinds.length === 0) {
      sql('DELETE FROM documents WHERE kind = ? AND id = ?', name, id);
      return;
    }
    const row: RowJson = { ...Object.fromEntries(kinds.map((kind) => [kind, this.ofKind(kind)?.get(id)])), written };
    const upsert = 'INSERT INTO documents VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET json = excluded.json';
    sql(upsert, name, id, JSON.stringify(row));
  }

  #noteUnsaved(kind: DocumentKind, id: string): void {
    const name = rowNameOf(kind);
    this.#unsaved.set(`${name} ${id}`, { name, id });
  }

  #remember(kind: DocumentKind, id: string, document: unknown): void {
    this.#documents.set(kind, (this.#documents.get(kind) ?? new Map()).set(id, document));
  }
}
