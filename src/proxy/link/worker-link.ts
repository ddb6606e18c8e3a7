import type { ClientInfo } from '../../api/admin.ts';
import { requestFor } from '../../api/client.ts';
import { API_ROUTES } from '../../api/operations.ts';
import { DRAWN_FROM_HEADER, HINTS_HEADER, hintsIn, NO_FORWARDING, TASKS_HEADER, tasksIn } from '../../api/stub.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { Class, Flag, MAX_MESSAGE_BYTES, Rcode, Type } from '../../dns/codes.ts';
import { type DnsResponse, parseResponse } from '../../dns/parse-response.ts';
import { encodeQuery, type Question } from '../../dns/query.ts';
import type { Reply, ResourceRecord } from '../../dns/reply.ts';
import type { ServerAddress } from '../../node/plain-dns.ts';
import type { Log } from '../../node/terminal.ts';
import {
  dnsRequest,
  isSuccess,
  jsonRequest,
  problemIn,
  type WorkerAccess,
  type WorkerRequest,
  type WorkerResponse,
} from '../../node/worker-client.ts';
import { type Answer, BUSY, TokenRefused, Unreachable, type WorkerLink } from '../resolver.ts';
import { Connection } from './connection.ts';
import { KeptToken } from './kept-token.ts';

/** The first of several PTR records is the name that programs show, and the others here are no single RRset. */
const UNROTATED_TYPES: readonly number[] = [Type.PTR, Type.CNAME, Type.ANY];

function isAnswerTo({ name, type }: Question, { id, flags, rcode, question }: DnsResponse): boolean {
  if (id !== 0 || flags & Flag.OPCODE) return false;
  // A server that could not read a question cannot repeat it.
  if (!question) return rcode === Rcode.FORMERR;
  return question.name === name && question.type === type && question.class === Class.IN;
}

function rotatedRecords(answers: ResourceRecord[], type: number): ResourceRecord[] {
  const isSigned = answers.some((record) => record.type === Type.RRSIG);
  return isSigned || UNROTATED_TYPES.includes(type) ? [] : answers.filter((record) => record.type === type);
}

/** Reads the Worker's message as the reply to `question`, and throws if it is anything else. */
export function readReply(message: Uint8Array, question: Question): Reply {
  const response = parseResponse(message);
  if (!isAnswerTo(question, response)) throw new Failure('the Worker answered another question');
  const { flags, rcode, answers, authority, additional, errors } = response;
  const rrset = rotatedRecords(answers, question.type);
  return {
    rcode,
    authoritative: (flags & Flag.AA) !== 0,
    authenticated: (flags & Flag.AD) !== 0,
    answers: rrset.length > 0 ? answers.filter(({ type }) => type !== question.type) : answers,
    rrset,
    authority,
    additional,
    errors,
  };
}

/** The Worker gives up on a query after 1.8 s, and its own account of why is worth waiting for. */
const DEADLINE_MS = 1950;
/** The Worker answers this by itself, whatever its clusters and upstreams are. */
const PROBE: Question = { name: 'clusterset.local', type: Type.SOA };

export interface LinkOptions {
  access: WorkerAccess;
  cluster?: string | undefined;
  fallbacks: ServerAddress[];
  /** This is the role that the token should have. */
  role?: 'query' | 'replica';
  log: Log;
}

class UnknownCluster extends Failure {
  constructor(cluster: string) {
    super(`the Worker has no cluster ${cluster}. Compare --cluster with: kubedoh clusters list`);
  }
}

class Link implements WorkerLink {
  state: WorkerLink['state'] = 'up';
  readonly hostnames: readonly string[];
  readonly #options: LinkOptions;
  readonly #connection: Connection;
  readonly #token: KeptToken;
  readonly #dnsPath: string;
  readonly #deadlines = new Set<AbortController>();
  #answeredAt = -Infinity;
  #isClosed = false;

  constructor(options: LinkOptions) {
    const { access, cluster, fallbacks } = options;
    this.#options = options;
    this.#connection = new Connection(access, fallbacks);
    this.#token = new KeptToken(() => access.token());
    this.hostnames = this.#connection.hostnames;
    const home = cluster ? `/clusters/${encodeURIComponent(cluster)}` : '';
    this.#dnsPath = `${home}/dns-query${fallbacks.length > 0 ? `?${NO_FORWARDING}` : ''}`;
  }

