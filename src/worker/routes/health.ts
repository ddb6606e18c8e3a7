import { VERSION } from '../../base/version.ts';
import { PUSH_FORMAT } from '../../snapshot/formats.ts';
import { requireSetUp } from '../access.ts';
import { readerOf } from '../isolate.ts';
import { type App, textEndpoint, viewOf } from './endpoint.ts';
import { PROMETHEUS_TEXT } from './metrics.ts';
import { scrape } from './scrape.ts';

const type = 'text/plain; charset=utf-8';

export function addHealthRoutes(app: App): void {
  textEndpoint(app, { path: '/healthz', summary: 'Whether the Worker runs', type }, () => 'ok\n');
  textEndpoint(app, { path: '/readyz', summary: 'Whether the Worker can answer queries', type }, async (c) => {
    requireSetUp(c.env);
    const { catalog } = await viewOf(c);
    if (c.env.KUBEDOH_READ_AHEAD) c.executionCtx.waitUntil(readerOf(c.env).ahead.read(catalog));
    return 'ok\n';
  });
  textEndpoint(app, { path: '/version', summary: 'The release, and its data format', type: 'application/json' }, () =>
    JSON.stringify({ version: VERSION, format: PUSH_FORMAT }),
  );
  textEndpoint(
    app,
    { path: '/metrics', summary: 'Prometheus metrics', role: 'metrics', type: PROMETHEUS_TEXT },
    scrape,
  );
}
