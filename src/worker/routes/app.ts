import { Hono } from 'hono';
import {
  API_ROUTES,
  type ApiRoute,
  type InputOf,
  type IsolateOperation,
  type Operation,
  type RegistryOperation,
  type ResultOf,
  type RouteName,
} from '../../api/operations.ts';
import { Problem, validRequest } from '../../api/problem.ts';
import { unique } from '../../base/lists.ts';
import { printable } from '../../base/quoting.ts';
import { requireWholeFleet } from '../../registry/roles.ts';
import { problemResponse } from '../errors.ts';
import { readJsonBody } from './body.ts';
import { addBuiltFiles } from './built-files.ts';
import { type AppEnv, needs, type RequestContext, reportingRefusals } from './caller.ts';
import * as changes from './changes.ts';
import * as checks from './check.ts';
import * as explanations from './explain.ts';
import * as feed from './feed.ts';
import * as inspection from './inspection.ts';
import * as metrics from './metrics.ts';

/** Every route but the DNS ones. */
export const app = new Hono<AppEnv>();

type Handler<Name extends Operation> = (c: RequestContext, input: InputOf<Name>) => Promise<ResultOf<Name> | Response>;

/** An operation's handler is the function of the same name in one of these modules. Any other goes to the Registry. */
const HANDLERS: { [Name in IsolateOperation | 'commit' | 'readFeed']: Handler<Name> } = {
  ...changes,
  ...inspection,
  ...explanations,
  ...checks,
  ...metrics,
  ...feed,
};

/** Reads and checks the parts of a request that its route has schemas for, and joins them into one input. */
async function inputOf(c: RequestContext, { params, query, body }: ApiRoute): Promise<object> {
  const fromPath = params && validRequest(params, c.req.param());
  const fromQuery = query && validRequest(query, c.req.query());
  const fromBody = body && (validRequest(body, await readJsonBody(c.req.raw)) as object);
  return { ...fromBody, ...fromQuery, ...fromPath };
}

function addRoute(name: RouteName, route: ApiRoute): void {
  const { method, role, needsWholeFleet, result, textType = 'application/json' } = route;
  const path = route.path.replace(/\{(\w+)\}/g, ':$1');
  const handlers = HANDLERS as Partial<Record<Operation, (c: RequestContext, input: object) => Promise<unknown>>>;
  const handle = handlers[name] ?? ((c, input) => c.var.callRegistry(name as RegistryOperation, input));
  if (role === 'push') app.on(method, path, reportingRefusals);
  if (role) app.on(method, path, needs(role));
  app.on(method, path, async (c) => {
    if (needsWholeFleet) requireWholeFleet(c.var.grant, needsWholeFleet);
    const value = await handle(c, await inputOf(c, route));
    if (value instanceof Response) return value;
    if (!result) return c.body(null, 204);
    // People read these replies with curl, and they hold text from clusters.
    const text = route.textType ? String(value) : printable(JSON.stringify(value));
    return c.body(text, 200, { 'content-type': textType });
  });
}

app.use(async (c, next) => {
  await next();
  if (c.res.webSocket) return;
  c.header('cache-control', 'no-store');
  c.header('x-content-type-options', 'nosniff');
  // The console tells ages by this clock, and workerd sends no date of its own.
  c.header('date', new Date().toUTCString());
});

for (const [name, route] of Object.entries(API_ROUTES)) addRoute(name as RouteName, route);
addBuiltFiles(app);

/** The methods that some route takes at a path. */
function methodsAt(requestPath: string): string[] {
  const matches = (routePath: string): boolean =>
    new RegExp(`^${routePath.replace(/:\w+/g, '[^/]+')}$`).test(requestPath);
  const routes = app.routes.filter(({ method, path }) => method !== 'ALL' && matches(path));
  return unique(routes.map(({ method }) => method));
}

app.notFound((c) => {
  const allow = methodsAt(c.req.path).join(', ');
  // The path is not repeated, since it may hold a token.
  if (!allow) return problemResponse(new Problem('not-found', 'there is no such route: /openapi.json lists them'));
  return problemResponse(new Problem('method-not-allowed', `this route takes ${allow}`), { allow });
});

app.onError((error) => problemResponse(error));
