import type { State } from '../state.ts';

export interface NewEvent {
  type: `${'cluster' | 'push' | 'name' | 'token' | 'config' | 'backup'}.${string}`;
  cluster?: string | undefined;
  /** This is `<service>.<namespace>` or a hostname. */
  name?: string | undefined;
  /** Tokens that are limited to this namespace may read the event. */
  namespace?: string | undefined;
  message: string;
}

export interface StoredEvent extends NewEvent {
  actor: string | null;
  /** This is set on what follows from pushes or their absence, rather than from somebody's decision. */
  isObserved?: true | undefined;
  repeats?: { times: number; lastAt: number };
}

const MAX_MESSAGE_LENGTH = 4096;

export function shortened(message: string): string {
  return message.length > MAX_MESSAGE_LENGTH ? `${message.slice(0, MAX_MESSAGE_LENGTH - 1).toWellFormed()}…` : message;
}

/** What the transaction under way has to tell. */
export class Journal {
  /** Who made the call, such as `alice (3f9c01ab77e2)`. It is null when the Registry acts by itself. */
  actor: string | null = null;
  events: StoredEvent[] = [];
  /** The id of its first row, once that has been chosen. */
  id: number | undefined;
}

/**
 * Notes an event in the name of the current caller. It is stored when the transaction ends, and not if that fails.
 *
 * @example
 * recordEvent(state, { type: 'cluster.drained', cluster: 'east', message: 'drained: kernel upgrade' });
 */
export function recordEvent({ journal }: State, event: NewEvent & Pick<StoredEvent, 'isObserved'>): void {
  journal.events.push({ ...event, actor: journal.actor, message: shortened(event.message) });
}

/** Notes something that a push, or the lack of one, has brought about. Such events have their own room in the store. */
export function recordObserved(state: State, event: NewEvent): void {
  recordEvent(state, { ...event, isObserved: true });
}
