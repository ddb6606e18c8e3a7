// Describes the API. This runs in the build, because making the OpenAPI document takes longer than a request may.

import { OpenAPIHono, type RouteConfig } from '@hono/zod-openapi';
import { z } from 'zod';
import { VERSION } from '../base/version.ts';
import { DNS_MESSAGE } from '../dns/codes.ts';
import type { RouteAddress } from './client.ts';
import type { ApiRoute } from './operations.ts';
import { API_ROUTES } from './operations.ts';

const problemDocument = z
  .object({ type: z.string(), title: z.string(), status: z.int(), detail: z.string(), code: z.string() })
  .meta({ id: 'Problem' });

const PROBLEMS = {
  default: {
    description: 'A refusal (RFC 9457).',
    content: { 'application/problem+json': { schema: problemDocument } },
  },
};

const SCOPES = {
  '': '',
  '/clusters/{cluster}': ', with a home cluster',
  '/clusters/{cluster}/namespaces/{namespace}': ", with a pod's search path",
};

const jsonQuery = z.object({
  name: z.string().optional(),
  type: z.string().optional().describe('A mnemonic or a number; A by default.'),
  do: z.string().optional(),
  cd: z.string().optional(),
});

/** The DNS routes are served ahead of Hono, so they are only described here. */
function describeDnsRoutes({ openAPIRegistry }: OpenAPIHono): void {
  const message = { [DNS_MESSAGE]: { schema: z.string().meta({ format: 'binary' }) } };
  const json = { schema: z.looseObject({ Status: z.int() }) };
  for (const [prefix, scope] of Object.entries(SCOPES)) {
    for (const suffix of ['/dns-query', '/dns-query/{token}', '/resolve', '/resolve/{token}']) {
      const path = prefix + suffix;
      const params = z.object(
        Object.fromEntries([...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => [name, z.string()])),
      );
      const isWire = suffix.startsWith('/dns-query');
      const content = isWire ? { ...message, 'application/dns-json': json } : { 'application/json': json };
      const route = {
        path,
        summary: `Resolve a name${scope}`,
        security: path.includes('{token}') ? [] : [{ token: [] }],
        responses: { 200: { description: 'A DNS answer, whatever its rcode.', content }, ...PROBLEMS },
      };
      const query = isWire
        ? jsonQuery.extend({ dns: z.string().optional().describe('A base64url message.') })
        : jsonQuery;
      openAPIRegistry.registerPath({ ...route, method: 'get', request: { params, query } });
      if (isWire)
        openAPIRegistry.registerPath({ ...route, method: 'post', request: { params, body: { content: message } } });
    }
  }
}

function describeRoute({ method, path, summary, role, params, query, body, result, textType }: ApiRoute): RouteConfig {
  const json = (schema: z.ZodType) => ({ 'application/json': { schema } });
  const success: RouteConfig['responses'] = result
    ? { 200: { description: 'Done.', content: textType ? { [textType]: { schema: result } } : json(result) } }
    : { 204: { description: 'Done.' } };
  return {
    method: method.toLowerCase() as RouteConfig['method'],
    path,
    summary,
    ...(role && { description: `Needs the role \`${role}\`.` }),
    security: role ? [{ token: [] }] : [],
    request: {
      ...(params && { params }),
      ...(query && { query }),
      ...(body && { body: { required: !body.safeParse(undefined).success, content: json(body) } }),
    },
    responses: { ...success, ...PROBLEMS },
  };
}

export function openApiDocument(): object {
  const api = new OpenAPIHono();
  for (const route of Object.values(API_ROUTES)) api.openAPIRegistry.registerPath(describeRoute(route));
  describeDnsRoutes(api);
  api.openAPIRegistry.registerComponent('securitySchemes', 'token', { type: 'http', scheme: 'bearer' });
  return api.getOpenAPI31Document({ openapi: '3.1.0', info: { title: 'kubedoh', version: VERSION } });
}

/** Gives the console each route's method and path, so that it need not carry the schemas. */
export function routeAddresses(): Record<string, RouteAddress> {
  return Object.fromEntries(Object.entries(API_ROUTES).map(([name, { method, path }]) => [name, { method, path }]));
}
