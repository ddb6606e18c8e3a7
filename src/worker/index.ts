import { handleDns } from './doh/handler.ts';
import { rehearse } from './doh/rehearsal.ts';
import { dnsRouteOf } from './doh/request.ts';
import type { Env } from './isolate.ts';

export { Registry } from './registry-object.ts';

await rehearse();

export default {
  fetch(request, env, ctx) {
    const route = dnsRouteOf(request.url);
    if (route) return handleDns(request, route, env, ctx);
    // Building the routes and their schemas takes longer than a cold query may, so it waits until they are needed.
    return import('./routes/app.ts').then(({ app }) => app.fetch(request, env, ctx));
  },
} satisfies ExportedHandler<Env>;
