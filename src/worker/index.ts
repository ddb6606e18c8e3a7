import { handleDns } from './dns-handler.ts';
import { dnsRouteOf } from './dns-route.ts';
import type { Env } from './env.ts';
import { rehearse } from './rehearsal.ts';

export { Registry } from './registry-object.ts';

await rehearse();

export default {
  fetch(request, env, ctx) {
    const route = dnsRouteOf(request.url);
    if (route) return handleDns(request, route, env, ctx);
    // Building the routes and their schemas takes longer than a cold query may, so it waits until they are needed.
    return import('./app.ts').then(({ app }) => app.fetch(request, env, ctx));
  },
} satisfies ExportedHandler<Env>;
