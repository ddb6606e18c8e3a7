import type { Reply } from '../dns/reply.ts';
import type { Topology } from '../resolver/catalog-view.ts';
import type { Scope } from '../resolver/context.ts';

const MAX_HEAP_BYTES = 12 * 1024 * 1024;
const HEAP_PER_REPLY = 250;
const HEAP_PER_RECORD = 60;

/** Finished replies, good for as long as the catalog that they came from. When full, it starts again. */
export class AnswerCache {
  #topology: Topology | undefined;
  readonly #replies = new Map<string, Reply>();
  #heapBytes = 0;

  get(topology: Topology, scope: Scope, name: string, type: number): Reply | undefined {
    if (topology !== this.#topology) this.#reset(topology);
    return this.#replies.get(keyOf(scope, name, type));
  }

  set(topology: Topology, scope: Scope, name: string, type: number, reply: Reply): void {
    const key = keyOf(scope, name, type);
    const records = reply.answers.length + reply.rrset.length + reply.authority.length + reply.additional.length;
    const heapBytes = HEAP_PER_REPLY + 2 * key.length + records * HEAP_PER_RECORD;
    if (topology !== this.#topology || heapBytes > MAX_HEAP_BYTES / 4) return;
    if (this.#heapBytes + heapBytes > MAX_HEAP_BYTES) this.#reset(topology);
    this.#replies.set(key, reply);
    this.#heapBytes += heapBytes;
  }

  #reset(topology: Topology): void {
    this.#topology = topology;
    this.#replies.clear();
    this.#heapBytes = 0;
  }
}

function keyOf({ home = '', namespace = '' }: Scope, name: string, type: number): string {
  return `${name} ${type} ${home} ${namespace}`;
}
