// The copy of the fleet's data that a replica keeps on disk. It moves from one whole version to the next.

import { z } from 'zod';
import type { FeedReply } from '../../api/feed.ts';
import { feedReply, MAX_BLOBS_PER_READ } from '../../api/feed.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { inBatches } from '../../base/lists.ts';
import type { Clock } from '../../base/time.ts';
import { sleep } from '../../base/time.ts';
import { CatalogView } from '../../resolver/catalog-view.ts';
import { parseCatalog, parseStored } from '../../snapshot/catalog.ts';
import { contentHash } from '../../snapshot/manifest.ts';
import type { WantedBlob } from '../snapshots.ts';
import type { BlobName } from './holdings.ts';
import { Holdings, learntNeeds } from './holdings.ts';
import type { CopyStore, FeedCall } from './link.ts';
import { CannotFollow } from './link.ts';

export const COPY_FORMAT = 1;
/** This is eight times the largest snapshot that a cluster may push. */
export const MAX_COPY_BYTES = 2 ** 30;
/** The Registry keeps a blob for ten minutes after its last use, so one that it lacks sooner than this is lost. */
const SURELY_KEPT_MS = 5 * 60_000;
/** A blob that is no longer needed stays for this long, since a query that is under way may still read it. */
const SWEEP_EVERY_MS = 5000;
/** An unchanged copy is saved this often, to record that it is still up to date. */
const SAVE_EVERY_MS = 10 * 60_000;
const CHECKS_BETWEEN_PAUSES = 16;

/** One version of the catalog, with what the Registry has said of it. */
export interface Edition {
  readonly view: CatalogView;
  /** At this time, the Registry had no later version. */
  vouchedAt: number;
}

/** Where the Worker takes this replica to be. */
export type Whereabouts = Pick<FeedReply, 'home' | 'place'>;

const savedCopy = z.object({
  catalog: z.string(),
  vouchedAt: z.number(),
  whereabouts: feedReply.pick({ home: true, place: true }),
  needs: learntNeeds,
});

export interface CopySetting {
  clock: Clock;
  store: CopyStore;
  /** This is the home cluster, if one is given in place of the token's. */
  home: string | undefined;
  maxBytes?: number;
  log: { info(message: string): void; warn(message: string): void };
}

export class Copy {
  /** This is the version that is whole, and that queries are answered from. */
  edition: Edition | undefined;
  whereabouts: Whereabouts = { home: null };
  bytes = 0;
  /** This is set while the edition may lack a blob that could be fetched. */
  hasGaps = true;
  readonly #setting: CopySetting;
  readonly #sizes: Map<string, number>;
  #holdings = new Holdings();
  /** The Registry has lost these blobs. The Worker cannot answer from them either. */
  readonly #lost = new Set<string>();
  #saved: { edition?: Edition; vouchedAt: number; needed: Set<string> } = { vouchedAt: 0, needed: new Set() };
  #isSaving = false;
  #unneeded = { since: 0, hashes: [] as string[] };

