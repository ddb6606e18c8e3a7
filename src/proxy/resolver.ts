import type { ZoneInfo } from '../api/admin.ts';
import type { Hint, Tasks } from '../api/stub.ts';
import { Failure } from '../base/errors.ts';
import type { Question } from '../dns/query.ts';
import type { Reply } from '../dns/reply.ts';

// The proxy is three layers. The listeners and the cache ask a Resolver, which asks the Worker through a WorkerLink.

export interface Answer {
  /** Its records may hold their data as bytes. It may have any rcode. */
  reply: Reply;
  hints: readonly Hint[];
  tasks?: Tasks | undefined;
  /** This is set if a replica's copy had a part in the answer. It may change at any moment, so it is not cached. */
  isFromCopy?: boolean | undefined;
}

/** Nobody could be asked, so an expired answer may stand in. The message is safe to show a client. */
export class Unreachable extends Failure {}

/** The proxy itself has too much to do, which says nothing about whom it would have asked. */
export class Busy extends Unreachable {}

/** One error serves for all, because making a stack trace for each query would add to the overload. */
export const BUSY = new Busy('the proxy has too many queries in flight');

/** The Worker has refused the proxy's token, so nothing that it said before may be served past its TTL. */
export class TokenRefused extends Failure {}

/** Where the cache gets its answers. */
export interface Resolver {
  /** Settles within about two seconds. It rejects only with `Unreachable` or `TokenRefused`. */
  ask(question: Question): Promise<Answer>;
  /** Whether asking for a name is known to fail just now, so that an expired answer need not wait for the attempt. */
  isDown(question: Question): boolean;
  /** Whether a question is one that only the Worker can answer. A refused token ends the stale answers of those. */
  needsWorker(question: Question): boolean;
  /** Whether a name goes to kubedoh first. Such names have their own room, which outside ones cannot take. */
  startsInFleet(name: string): boolean;
  /** Whether outside names resolve, which a reply's RA flag says. */
  readonly isRecursive: boolean;
  /** Adds a listener for the moments when names have moved between the Worker and the fallback. */
  onZonesChanged(listener: () => void): void;
  close(): void;
}

/** The connection to the Worker. */
export interface WorkerLink {
  /** Settles within about two seconds. It rejects only with `Unreachable` or `TokenRefused`. */
  ask(question: Question): Promise<Answer>;
  /** Reads `/v1/client-info`, and rejects as `ask` does. */
  clientInfo(): Promise<ZoneInfo>;
  /** This says how the latest request ended. It is `up` before the first. */
  readonly state: 'up' | 'unreachable' | 'refused';
  /** The names that must resolve before the Worker can be reached: its own, and that of any HTTPS_PROXY. */
  readonly hostnames: readonly string[];
  close(): void;
}
