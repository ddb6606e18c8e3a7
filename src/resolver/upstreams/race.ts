import { type Attempt, hedged } from '../../base/concurrency.ts';
import { messageOf } from '../../base/errors.ts';
import type { Clock } from '../../base/time.ts';
import type { Reply } from '../../dns/reply.ts';

/** CoreDNS gives up on a query at 2 s. All waiting ends after this long, which leaves time to reply within 1.8 s. */
export const QUERY_DEADLINE_MS = 1700;
/** Cloudflare's free plan allows a request 50 subrequests. The rest are left for reading the stores. */
const MAX_UPSTREAM_REQUESTS = 40;

/** What one query may spend on upstreams, however many CNAMEs and load balancers' hostnames it follows. */
export class QueryBudget {
  readonly deadline: number;
  #requestsLeft = MAX_UPSTREAM_REQUESTS;

  constructor(deadline: number) {
    this.deadline = deadline;
  }

  /** Takes one request from the budget, and says whether there was one to take. */
  takeRequest(): boolean {
    if (this.#requestsLeft === 0) return false;
    this.#requestsLeft--;
    return true;
  }
}

/** An upstream has this long to itself. Most answers come sooner, so the next upstream seldom sees the question. */
const HEAD_START_MS = 400;

/** One try at one upstream. */
export interface Contender {
  /** A failure's message follows this, as in `upstream dns.example timed out`. */
  title: string;
  ask(signal: AbortSignal): Promise<Reply>;
}

type RaceResult = { reply: Reply } | { failures: string[]; outOfRequests: boolean };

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
  const deadline = new AbortController();
  const cancelDeadline = clock.after(timeLeftMs, () => deadline.abort());
  let outOfRequests = false;
  function* withinBudget(): Generator<Attempt<Reply>> {
    for (const { title, ask } of upstreams) {
      outOfRequests = !budget.takeRequest();
      if (outOfRequests) return;
      yield (signal) => ask(signal).catch((error) => Promise.reject(`${title} ${messageOf(error)}`));
    }
  }
  try {
    const headStartMs = Math.min(HEAD_START_MS, timeLeftMs / upstreams.length);
    return { reply: await hedged(clock, withinBudget(), { headStartMs, deadline: deadline.signal }) };
  } catch (error) {
    const failures: string[] = (error as AggregateError).errors;
    if (outOfRequests) failures.push(`this query has used all of its ${MAX_UPSTREAM_REQUESTS} upstream requests`);
    return { failures, outOfRequests };
  } finally {
    cancelDeadline();
  }
}
