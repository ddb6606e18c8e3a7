import { z } from 'zod';
import { VERSION } from '../../base/version.ts';
import { DNS_MESSAGE } from '../../dns/codes.ts';
import { type App, PROBLEMS } from './endpoint.ts';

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
function describeDnsRoutes({ openAPIRegistry }: App): void {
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

export function addOpenApiRoute(app: App): void {
  let document: object | undefined;
  app.get('/openapi.json', (c) => {
    if (!document) {
      describeDnsRoutes(app);
      app.openAPIRegistry.registerComponent('securitySchemes', 'token', { type: 'http', scheme: 'bearer' });
      document = app.getOpenAPI31Document({ openapi: '3.1.0', info: { title: 'kubedoh', version: VERSION } });
    }
    return c.json(document);
  });
}
