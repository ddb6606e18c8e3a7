import { Rcode } from '../../dns/codes.ts';
import type { Query } from '../../dns/query.ts';
import type { Reply } from '../../dns/reply.ts';
import type { Caller } from '../../resolver/context.ts';
import { RingStore } from '../cache/ring-store.ts';
import { keyOf, StoredAnswer } from '../cache/stored-answer.ts';

const BYTES = 16 * 2 ** 20;

/** A replica's steady replies as they go on the wire. Copying one is several times quicker than encoding it again. */
export class WireCache {
  readonly #ring = new RingStore(BYTES);
  /** A replica has a new caller for each version, so this changes whenever any reply could. */
  #caller: Caller | undefined;
  #generation = 0;

  /** Gives the response to a query, if it is here and patching is all that it needs. */
  find(caller: Caller, query: Query, isRecursive: boolean, maxBytes: number): Uint8Array | undefined {
    if (caller !== this.#caller) {
      this.#caller = caller;
      this.#generation++;
    }
    return this.#current(query)?.toMessage(query, 0, isRecursive, maxBytes);
  }

  /** Denials are left out, because most are asked for only once. */
  keep(caller: Caller, query: Query, reply: Reply): void {
    if (caller !== this.#caller || !reply.isSteady || reply.rcode !== Rcode.NOERROR || this.#current(query)) return;
    const stored = StoredAnswer.of(query, reply, {
      storedAt: 0,
      lifetime: 0,
      generation: this.#generation,
      isDrawn: false,
    });
    if (stored) this.#ring.set(keyOf(query), stored.bytes);
  }

  #current(query: Query): StoredAnswer | undefined {
    const bytes = this.#ring.get(keyOf(query));
    const stored = bytes && new StoredAnswer(bytes);
    return stored?.generation === this.#generation ? stored : undefined;
  }
}
