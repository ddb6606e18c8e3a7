import type { Reply } from '../dns/reply.ts';
import type { Caller } from '../resolver/caller.ts';
import type { CatalogView } from '../resolver/catalog-view.ts';

const MAX_HEAP_BYTES = 12 * 1024 * 1024;
const HEAP_PER_REPLY = 250;
const HEAP_PER_RECORD = 60;

/** Finished replies, good for as long as the catalog that they came from. When full, it starts again. */
export class AnswerCache {
  #view: CatalogView | undefined;
  readonly #replies = new Map<string, Reply>();
  #heapBytes = 0;

  get(view: CatalogView, caller: Caller, name: string, type: number): Reply | undefined {
    if (view !== this.#view) this.#reset(view);
    return this.#replies.get(keyOf(caller, name, type));
  }

  set(view: CatalogView, caller: Caller, name: string, type: number, reply: Reply): void {
    const key = keyOf(caller, name, type);
    const records = reply.answers.length + reply.rrset.length + reply.authority.length + reply.additional.length;
    const heapBytes = HEAP_PER_REPLY + 2 * key.length + records * HEAP_PER_RECORD;
    if (view !== this.#view || heapBytes > MAX_HEAP_BYTES / 4) return;
    if (this.#heapBytes + heapBytes > MAX_HEAP_BYTES) this.#reset(view);
    this.#replies.set(key, reply);
    this.#heapBytes += heapBytes;
  }

  #reset(view: CatalogView): void {
    this.#view = view;
    this.#replies.clear();
    this.#heapBytes = 0;
  }
}

function keyOf(caller: Caller, name: string, type: number): string {
  return `${name} ${type} ${caller.cacheKey}`;
}
