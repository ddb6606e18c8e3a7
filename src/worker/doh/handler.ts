import { Problem } from '../../api/problem.ts';
import { type Grant, requireRole } from '../../api/roles.ts';
import { HINTS_HEADER, TASKS_HEADER } from '../../api/stub.ts';
import { Ede, Rcode } from '../../dns/codes.ts';
import { encodeReply } from '../../dns/encode-reply.ts';
import { parseQuery, type Query, questionOf } from '../../dns/query.ts';
import { emptyReply, lifetimeOf, type Reply } from '../../dns/reply.ts';
import type { Reader } from '../../reader/reader.ts';
import type { Asking } from '../../reader/stores.ts';
import { Caller } from '../../resolver/caller.ts';
import type { CatalogView } from '../../resolver/catalog-view.ts';
import { Scope } from '../../snapshot/scope.ts';
import { checkCaller, headerToken, recognise, requireSetUp, unauthorized } from '../access.ts';
import { placeMatters, placeOfClient } from '../client-place.ts';
import { logError, problemResponse } from '../errors.ts';
import { looksLikeJwt } from '../identity.ts';
import type { Env } from '../isolate.ts';
import { readerOf } from '../isolate.ts';
import { checkProxyToken, rememberedProxyGrant } from '../proxy-tokens.ts';
import type { DnsRoute } from './request.ts';
import { askedInBody, askedInUrl } from './request.ts';
import { CORS, dnsResponse, preflightResponse, wrongMethodResponse } from './response.ts';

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
    const reader = readerOf(env);
    const now = Date.now();
    const token = route.token ?? headerToken(request.headers.get('authorization'));
    const viewAtHand = reader.catalog.peek(now, ctx);
    let view = viewAtHand ?? (await reader.catalog.current(ctx));
    if (view && !reader.catalog.confirms(view, now))
      view = await viewThatMayAdmit(reader, view, (each) => admit(request, route, env, token, each, now), now);
    if (view && token !== undefined && !knownGrant(token, view, now) && looksLikeJwt(token)) {
      const check = checkProxyToken(token, view, route.home);
      // A slow issuer's keys must arrive even if this client gives up, or the next query would fare no better.
      ctx.waitUntil(check.catch(() => undefined));
      await check;
    }
    const caller = view && admit(request, route, env, token, view, now);

    const { message, form } = method === 'POST' ? await askedInBody(request) : askedInUrl(route);
    const query = parseQuery(message);
    let reply = query.rejection ?? NO_CATALOG;
    if (view && caller && !query.rejection) {
      reply =
        reader.cachedAnswer(view, caller, query, now) ??
        (await answerAfresh(reader, view, caller, query, { askedAt: now, background: ctx }));
    }

    reader.catalog.queries.add(reply, query.type);
    if (!viewAtHand) reader.catalog.queries.addWait();
    const forwards = view !== undefined && view.config.upstreams.length > 0;
    const response = dnsResponse(encodeReply(query, reply, forwards), form, lifetimeOf(reply));
    if (reply.hints) response.headers.set(HINTS_HEADER, reply.hints.join());
    if (reply.tasks) response.headers.set(TASKS_HEADER, reply.tasks);
    return response;
  } catch (error) {
    return problemResponse(error, CORS);
  }
}

function knownGrant(token: string, view: CatalogView, now: number): Grant | undefined {
  return rememberedProxyGrant(token, view, now) ?? recognise(token, view, now);
}

/** Lets a query in or refuses it, and finds its home cluster: the URL's, else the token's. */
function admit(
  request: Request,
  route: DnsRoute,
  env: Env,
  token: string | undefined,
  view: CatalogView,
  now: number,
): Caller {
  const grant = token === undefined ? undefined : knownGrant(token, view, now);
  if (!grant && (token !== undefined || !view.config.anonymousQueries)) throw unauthorized(token);
  if (grant) requireRole(grant, 'query');
  if (route.token !== undefined && grant?.role !== 'query') {
    throw new Problem('forbidden', 'URLs get logged, so only a token with the role query may stand in one');
  }
  checkCaller(route, view);
  if (grant) readerOf(env).catalog.tokenUses.add(grant, now);
  const home = route.home ?? grant?.cluster ?? undefined;
  const place = placeMatters(view, home) ? placeOfClient(request, env) : undefined;
  const { namespace, hasOwnResolver } = route;
  const scope = grant && Scope.of(grant);
  return new Caller({ home, namespace, hasOwnResolver, scope, regionRanks: place && view.regionMap?.ranksFrom(place) });
}

/** KV's catalog may lack a new token or cluster, so a query that it would refuse waits for the poll in flight. */
async function viewThatMayAdmit(
  reader: Reader,
  view: CatalogView,
  admitUnder: (view: CatalogView) => Caller,
  now: number,
): Promise<CatalogView> {
  try {
    admitUnder(view);
    return view;
  } catch {
    return (await reader.catalog.confirmed(now)) ?? view;
  }
}

/** Even a bug must reach the client as SERVFAIL, which every resolver knows to retry elsewhere. */
async function answerAfresh(
  reader: Reader,
  view: CatalogView,
  caller: Caller,
  query: Query,
  asking: Asking,
): Promise<Reply> {
  try {
    return await reader.answer(view, caller, questionOf(query), asking);
  } catch (error) {
    logError('a query failed', error);
    return emptyReply(Rcode.SERVFAIL, { code: Ede.OTHER, text: "internal error: see the Worker's log" });
  }
}