  async ask(question: Question): Promise<Answer> {
    const request = { ...dnsRequest(this.#dnsPath, encodeQuery(question)), maxReplyBytes: MAX_MESSAGE_BYTES };
    const answer = await this.#call(request, ({ headers, body }) => ({
      reply: { ...readReply(body, question), drawnFrom: Number(headers[DRAWN_FROM_HEADER] ?? 0) },
      hints: hintsIn(headers[HINTS_HEADER]?.toString()),
      tasks: tasksIn(headers[TASKS_HEADER]?.toString()),
    }));
    this.#noteAnswer();
    return answer;
  }

  async clientInfo(): Promise<ClientInfo> {
    if (await this.#isAnonymous()) return this.#probeWithoutToken();
    const { cluster } = this.#options;
    // The cluster tells the Worker whose keys to try first on a ServiceAccount token.
    const request = jsonRequest(requestFor(API_ROUTES.clientInfo, { cluster }));
    const info = await this.#call(request, ({ body }) => {
      const parsed = JSON.parse(body.toString()) as ClientInfo;
      if (!Array.isArray(parsed?.clusters)) throw new Failure('the server is not kubedoh: check --url');
      return parsed;
    });
    // The zones are worth having even so, but no query can succeed until the home cluster has pushed.
    if (cluster && !info.clusters.some(({ id }) => id === cluster)) this.#noteFailure(new UnknownCluster(cluster));
    else this.#noteAnswer();
    return info;
  }

  close(): void {
    this.#isClosed = true;
    for (const deadline of this.#deadlines) deadline.abort();
    this.#connection.close();
  }

  /** A token that cannot be read is left for the request to report. */
  #isAnonymous(): Promise<boolean> {
    return this.#token.current().then(
      (token) => token === undefined,
      () => false,
    );
  }

  /** A Worker may allow anonymous queries, but never lists its zones to them, so only a query shows if it is up. */
  async #probeWithoutToken(): Promise<never> {
    const isKnownToBeUp = this.state === 'up' && this.#answeredAt > -Infinity;
    if (!isKnownToBeUp) await this.ask(PROBE);
    throw new Unreachable('the Worker lists its zones only to a token: give one in KUBEDOH_TOKEN or --token-file');
  }

  /** Makes a request under the deadline, and turns every failure into one of the two that callers know. */
  async #call<Result>(request: WorkerRequest, read: (response: WorkerResponse) => Result): Promise<Result> {
    if (this.#isClosed) throw new Unreachable('the proxy is stopping');
    const startedAt = performance.now();
    const deadline = new AbortController();
    const { signal } = deadline;
    const expired = new Promise<never>((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
    const timer = setTimeout(() => deadline.abort(new Failure('the Worker gave no answer within 2 s')), DEADLINE_MS);
    this.#deadlines.add(deadline);
    try {
      return read(await Promise.race([this.#sendWithLatestToken(request, signal), expired]));
    } catch (error) {
      if (error === BUSY) throw error;
      // One request that failed while others were answered is no outage.
      if (error instanceof TokenRefused || this.#answeredAt < startedAt) this.#noteFailure(error);
      // The cause goes only to the log, because it may name hosts and files that clients have no need to know.
      if (error instanceof TokenRefused) throw new TokenRefused("the Worker has refused the proxy's token");
      throw new Unreachable(error instanceof UnknownCluster ? error.message : 'the Worker cannot be reached');
    } finally {
      clearTimeout(timer);
      this.#deadlines.delete(deadline);
    }
  }

  /** A token that is refused may have been replaced in its file since it was read. */
  async #sendWithLatestToken(request: WorkerRequest, deadline: AbortSignal): Promise<WorkerResponse> {
    const token = await this.#token.current();
    try {
      return await this.#send(request, token, deadline);
    } catch (error) {
      if (!(error instanceof TokenRefused)) throw error;
      const latest = await this.#token.reread();
      if (latest === token) throw error;
      return this.#send(request, latest, deadline);
    }
  }

  async #send(request: WorkerRequest, token: string | undefined, deadline: AbortSignal): Promise<WorkerResponse> {
    const response = await this.#connection.request({ ...request, token }, deadline);
    if (isSuccess(response, request)) return response;
    const { status } = response;
    const { access, cluster, role = 'query' } = this.#options;
    const problem = problemIn(response);
    if (!problem) throw new Failure(`${access.url} answered HTTP ${status}, and not as kubedoh does: check --url`);
    if (status === 401 || status === 403) {
      const cause = token ? `the Worker has refused the token (${problem.message})` : 'the Worker needs a token';
      throw new TokenRefused(`${cause}. Give one with the role ${role}, in KUBEDOH_TOKEN or --token-file`);
    }
    if (cluster && problem.details.isUnknownHome) throw new UnknownCluster(cluster);
    throw new Failure(`the Worker answered HTTP ${status}: ${problem.message}`);
  }

  #noteAnswer(): void {
    this.#answeredAt = performance.now();
    if (this.state !== 'up') this.#options.log.info('the Worker is answering');
    this.state = 'up';
  }

  #noteFailure(error: unknown): void {
    const state = error instanceof TokenRefused ? 'refused' : 'unreachable';
    if (state !== this.state && !this.#isClosed) this.#options.log.warn(messageOf(error));
    this.state = state;
  }
}

/** Makes the link. It sends nothing until it is asked something, so it can be made while the Worker is down. */
export function createWorkerLink(options: LinkOptions): WorkerLink {
  return new Link(options);
}
