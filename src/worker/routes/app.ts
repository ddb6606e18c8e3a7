import { OpenAPIHono } from '@hono/zod-openapi';
import { HTTPException } from 'hono/http-exception';
import { Problem } from '../../api/problem.ts';
import { problemResponse } from '../problem-response.ts';
import { addClusterRoutes } from './clusters.ts';
import { addConsoleRoutes } from './console.ts';
import type { App } from './endpoint.ts';
import { addHealthRoutes } from './health.ts';
import { addInspectionRoutes } from './inspect.ts';
import { addOpenApiRoute } from './openapi.ts';
import { addPushRoutes } from './push.ts';
import { addConfigRoutes, addTokenRoutes } from './settings.ts';

/** Every route but the DNS ones. */
export const app: App = new OpenAPIHono();

app.use(async (c, next) => {
  await next();
  c.header('cache-control', 'no-store');
  c.header('x-content-type-options', 'nosniff');
});

addHealthRoutes(app);
addPushRoutes(app);
addClusterRoutes(app);
addTokenRoutes(app);
addConfigRoutes(app);
addInspectionRoutes(app);
addOpenApiRoute(app);
addConsoleRoutes(app);

app.notFound((c) => {
  const methods = app.routes
    .filter(
      ({ method, path }) => method !== 'ALL' && new RegExp(`^${path.replace(/:\w+/g, '[^/]+')}$`).test(c.req.path),
    )
    .map(({ method }) => method);
  const allow = [...new Set(methods)].join(', ');
  // The path is not repeated, since it may hold a token.
  if (!allow) return problemResponse(new Problem('not-found', 'there is no such route: /openapi.json lists them'));
  return problemResponse(new Problem('method-not-allowed', `this route takes ${allow}`), { allow });
});

app.onError((error) =>
  problemResponse(
    error instanceof HTTPException && error.status === 400 ? new Problem('invalid', 'the body is not JSON') : error,
  ),
);
