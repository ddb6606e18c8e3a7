import { type Context, Hono, type MiddlewareHandler } from 'hono';
import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import type { Credential, RegistryClient } from '../../api/registry.ts';
import { validRequest } from '../../api/requests.ts';
import type { Grant } from '../../api/roles.ts';
import { FIRST_ADMIN, pushGrant, requireRole } from '../../api/roles.ts';
import { printable } from '../../base/printable.ts';
import { clusterId } from '../../config/fields.ts';
import type { CatalogView } from '../../resolver/catalog-view.ts';
import type { Role } from '../../snapshot/catalog.ts';
import { sha256 } from '../../snapshot/hash.ts';
import { headerToken, recognise, requireSetUp, unauthorized } from '../access.ts';
import { looksLikeJwt, verifyIdentity } from '../identity.ts';
import type { Env } from '../isolate.ts';
import { readerOf } from '../isolate.ts';
import { checkProxyToken, rememberedProxyGrant } from '../proxy-tokens.ts';
import { readJsonBody } from './body.ts';
import { reportingRefusals } from './refusals.ts';

export interface AppEnv {
  Bindings: Env;
  /** These are set once the caller's token is checked. `registry` calls on that caller's behalf. */
  Variables: { grant: Grant; registry: RegistryClient };
}

export class App extends Hono<AppEnv> {
  /** The build makes `/openapi.json` from these. */
  readonly endpoints: (Endpoint<unknown, unknown, unknown, unknown> | TextEndpoint)[] = [];
}

export const clusterParams = z.object({ cluster: clusterId });

export async function viewOf(c: Context<AppEnv>): Promise<CatalogView> {
  const view = await readerOf(c.env).catalog.current(c.executionCtx);
  if (!view) throw new Problem('unavailable', 'neither the Registry nor KV has given a catalog: try again shortly');
  return view;
}

async function authorize(c: Context<AppEnv>, role: Role): Promise<{ grant: Grant; credential?: Credential }> {
  const token = headerToken(c.req.header('authorization'));
  if (!token) throw unauthorized(token);
  const cluster = c.req.param('cluster');
  // The first admin token needs no catalog, so it works even when no store answers.
  const grant = recognise(token, undefined, Date.now()) ?? recognise(token, await viewOf(c), Date.now());
  if (grant) {
    requireRole(grant, role, cluster);
    return { grant, credential: { tokenHash: sha256(token), isFirstAdmin: grant === FIRST_ADMIN } };
  }
  if (!looksLikeJwt(token)) throw unauthorized(token);
  if (role === 'query') {
    // A proxy gets no credential, so the Registry does nothing on its behalf.
    const view = await viewOf(c);
    const remembered = rememberedProxyGrant(token, view, Date.now());
    return { grant: remembered ?? (await checkProxyToken(token, view, c.req.query('cluster'))) };
  }
  if (role !== 'push' || !cluster) throw unauthorized(token);
  const { issuer, subject } = await verifyIdentity(token, cluster, (await viewOf(c)).identities);
  return { grant: pushGrant(cluster), credential: { cluster, issuer, subject } };
}

/** Checks the caller against this isolate's catalog, so that strangers cost the Registry nothing. */
function needs(role: Role): MiddlewareHandler<AppEnv> {
  return async (c, next) => {
    requireSetUp(c.env);
    const { grant, credential } = await authorize(c, role);
    c.set('grant', grant);
    readerOf(c.env).catalog.tokenUses.add(grant, Date.now());
    c.set('registry', readerOf(c.env).catalog.registryAs(credential));
    await next();
  };
}

export interface Endpoint<Params, Query, Body, Result> {
  method: 'get' | 'post' | 'put' | 'delete';
  /** The path as OpenAPI writes it, such as `/v1/clusters/{cluster}`. */
  path: string;
  summary: string;
  role: Role;
  params?: z.ZodObject & z.ZodType<Params>;
  query?: z.ZodObject & z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** An endpoint with no result answers 204. A result may leave out fields that have defaults. */
  result?: z.ZodType<unknown, Result>;
}

type Handler<Input, Result> = (c: Context<AppEnv>, input: Input) => Promise<Result>;

/**
 * Adds a JSON endpoint. Its schemas both check the request and describe it in `/openapi.json`.
 *
 * @example
 * endpoint(app, { method: 'get', path: '/v1/times', summary: 'Read the times', role: 'view', result: times }, (c) =>
 *   c.var.registry.times(),
 * );
 */
export function endpoint<Params, Query, Body, Result = null>(
  app: App,
  definition: Endpoint<Params, Query, Body, Result>,
  handle: Handler<{ params: Params; query: Query; body: Body }, NoInfer<Result>>,
): void {
  const { method, path, role, params, query, body, result } = definition;
  app.endpoints.push(definition);
  const honoPath = path.replace(/\{(\w+)\}/g, ':$1');
  if (role === 'push') app.on(method.toUpperCase(), honoPath, reportingRefusals);
  app.on(method.toUpperCase(), honoPath, needs(role), async (c) => {
    const value = await handle(c, {
      params: checked(params, c.req.param()),
      query: checked(query, c.req.query()),
      body: checked(body, body && (await readJsonBody(c.req.raw))),
    });
    if (!result) return c.body(null, 204);
    // People read these replies with curl, and they hold text from clusters.
    return c.body(printable(JSON.stringify(value)), 200, { 'content-type': 'application/json' });
  });
}

/** A part of the request that the endpoint has no schema for is passed on unchecked, and its type is `unknown`. */
function checked<Value>(schema: z.ZodType<Value> | undefined, value: unknown): Value {
  return schema ? validRequest(schema, value) : (value as Value);
}

export interface TextEndpoint {
  path: string;
  summary: string;
  role?: Role;
  type: string;
}

/** Adds a route that answers in some other form than JSON. */
export function textEndpoint(
  app: App,
  definition: TextEndpoint,
  handle: (c: Context<AppEnv>) => string | Promise<string>,
): void {
  const { path, role, type } = definition;
  app.endpoints.push(definition);
  if (role) app.use(path, needs(role));
  app.get(path, async (c) => c.body(await handle(c), 200, { 'content-type': type }));
}
