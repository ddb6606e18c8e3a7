import { LRUCache } from 'lru-cache';
import type { Hint } from '../../api/stub.ts';
import { unique } from '../../base/lists.ts';
import { Type } from '../../dns/codes.ts';
import { leadsToAddresses } from '../../resolver/overlay.ts';

const MAX_BYTES = 8 * 2 ** 20;
const BYTES_PER_NAME = 160;

/** What the Worker has said of one claimed name. */
interface Known {
  hasAddress: boolean;
  /** These are the other types that it has answered by itself. */
  types: number[];
}

/**
 * Remembers which names in the host zones are claimed. While the Worker fails, the real zone answers for all the
 * others, and must not answer for these.
 */
export class ClaimedNames {
  readonly #names = new LRUCache<string, Known>({
    maxSize: MAX_BYTES,
    sizeCalculation: (_, name) => BYTES_PER_NAME + name.length,
  });

  /** The Worker has answered a question from its own records. */
  noteAnswered(name: string, type: number): void {
    const { hasAddress = false, types = [] } = this.#names.get(name) ?? {};
    if (leadsToAddresses(type)) this.#names.set(name, { hasAddress: hasAddress || type !== Type.ANY, types });
    else this.#names.set(name, { hasAddress, types: unique([...types, type]) });
  }

  /** The Worker has left a question to the real zone. */
  noteLeft(name: string, type: number, hints: readonly Hint[]): void {
    const types = this.#names.get(name)?.types.filter((each) => each !== type) ?? [];
    if (hints.includes('claimed')) this.#names.set(name, { hasAddress: hints.includes('addressed'), types });
    else this.#names.delete(name);
  }

  has(name: string): boolean {
    return this.#names.has(name);
  }

  /** Whether only the Worker may answer a question. */
  isWorkers(name: string, type: number): boolean {
    const known = this.#names.get(name);
    return known !== undefined && (leadsToAddresses(type) ? known.hasAddress : known.types.includes(type));
  }
}
