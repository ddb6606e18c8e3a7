import { handleDns } from './doh/handler.ts';
import { dnsRouteOf } from './doh/messages.ts';
import type { Env } from './env.ts';
import { noteRequest } from './isolate.ts';
import { rehearsePush, rehearseQuery } from './rehearsal.ts';
import { app } from './routes/app.ts';

export { Registry } from './registry-object.ts';

rehearsePush();
await rehearseQuery();

export default {
  fetch(request, env, ctx) {
    noteRequest(request, env);
    const route = dnsRouteOf(request.url);
    if (route) return handleDns(request, route, env, ctx);
    return app.fetch(request, env, ctx);
  },
} satisfies ExportedHandler<Env>;
