import type { Action, Contents } from './contents.ts';
import type { Kind, Related } from './kinds/kind.ts';
import { objectId, trimmedOf } from './kinds/kind.ts';
import { MultiMap } from './multi-map.ts';
import type { Change } from './object-store.ts';
import { groupsOfValue, type ObjectStore } from './object-store.ts';

/** An object whose kind has `emitRelated`. */
interface Dependent {
  kind: Kind;
  key: string;
}

function groupId(kind: Kind, group: string): string {
  return `group of ${objectId(kind, group)}`;
}

/**
 * Keeps up to date the rows that depend on several objects, such as a Service's on its EndpointSlices.
 *
 * It notes what each object looks for while it emits, found or not. Just before any of that changes, the object emits
 * once more, from the same inputs, to take its rows out. It then waits for the next snapshot to put new ones in. So
 * neither old rows nor old inputs are kept, and a burst of changes rebuilds an object once.
 */
export class RelatedRows {
  readonly #store: ObjectStore;
  readonly #contents: Contents;
  /** These objects have their rows in the snapshot. The keys here and in `#waiting` come from `objectId`. */
  readonly #emitted = new Map<string, Dependent>();
  readonly #waiting = new Map<string, Dependent>();
  /** Maps the id of an object or a group to the ids of the emitted objects that looked for it. */
  readonly #readers = new MultiMap<string>();

  constructor(store: ObjectStore, contents: Contents) {
    this.#store = store;
    this.#contents = contents;
  }

  /** Takes out every row that the change can affect. The store must still have the old value. */
  beforeChange({ kind, key, before, after }: Change): void {
    const id = objectId(kind, key);
    const groups = [...groupsOfValue(kind, key, before), ...groupsOfValue(kind, key, after)];
    for (const changed of [id, ...groups.map((group) => groupId(kind, group))]) {
      for (const reader of this.#readers.take(changed)) this.#withdraw(reader);
    }
    if (!kind.emitRelated) return;
    this.#withdraw(id);
    if (after === undefined || after === null) this.#waiting.delete(id);
    else this.#waiting.set(id, { kind, key });
  }

  emitWaiting(): void {
    for (const [id, dependent] of this.#waiting) {
      for (const input of this.#emit(dependent, 'add')) this.#readers.add(input, id);
      this.#emitted.set(id, dependent);
    }
    this.#waiting.clear();
  }

  #withdraw(id: string): void {
    const dependent = this.#emitted.get(id);
    if (!dependent) return;
    for (const input of this.#emit(dependent, 'remove')) this.#readers.remove(input, id);
    this.#emitted.delete(id);
    this.#waiting.set(id, dependent);
  }

  /** Adds or removes an object's rows, and gives the ids of all that it looked for. */
  #emit({ kind, key }: Dependent, action: Action): Set<string> {
    const inputs = new Set<string>();
    const related: Related = {
      get: (otherKind, otherKey) => {
        inputs.add(objectId(otherKind, otherKey));
        return this.#store.get(otherKind, otherKey);
      },
      inGroup: (otherKind, group) => {
        inputs.add(groupId(otherKind, group));
        return this.#store.inGroup(otherKind, group);
      },
    };
    const object = trimmedOf(kind, key, this.#store.get(kind, key));
    kind.emitRelated?.(object, this.#contents.outputFor(kind, key, action), related);
    return inputs;
  }
}