  constructor(setting: CopySetting) {
    this.#setting = setting;
    const { saved, sizes } = setting.store.open();
    this.#sizes = sizes;
    for (const size of sizes.values()) this.bytes += size;
    try {
      if (saved !== undefined) this.#restore(saved);
    } catch (error) {
      setting.log.warn(`the copy on disk cannot be used, and is fetched again: ${messageOf(error)}`);
    }
    // Any other blob is from a version that was never finished, and may be only half written.
    for (const hash of sizes.keys()) if (!this.#saved.needed.has(hash)) this.#remove(hash);
  }

  get home(): string | undefined {
    return this.#setting.home ?? this.whereabouts.home ?? undefined;
  }

  /** Gives a blob if it is here and sound. A damaged one is dropped, so that it is fetched again. */
  read(hash: string): string | undefined {
    if (!this.#sizes.has(hash)) return undefined;
    const text = this.#setting.store.read(hash);
    if (text !== undefined && contentHash(text) === hash) return text;
    if (!this.hasGaps) this.#setting.log.warn('a part of the copy on disk is damaged, and is fetched again');
    this.#remove(hash);
    this.hasGaps = true;
    return undefined;
  }

  /** Fetches a blob that a query needs. The rest of its family follows, and is kept up to date from then on. */
  async adopt({ dataset, hash, family }: WantedBlob, call: FeedCall): Promise<string> {
    const isLost = this.#lost.has(hash);
    if (family && !isLost) this.#holdings.noteAsked(dataset, family);
    const [text] = isLost ? [] : (await call('readFeedBlobs', { blobs: [{ dataset, hash }] })).texts;
    if (!text) throw new Error('Registry: not there');
    this.#keep({ dataset, hash }, text);
    this.hasGaps = true;
    return text;
  }

  /** Fetches all that an edition needs, and then answers from it. It gives false if the Registry has moved on too far. */
  async moveTo(edition: Edition, call: FeedCall): Promise<boolean> {
    const { catalog } = edition.view;
    const lost = new Set<string>();
    const isMissing = ({ hash }: BlobName): boolean => !this.#sizes.has(hash) && !lost.has(hash);
    // A manifest names its shards, so each round may find more to fetch.
    for (;;) {
      const blobs = this.#neededBy(edition).filter(isMissing).slice(0, MAX_BLOBS_PER_READ);
      if (blobs.length === 0) break;
      const { version, texts } = await call('readFeedBlobs', { blobs });
      const isRecent = this.#setting.clock.now() - edition.vouchedAt < SURELY_KEPT_MS;
      const shouldHaveAll = isRecent && version.epoch === catalog.epoch && version.version >= catalog.version;
      if (texts.length === 0 || (texts.includes(null) && !shouldHaveAll)) return false;
      for (const [at, text] of texts.entries()) {
        const blob = blobs[at] as BlobName;
        if (text === null) lost.add(blob.hash);
        else this.#keep(blob, text);
      }
    }
    this.#lost.clear();
    for (const hash of lost) this.#lost.add(hash);
    // What the copy has learnt of its needs must be saved too.
    if (this.hasGaps) this.#saved.vouchedAt = 0;
    this.hasGaps = false;
    this.edition = edition;
    return true;
  }

  /** Saves the edition if that is due, and deletes the blobs that it does not need. It never rejects. */
  async tidy(): Promise<void> {
    const { edition } = this;
    if (!edition || this.#isSaving) return;
    this.#sweep(edition);
    if (edition === this.#saved.edition && Math.abs(edition.vouchedAt - this.#saved.vouchedAt) < SAVE_EVERY_MS) return;

    this.#isSaving = true;
    const saved = { edition, vouchedAt: edition.vouchedAt, needed: this.#hashesOf(edition) };
    try {
      await this.#setting.store.save(this.#textOf(edition));
      if (this.edition) this.#saved = saved;
      else this.#setting.store.removeSaved();
    } catch (error) {
      this.#setting.log.warn(`the copy could not be saved: ${messageOf(error)}`);
      await sleep(this.#setting.clock, SWEEP_EVERY_MS);
    }
    this.#isSaving = false;
  }

  /** Notices at once if the files have been deleted, so that they are fetched again. */
  checkStore(): void {
    if (!this.#setting.store.reopenIfEmptied?.()) return;
    for (const hash of [...this.#sizes.keys()]) this.read(hash);
    this.hasGaps = true;
  }

  /** Reads every blob, so that damage is mended while the Worker is there, and not found in an outage. */
  async scrub(): Promise<void> {
    for (const hashes of inBatches([...this.#sizes.keys()], CHECKS_BETWEEN_PAUSES)) {
      for (const hash of hashes) this.read(hash);
      await sleep(this.#setting.clock, 1);
    }
  }

  /** Deletes the copy. One that is no longer kept up to date must not come back in a later outage. */
  drop(): void {
    this.edition = undefined;
    this.#holdings = new Holdings();
    this.#saved = { vouchedAt: 0, needed: new Set() };
    this.#setting.store.removeSaved();
    for (const hash of this.#sizes.keys()) this.#remove(hash);
  }

  #neededBy({ view }: Edition): BlobName[] {
    return this.#holdings.blobsOf(view.catalog, this.home, (hash) => {
      const text = this.read(hash);
      return text === undefined ? undefined : JSON.parse(text);
    });
  }

  #hashesOf(edition: Edition): Set<string> {
    return new Set(this.#neededBy(edition).map(({ hash }) => hash));
  }

  #keep({ dataset, hash }: BlobName, text: string): void {
    const { store, maxBytes = MAX_COPY_BYTES } = this.#setting;
    if (contentHash(text) !== hash) throw new Failure('the feed has sent a blob that does not match its hash');
    this.#holdings.noteFetched(dataset, text);
    if (this.#sizes.has(hash)) return;
    if (this.bytes + text.length > maxBytes)
      throw new CannotFollow(`the copy would be over its limit of ${maxBytes} bytes`);
    try {
      store.write(hash, text);
    } catch (error) {
      store.remove(hash);
      throw new CannotFollow(`the copy cannot be written: ${messageOf(error)}`);
    }
    this.#sizes.set(hash, text.length);
    this.bytes += text.length;
  }

  #remove(hash: string): void {
    this.#setting.store.remove(hash);
    this.bytes -= this.#sizes.get(hash) ?? 0;
    this.#sizes.delete(hash);
  }

  /** Deletes the blobs that were not needed at the last sweep, and are not needed now. */
  #sweep(edition: Edition): void {
    const now = this.#setting.clock.now();
    if (Math.abs(now - this.#unneeded.since) < SWEEP_EVERY_MS) return;
    const needed = this.#hashesOf(edition);
    const isUnneeded = (hash: string): boolean => !needed.has(hash) && !this.#saved.needed.has(hash);
    for (const hash of this.#unneeded.hashes.filter(isUnneeded)) this.#remove(hash);
    this.#unneeded = { since: now, hashes: [...this.#sizes.keys()].filter(isUnneeded) };
  }

  #textOf({ view, vouchedAt }: Edition): string {
    const { whereabouts } = this;
    const copy = { catalog: JSON.stringify(view.catalog), vouchedAt, whereabouts, needs: this.#holdings.learnt };
    return JSON.stringify({ format: COPY_FORMAT, checksum: contentHash(JSON.stringify(copy)), copy });
  }

  #restore(text: string): void {
    const { format, checksum, copy } = JSON.parse(text);
    if (format !== COPY_FORMAT) throw new Error(`it has the format ${format}, and this release reads ${COPY_FORMAT}`);
    if (checksum !== contentHash(JSON.stringify(copy))) throw new Error('it does not match its checksum');
    const { catalog, vouchedAt, whereabouts, needs } = parseStored(savedCopy, copy, 'it');
    this.whereabouts = whereabouts;
    this.#holdings = new Holdings(needs);
    const edition = { view: new CatalogView(parseCatalog(catalog)), vouchedAt };
    this.#saved = { edition, vouchedAt, needed: this.#hashesOf(edition) };
    this.edition = edition;
    const missing = [...this.#saved.needed].filter((hash) => !this.#sizes.has(hash)).length;
    if (missing > 0) this.#setting.log.warn(`the copy on disk lacks ${missing} of its files, which are fetched again`);
  }
}
