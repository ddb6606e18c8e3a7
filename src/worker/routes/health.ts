import { isProblem } from '../../api/problem.ts';
import { systemClock, withTimeout } from '../../base/clock.ts';
import { VERSION } from '../../base/version.ts';
import { PUSH_FORMAT } from '../../snapshot/formats.ts';
import { requireSetUp } from '../access.ts';
import { type App, textEndpoint, viewOf } from './endpoint.ts';
import { PROMETHEUS_TEXT, prometheusText, workerMetrics } from './metrics.ts';

/** The Registry gets half of Prometheus' default scrape timeout, so that a scrape can still report it as down. */
const METRICS_TIMEOUT_MS = 5000;
const type = 'text/plain; charset=utf-8';

export function addHealthRoutes(app: App): void {
  textEndpoint(app, { path: '/healthz', summary: 'Whether the Worker runs', type }, () => 'ok\n');
  textEndpoint(app, { path: '/readyz', summary: 'Whether the Worker can answer queries', type }, async (c) => {
    requireSetUp(c.env);
    await viewOf(c);
    return 'ok\n';
  });
  textEndpoint(app, { path: '/version', summary: 'The release, and its data format', type: 'application/json' }, () =>
    JSON.stringify({ version: VERSION, format: PUSH_FORMAT }),
  );
  textEndpoint(
    app,
    { path: '/metrics', summary: 'Prometheus metrics', role: 'metrics', type: PROMETHEUS_TEXT },
    async (c) => {
      const registry = await withTimeout(systemClock, METRICS_TIMEOUT_MS, c.var.registry.metrics()).catch((error) => {
        if (isProblem(error, 'unauthorized', 'forbidden')) throw error;
        return undefined;
      });
      return prometheusText(workerMetrics((await viewOf(c)).catalog, registry));
    },
  );
}
