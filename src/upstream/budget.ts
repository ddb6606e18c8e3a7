/** CoreDNS gives up on a query at 2 s. All waiting ends after this long, which leaves time to reply within 1.8 s. */
export const QUERY_DEADLINE_MS = 1700;
/** Cloudflare's free plan allows a request 50 subrequests. The rest are left for reading the stores. */
export const MAX_UPSTREAM_REQUESTS = 40;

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
