import { handleDns } from './doh/handler.ts';
import { rehearse } from './doh/rehearsal.ts';
import { dnsRouteOf } from './doh/request.ts';
import type { Env } from './isolate.ts';
import { app } from './routes/app.ts';

export { Registry } from './registry-object.ts';

await rehearse();

export default {
  fetch(request, env, ctx) {
    const route = dnsRouteOf(request.url);
    if (route) return handleDns(request, route, env, ctx);
    return app.fetch(request, env, ctx);
  },
} satisfies ExportedHandler<Env>;
