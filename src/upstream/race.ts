import { type Clock, withTimeout } from '../base/clock.ts';
import { messageOf } from '../base/errors.ts';
import type { Reply } from '../dns/reply.ts';
import { MAX_UPSTREAM_REQUESTS, type QueryBudget } from './budget.ts';

/** An upstream has this long to itself. Most answers come sooner, so the next upstream seldom sees the question. */
const HEAD_START_MS = 400;

/** One try at one upstream. */
export interface Contender {
  /** A failure's message follows this, as in `upstream dns.example timed out`. */
  title: string;
  ask(signal: AbortSignal): Promise<Reply>;
}

export type RaceResult = { reply: Reply } | { failures: string[]; outOfRequests: boolean };

/**
 * Asks the upstreams in order, and gives the first good reply. The next one starts when the one before it fails or has
 * had its head start, and each may run until the deadline.
 */
export async function raceUpstreams(
  clock: Clock,
  upstreams: readonly Contender[],
  budget: QueryBudget,
): Promise<RaceResult> {
  const timeLeftMs = budget.deadline - clock.now();
  const headStartMs = Math.min(HEAD_START_MS, timeLeftMs / upstreams.length);
  const stop = new AbortController();
  const cancelDeadline = clock.after(timeLeftMs, () => stop.abort());
  const attempts: Promise<Reply>[] = [];
  const failures: string[] = [];
  let outOfRequests = false;

  for (const [index, upstream] of upstreams.entries()) {
    if (stop.signal.aborted) break;
    outOfRequests = !budget.takeRequest();
    if (outOfRequests) break;
    const attempt = upstream.ask(stop.signal);
    attempts.push(attempt);
    attempt.then(
      () => stop.abort(),
      (error) => {
        failures[index] = `${upstream.title} ${messageOf(error)}`;
      },
    );
    // A good reply from an earlier upstream aborts this attempt, which also ends the wait.
    await settledOrAfter(clock, headStartMs, attempt);
  }

  try {
    return { reply: await Promise.any(attempts) };
  } catch {
    if (outOfRequests) failures.push(`this query has used all of its ${MAX_UPSTREAM_REQUESTS} upstream requests`);
    return { failures, outOfRequests };
  } finally {
    cancelDeadline();
  }
}

async function settledOrAfter(clock: Clock, ms: number, work: Promise<unknown>): Promise<void> {
  await withTimeout(clock, ms, work).catch(() => {});
}
