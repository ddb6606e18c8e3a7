import { Problem } from '../../api/problem.ts';
import { requireRole } from '../../api/roles.ts';
import { DNS_MESSAGE, Ede, Flag, Rcode } from '../../dns/codes.ts';
import { encodeReply } from '../../dns/encode-reply.ts';
import { encodeQuery, parseQuery, type Query, type Question } from '../../dns/query.ts';
import { emptyReply, lifetimeOf, type Reply } from '../../dns/reply.ts';
import type { Reader } from '../../reader/reader.ts';
import { Caller } from '../../resolver/caller.ts';
import type { CatalogView } from '../../resolver/catalog-view.ts';
import { checkCaller, headerToken, recognise, requireSetUp, unauthorized } from '../access.ts';
import type { Env } from '../isolate.ts';
import { readerOf } from '../isolate.ts';
import { logError } from '../log.ts';
import { problemResponse } from '../problem-response.ts';
import type { DnsRoute } from './request.ts';
import { messageInBody, messageInSearch, questionIn } from './request.ts';
import { CORS, DNS_METHODS, dnsResponse, type Form, preflightResponse } from './response.ts';

type Eventually<Value> = Value | Promise<Value>;

/** Goes on at once where it can: a warm GET makes no promise at all. */
function then<Value>(value: Eventually<Value>, next: (value: Value) => Eventually<Response>): Eventually<Response> {
  return value instanceof Promise ? value.then(next) : next(value);
}

function refuse(error: unknown): Response {
  return problemResponse(error, CORS);
}

export function handleDns(request: Request, route: DnsRoute, env: Env, ctx: ExecutionContext): Eventually<Response> {
  const { method } = request;
  if (method === 'OPTIONS') return preflightResponse();
  if (method !== 'GET' && (method !== 'POST' || route.jsonOnly)) {
    const allow = route.jsonOnly ? 'GET, OPTIONS' : DNS_METHODS;
    return problemResponse(new Problem('method-not-allowed', `this route takes ${allow}`), { ...CORS, allow });
  }
  try {
    requireSetUp(env);
    const reader = readerOf(env);
    const now = Date.now();
    const response = then(reader.catalog.peek(now, ctx) ?? reader.catalog.current(ctx), (view) => {
      const caller = view && admit(request, route, view, now);
      const answer = (message: Uint8Array, form: Form = DNS_MESSAGE): Eventually<Response> => {
        const query = parseQuery(message);
        const reply =
          query.rejection ?? (view && caller ? reader.answer(view, caller, questionOf(query), now) : NO_CATALOG);
        return then(reply instanceof Promise ? reply.catch(internalFailure) : reply, (done) =>
          respond(reader, view, query, done, form),
        );
      };
      if (method === 'POST') return messageInBody(request).then(answer);
      const message = route.jsonOnly ? undefined : messageInSearch(route.search);
      if (message) return answer(message);
      const question = questionIn(new URLSearchParams(route.search));
      return answer(encodeQuery(question), route.jsonOnly ? 'application/json' : 'application/dns-json');
    });
    return response instanceof Promise ? response.catch(refuse) : response;
  } catch (error) {
    return refuse(error);
  }
}

/** No token can be checked without the catalog, and this reply gives nothing away. */
const NO_CATALOG = emptyReply(Rcode.SERVFAIL, {
  code: Ede.NOT_READY,
  text: 'neither the Registry nor KV has given a catalog',
});

function internalFailure(error: unknown): Reply {
  logError('a query failed', error);
  return emptyReply(Rcode.SERVFAIL, { code: Ede.OTHER, text: "internal error: see the Worker's log" });
}

function questionOf({ name, type, flags, edns }: Query): Question {
  return { name, type, dnssecOk: edns?.dnssecOk ?? false, checkingDisabled: (flags & Flag.CD) !== 0, via: edns?.via };
}

function respond(reader: Reader, view: CatalogView | undefined, query: Query, reply: Reply, form: Form): Response {
  reader.catalog.queries.add(reply.rcode, query.type);
  const forwards = view !== undefined && view.config.upstreams.length > 0;
  return dnsResponse(encodeReply(query, reply, forwards), form, lifetimeOf(reply));
}

/** Lets a query in or refuses it, and finds its home cluster: the URL's, else the token's. */
export function admit(request: Request, route: DnsRoute, view: CatalogView, now: number): Caller {
  const token = route.token ?? headerToken(request.headers.get('authorization'));
  const grant = token === undefined ? undefined : recognise(token, view, now);
  if (!grant && (token !== undefined || !view.config.anonymousQueries)) throw unauthorized(token);
  if (grant) requireRole(grant, 'query');
  if (route.token !== undefined && grant?.role !== 'query') {
    throw new Problem('forbidden', 'URLs get logged, so only a token with the role query may stand in one');
  }
  checkCaller(route, view);
  return new Caller({ home: route.home ?? grant?.cluster ?? undefined, namespace: route.namespace });
}
