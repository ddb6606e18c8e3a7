import { MultiMap } from '../base/lists.ts';
import type { Action, Contents } from './contents.ts';
import { type Kind, type Lookups, objectId, type Question, type Related, trimmedOf } from './kinds/kind.ts';
import { type Change, groupsOfValue, type ObjectStore } from './object-store.ts';

/** An object whose kind has `emitRelated`. */
interface Dependent {
  kind: Kind;
  key: string;
}

/** A question's answer, as the emitted objects that asked it heard it. */
interface Asked {
  question: Question;
  subject: string;
  answer: unknown;
  /** These are the ids of all that was looked for to answer it. */
  inputs: string[];
  askers: Set<string>;
}

function groupId(kind: Kind, group: string): string {
  return `group of ${objectId(kind, group)}`;
}

function questionId({ name }: Question, subject: string): string {
  return `${name} ${subject}`;
}

/**
 * Keeps up to date the rows that depend on several objects, such as a Service's on its EndpointSlices.
 *
 * It notes what each object looks for while it emits, found or not. Just before any of that changes, the object emits
 * once more, from the same inputs, to take its rows out. It then waits for the next snapshot to put new ones in. So
 * neither old rows nor old inputs are kept, and a burst of changes rebuilds an object once.
 *
 * The answers to questions are kept. So an object that asked one can stay until the next snapshot shows a new answer.
 */
export class RelatedRows {
  readonly #store: ObjectStore;
  readonly #contents: Contents;
  /** These objects have their rows in the snapshot. The keys here and in `#waiting` come from `objectId`. */
  readonly #emitted = new Map<string, Dependent>();
  readonly #waiting = new Map<string, Dependent>();
  /** Maps the id of an object or a group to the ids of the emitted objects that looked for it. */
  readonly #readers = new MultiMap<string>();
  /** Maps a question's name and subject to its answer. */
  readonly #asked = new Map<string, Asked>();
  /** Maps the id of an object or a group to the answers that rest on it. */
  readonly #answersByInput = new MultiMap<Asked>();
  /** Something that these answers rest on has changed since the last snapshot. */
  readonly #doubted = new Set<Asked>();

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
      for (const asked of this.#answersByInput.get(changed)) this.#doubted.add(asked);
    }
    if (!kind.emitRelated) return;
    this.#withdraw(id);
    if (after === undefined || after === null) this.#waiting.delete(id);
    else this.#waiting.set(id, { kind, key });
  }

  emitWaiting(): void {
    for (const asked of this.#doubted) this.#checkAnswer(asked);
    this.#doubted.clear();
    for (const [id, dependent] of this.#waiting) {
      for (const input of this.#emit(dependent, 'add')) this.#readers.add(input, id);
      this.#emitted.set(id, dependent);
    }
    this.#waiting.clear();
  }

  /** Emits what is waiting without noting what it looked for, which saves memory. No object may change after this. */
  emitForGood(): void {
    const store = this.#store;
    const related: Related = {
      get: (kind, key) => store.get(kind, key),
      inGroup: (kind, group) => store.inGroup(kind, group),
      isLeftOut: (kind, key) => store.isLeftOut(kind, key),
      ask: (question, subject) => question.answer(subject, store),
    };
    for (const { kind, key } of this.#waiting.values()) {
      const object = trimmedOf(kind, key, store.get(kind, key));
      kind.emitRelated?.(object, this.#contents.outputFor(kind, key, 'add'), related);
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
    const id = objectId(kind, key);
    const heard = new Set<Asked>();
    const related: Related = {
      ...this.#lookupsNotedIn(inputs),
      ask: <Answer>(question: Question<Answer>, subject: string) => {
        const asked = this.#ask(question, subject);
        heard.add(asked);
        return asked.answer as Answer;
      },
    };
    const object = trimmedOf(kind, key, this.#store.get(kind, key));
    kind.emitRelated?.(object, this.#contents.outputFor(kind, key, action), related);
    for (const asked of heard) {
      if (action === 'add') asked.askers.add(id);
      else this.#removeAsker(asked, id);
    }
    return inputs;
  }

  #lookupsNotedIn(inputs: Set<string>): Lookups {
    return {
      get: (kind, key) => {
        inputs.add(objectId(kind, key));
        return this.#store.get(kind, key);
      },
      inGroup: (kind, group) => {
        inputs.add(groupId(kind, group));
        return this.#store.inGroup(kind, group);
      },
      isLeftOut: (kind, key) => {
        inputs.add(objectId(kind, key));
        return this.#store.isLeftOut(kind, key);
      },
    };
  }

  #ask(question: Question, subject: string): Asked {
    const id = questionId(question, subject);
    let asked = this.#asked.get(id);
    if (!asked) {
      asked = { question, subject, answer: undefined, inputs: [], askers: new Set() };
      asked.answer = this.#answerAfresh(asked);
      this.#asked.set(id, asked);
    }
    return asked;
  }

  /** Works out an answer from the objects as they are now, and notes what it rests on. */
  #answerAfresh(asked: Asked): unknown {
    const inputs = new Set<string>();
    const answer = asked.question.answer(asked.subject, this.#lookupsNotedIn(inputs));
    this.#setInputs(asked, [...inputs]);
    return answer;
  }

  #setInputs(asked: Asked, inputs: string[]): void {
    for (const input of asked.inputs) this.#answersByInput.remove(input, asked);
    for (const input of inputs) this.#answersByInput.add(input, asked);
    asked.inputs = inputs;
  }

  /** If the answer has changed, those that asked take their rows out by the old one, which is then forgotten. */
  #checkAnswer(asked: Asked): void {
    if (JSON.stringify(this.#answerAfresh(asked)) === JSON.stringify(asked.answer)) return;
    for (const id of asked.askers) this.#withdraw(id);
  }

  #removeAsker(asked: Asked, id: string): void {
    asked.askers.delete(id);
    if (asked.askers.size > 0) return;
    this.#setInputs(asked, []);
    this.#doubted.delete(asked);
    this.#asked.delete(questionId(asked.question, asked.subject));
  }
}
