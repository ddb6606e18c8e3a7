import { Problem } from '../../api/problem.ts';
import { DRAWN_FROM_HEADER, HINTS_HEADER, TASKS_HEADER } from '../../api/stub.ts';
import { Ede, Rcode } from '../../dns/codes.ts';
import { encodeReply } from '../../dns/encode-reply.ts';
import { parseQuery, questionOf } from '../../dns/query.ts';
import { emptyReply, lifetimeOf, type Reply } from '../../dns/reply.ts';
import { Scope } from '../../fleet/scope.ts';
import { type Grant, requireRole } from '../../registry/roles.ts';
import type { Asking } from '../../replica/query-reads.ts';
import type { CatalogView } from '../../resolver/catalog-view.ts';
import { Caller } from '../../resolver/context.ts';
import { checkCaller, headerToken, recognise, requireSetUp, unauthorized } from '../access.ts';
import { placeOfClient } from '../client-place.ts';
import type { Env } from '../env.ts';
import { logError, problemResponse } from '../errors.ts';
import { looksLikeJwt } from '../identity.ts';
import { isolateOf } from '../isolate.ts';
import { checkProxyToken, rememberedProxyGrant } from '../proxy-tokens.ts';
import {
  askedInBody,
  askedInUrl,
  CORS,
  type DnsRoute,
  dnsResponse,
  preflightResponse,
  wrongMethodResponse,
} from './messages.ts';

/** No token can be checked without the catalog, and this reply gives nothing away. */
const NO_CATALOG = emptyReply(Rcode.SERVFAIL, {
  code: Ede.NOT_READY,
  text: 'neither the Registry nor KV has given a catalog',
});

/** Serves one request to a DNS route. Any DNS answer is HTTP 200, and a request that holds no query gets a problem. */
export async function handleDns(request: Request, route: DnsRoute, env: Env, ctx: ExecutionContext): Promise<Response> {
  const { method } = request;
  if (method === 'OPTIONS') return preflightResponse();
  if (method !== 'GET' && (method !== 'POST' || route.jsonOnly)) return wrongMethodResponse(route);
  try {
    requireSetUp(env);
    const { replica, link } = isolateOf(env);
    const asking = { askedAt: Date.now(), background: ctx };
    const admitted = await replica.admit(asking, (view) => callerOf({ request, route, env, view, ...asking }));
    const { message, form } = method === 'POST' ? await askedInBody(request) : askedInUrl(route);
    const query = parseQuery(message);

    const answer = query.rejection ?? (admitted ? replica.answer(admitted, questionOf(query)) : NO_CATALOG);
    const reply = answer instanceof Promise ? await answer.catch(internalFailure) : answer;
    link.queries.add(reply, query.type);
    if (admitted?.hasWaited ?? true) link.queries.addWait();

    const forwards = admitted?.view.forwards ?? false;
    const response = dnsResponse(encodeReply(query, reply, forwards), form, lifetimeOf(reply));
    if (reply.hints) response.headers.set(HINTS_HEADER, reply.hints.join());
    if (reply.drawnFrom !== undefined) response.headers.set(DRAWN_FROM_HEADER, String(reply.drawnFrom));
    if (reply.tasks) response.headers.set(TASKS_HEADER, reply.tasks);
    return response;
  } catch (error) {
    return problemResponse(error, CORS);
  }
}

interface Arrival extends Asking {
  request: Request;
  route: DnsRoute;
  env: Env;
  view: CatalogView;
}

/** Says who is asking, or throws to refuse them. It is a promise only for a ServiceAccount token that is new here. */
function callerOf(arrival: Arrival): Caller | Promise<Caller> {
  const { request, route, view, askedAt, background } = arrival;
  const token = route.token ?? headerToken(request.headers.get('authorization'));
  if (token === undefined && view.config.anonymousQueries) return callerWith(undefined, arrival);
  if (token === undefined) throw unauthorized(token);
  const grant = rememberedProxyGrant(token, view, askedAt) ?? recognise(token, view, askedAt);
  if (grant) return callerWith(grant, arrival);
  if (!looksLikeJwt(token)) throw unauthorized(token);

  const check = checkProxyToken(token, view, route.home);
  // A slow issuer's keys must arrive even if this client gives up, or the next query would fare no better.
  background.waitUntil(check.catch(() => undefined));
  return check.then((checked) => callerWith(checked, arrival));
}

/** Checks what a grant allows, and finds the home cluster: the URL's, else the token's. */
function callerWith(grant: Grant | undefined, { request, route, env, view, askedAt }: Arrival): Caller {
  if (grant) requireRole(grant, 'query');
  if (route.token !== undefined && grant?.role !== 'query') {
    throw new Problem('forbidden', 'URLs get logged, so only a token with the role query may stand in one');
  }
  checkCaller(route, view);
  if (grant) isolateOf(env).link.tokenUses.add(grant, askedAt);

  const home = route.home ?? grant?.cluster ?? undefined;
  const place = view.placeMatters(home) ? placeOfClient(request, env) : undefined;
  const { namespace, hasOwnResolver } = route;
  const scope = grant && Scope.of(grant);
  return new Caller({ home, namespace, hasOwnResolver, scope, regionRanks: place && view.regionMap?.ranksFrom(place) });
}

/** Even a bug must reach the client as SERVFAIL, which every resolver knows to retry elsewhere. */
function internalFailure(error: unknown): Reply {
  logError('a query failed', error);
  return emptyReply(Rcode.SERVFAIL, { code: Ede.OTHER, text: "internal error: see the Worker's log" });
}
