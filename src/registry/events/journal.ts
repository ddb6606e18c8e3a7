import type { State } from '../state.ts';

export interface NewEvent {
  type: `${'cluster' | 'push' | 'name' | 'token' | 'config'}.${string}`;
  cluster?: string | undefined;
  /** This is `<service>.<namespace>` or a hostname. */
  name?: string | undefined;
  /** Tokens that are limited to this namespace may read the event. */
  namespace?: string | undefined;
  message: string;
}

/** What the transaction under way has to tell. */
export class Journal {
  /** Who made the call, such as `alice (3f9c01ab77e2)`. It is null when the Registry acts by itself. */
  actor: string | null = null;
  events: (NewEvent & { actor: string | null })[] = [];
}

/**
 * Notes an event in the name of the current caller. It is stored when the transaction ends, and not if that fails.
 *
 * @example
 * recordEvent(state, { type: 'cluster.drained', cluster: 'east', message: 'drained: kernel upgrade' });
 */
export function recordEvent({ journal }: State, event: NewEvent): void {
  journal.events.push({ ...event, actor: journal.actor });
}
