import { createRoute, type OpenAPIHono, type RouteConfig } from '@hono/zod-openapi';
import type { Context, MiddlewareHandler } from 'hono';
import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import type { Credential } from '../../api/registry.ts';
import type { Grant } from '../../api/roles.ts';
import { describeIssues } from '../../base/schema-issues.ts';
import { clusterId } from '../../config/fields.ts';
import type { InputOf, Operation, ResultOf } from '../../registry/operations.ts';
import type { CatalogView } from '../../resolver/catalog-view.ts';
import type { Role } from '../../snapshot/catalog.ts';
import { sha256 } from '../../snapshot/hash.ts';
import { grantOf, headerToken, requireRole, requireSetUp, unauthorized } from '../access.ts';
import { verifyIdentity } from '../identity.ts';
import type { Env } from '../isolate.ts';
import { readerOf } from '../isolate.ts';
import { limitedJsonBody } from './body.ts';

export interface AppEnv {
  Bindings: Env;
  Variables: { grant: Grant; credential: Credential };
}
export type App = OpenAPIHono<AppEnv>;

export const clusterParams = z.object({ cluster: clusterId });

export async function viewOf(c: Context<AppEnv>): Promise<CatalogView> {
  const view = await readerOf(c.env).catalog.current(c.executionCtx);
  if (!view) throw new Problem('unavailable', 'neither the Registry nor KV has given a catalog: try again shortly');
  return view;
}

export function callRegistry<O extends Operation>(
  c: Context<AppEnv>,
  operation: O,
  input: InputOf<O>,
): Promise<ResultOf<O>> {
  return readerOf(c.env).catalog.call(operation, input, c.var.credential) as Promise<ResultOf<O>>;
}

/** Checks the caller against this isolate's catalog, so that strangers cost the Registry nothing. */
function needs(role: Role): MiddlewareHandler<AppEnv> {
  return async (c, next) => {
    requireSetUp(c.env);
    const token = headerToken(c.req.header('authorization'));
    if (!token) throw unauthorized(token);
    const cluster = c.req.param('cluster');
    const grant = grantOf(token, undefined, Date.now()) ?? grantOf(token, await viewOf(c), Date.now());
    if (grant) {
      requireRole(grant, role, cluster);
      c.set('grant', grant);
      c.set('credential', { tokenHash: sha256(token) });
    } else if (role === 'push' && cluster && token.split('.').length === 3) {
      const { issuer, subject } = await verifyIdentity(token, cluster, (await viewOf(c)).config.clusterIdentities);
      c.set('grant', { role, cluster });
      c.set('credential', { cluster, issuer, subject });
    } else {
      throw unauthorized(token);
    }
    await next();
  };
}

const problemDocument = z
  .object({ type: z.string(), title: z.string(), status: z.int(), detail: z.string(), code: z.string() })
  .meta({ id: 'Problem' });

export const PROBLEMS = {
  default: {
    description: 'A refusal (RFC 9457).',
    content: { 'application/problem+json': { schema: problemDocument } },
  },
};

export interface Endpoint<Params, Query, Body, Result> {
  method: RouteConfig['method'];
  path: string;
  summary: string;
  role: Role;
  params?: z.ZodObject & z.ZodType<Params>;
  query?: z.ZodObject & z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** With none, the endpoint answers 204. */
  result?: z.ZodType<Result>;
}

/** Adds a JSON endpoint. Its schemas both check the request and describe it in `/openapi.json`. */
export function endpoint<Params, Query, Body, Result = null>(
  app: App,
  { method, path, summary, role, params, query, body, result }: Endpoint<Params, Query, Body, Result>,
  handle: (c: Context<AppEnv>, input: { params: Params; query: Query; body: Body }) => Promise<NoInfer<Result>>,
): void {
  const json = (schema: z.ZodType) => ({ 'application/json': { schema } });
  const route: RouteConfig = {
    method,
    path,
    summary,
    description: `Needs the role \`${role}\`.`,
    security: [{ token: [] }],
    middleware: body ? [needs(role), limitedJsonBody] : [needs(role)],
    request: {
      ...(params && { params }),
      ...(query && { query }),
      ...(body && { body: { required: true, content: json(body) } }),
    },
    responses: {
      ...(result ? { 200: { description: 'Done.', content: json(result) } } : { 204: { description: 'Done.' } }),
      ...PROBLEMS,
    },
  };
  app.openapi(
    createRoute(route),
    (async (c: Context<AppEnv>) => {
      const valid = <Value>(target: string): Value => c.req.valid(target as never);
      const value = await handle(c, { params: valid('param'), query: valid('query'), body: valid('json') });
      return result ? c.json(value) : c.body(null, 204);
    }) as never,
    (outcome, _) => {
      if (!outcome.success) throw new Problem('invalid', describeIssues(outcome.error, body && { schema: body }));
      return undefined;
    },
  );
}

/** Adds a route that answers in some other form than JSON. */
export function textEndpoint(
  app: App,
  { path, summary, role, type }: { path: string; summary: string; role?: Role; type: string },
  handle: (c: Context<AppEnv>) => string | Promise<string>,
): void {
  const responses = { 200: { description: 'Done.', content: { [type]: { schema: z.string() } } }, ...PROBLEMS };
  app.openAPIRegistry.registerPath({ method: 'get', path, summary, security: role ? [{ token: [] }] : [], responses });
  if (role) app.use(path, needs(role));
  app.get(path, async (c) => c.body(await handle(c), 200, { 'content-type': type }));
}
