import type { Context } from 'hono';
import { isProblem } from '../../api/problem.ts';
import type { NameHealthReport } from '../../api/registry.ts';
import { systemClock, withTimeout } from '../../base/clock.ts';
import type { CatalogView } from '../../resolver/catalog-view.ts';
import { Scope } from '../../snapshot/scope.ts';
import { type AppEnv, viewOf } from './endpoint.ts';
import { prometheusText, type Scraped, workerMetrics } from './metrics.ts';

/** The Registry gets half of Prometheus' default scrape timeout, so that a scrape can still report it as down. */
const REGISTRY_TIMEOUT_MS = 5000;

/** A few names end with no change to the catalog, so a report is not reused for ever. */
const REPORT_LIFETIME_MS = 5 * 60_000;
const MAX_REPORTS_KEPT = 32;

/** A quiet fleet's Registry loses its memory between scrapes, so the isolate keeps each scope's report too. */
const reportsByView = new WeakMap<CatalogView, Map<string, { names: NameHealthReport; until: number }>>();

/** Gives the text of `/metrics`. */
export async function scrape(c: Context<AppEnv>): Promise<string> {
  const scope = Scope.of(c.var.grant);
  const scraped = await withTimeout(systemClock, REGISTRY_TIMEOUT_MS, askRegistry(c, scope)).catch((error) => {
    if (isProblem(error, 'unauthorized', 'forbidden')) throw error;
    return undefined;
  });
  return prometheusText(workerMetrics((await viewOf(c)).catalog, scraped, scope, c.env));
}

async function askRegistry(c: Context<AppEnv>, scope: Scope): Promise<Scraped> {
  // This call comes first because it brings the newest catalog.
  const registry = await c.var.registry.metrics();
  const view = await viewOf(c);
  const reports = reportsByView.get(view) ?? new Map();
  const kept = reports.get(scope.key);
  if (kept && Date.now() < kept.until) return { registry, names: kept.names };

  const names = await c.var.registry.nameHealth();
  if (reports.size >= MAX_REPORTS_KEPT) reports.clear();
  reportsByView.set(view, reports.set(scope.key, { names, until: Date.now() + REPORT_LIFETIME_MS }));
  return { registry, names };
}
