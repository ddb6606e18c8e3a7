// Serves `/metrics`.

import type { ProbeInfo } from '../../api/probe-info.ts';
import { isProblem } from '../../api/problem.ts';
import type { NameHealthReport, RegistryMetrics } from '../../api/reports.ts';
import { systemClock, withTimeout } from '../../base/time.ts';
import { VERSION } from '../../base/version.ts';
import { kvBudget, rowBudget } from '../../config/resolver.ts';
import { Scope } from '../../fleet/scope.ts';
import type { CatalogView } from '../../resolver/catalog-view.ts';
import { type Catalog, stateOf } from '../../snapshot/catalog.ts';
import type { Env } from '../env.ts';
import { type RequestContext, viewOf } from './caller.ts';

export type Sample = [labels: Record<string, string>, value: number];

interface Metric {
  name: string;
  help: string;
  samples: Sample[];
}

function labelText(labels: Record<string, string>): string {
  const escaped = (value: string): string => value.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n');
  const pairs = Object.entries(labels).map(([name, value]) => `${name}="${escaped(value)}"`);
  return pairs.length > 0 ? `{${pairs.join(',')}}` : '';
}

/** Prometheus' text format, for workerd, where prom-client does not run. A name that ends in `_total` is a counter. */
function prometheusText(metrics: Metric[]): string {
  const lines = metrics.flatMap(({ name, help, samples }) => [
    `# HELP ${name} ${help}`,
    `# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}`,
    ...samples.map(([labels, value]) => `${name}${labelText(labels)} ${value}`),
  ]);
  return `${lines.join('\n')}\n`;
}

const STATES = ['active', 'stale', 'drained'];

function metric(name: string, help: string, samples: Sample[] | number): Metric {
  return { name: `kubedoh_${name}`, help, samples: typeof samples === 'number' ? [[{}, samples]] : samples };
}

function stateMetrics({ clusters }: Catalog, isRegistryUp: boolean): Metric[] {
  return [
    metric('build_info', 'The release that is running.', [[{ version: VERSION }, 1]]),
    metric('registry_up', '1 if the Registry answered this scrape.', Number(isRegistryUp)),
    metric(
      'cluster_state',
      '1 for the state that the cluster is in.',
      clusters.flatMap((each) =>
        STATES.map((state): Sample => [{ cluster: each.id, state }, Number(state === stateOf(each))]),
      ),
    ),
  ];
}

function catalogMetrics({ clusters, tokens, config }: Catalog, env: Env): Metric[] {
  return [
    metric(
      'cluster_revision',
      "The cluster's current revision.",
      clusters.map(({ id, revision }) => [{ cluster: id }, revision]),
    ),
    metric(
      'token_expiry_timestamp_seconds',
      'When the token expires.',
      tokens.flatMap(({ id, name, role, cluster, expiresAt }): Sample[] =>
        expiresAt === null ? [] : [[{ id, name: name ?? '', role, cluster: cluster ?? '' }, expiresAt / 1000]],
      ),
    ),
    metric('kv_writes_budget', 'The kvWritesPerDay that applies.', kvBudget(config, Boolean(env.KUBEDOH_NO_KV_QUOTA))),
    metric(
      'registry_rows_budget',
      'The registryRowsPerDay that applies, or 0 for no limit.',
      rowBudget(config, Boolean(env.KUBEDOH_NO_KV_QUOTA)),
    ),
  ];
}

function probeMetrics(failing: ProbeInfo[]): Metric[] {
  const labelsOf = ({ probe, cluster }: ProbeInfo): Sample[0] => ({ probe, cluster: cluster ?? '' });
  return [
    metric(
      'probe_down',
      "1 if the fleet's verdict is down, for each probe that some site sees fail.",
      failing.map((info) => [labelsOf(info), Number(info.verdict === 'down')]),
    ),
    metric(
      'probe_failing_since_timestamp_seconds',
      'When a site first saw a probe fail.',
      failing.flatMap((info) =>
        info.sites.map(
          ({ site, since, cause }): Sample => [
            { ...labelsOf(info), site, cause: cause ?? '' },
            Date.parse(since ?? '') / 1000,
          ],
        ),
      ),
    ),
  ];
}

function registryMetrics({
  clusters,
  replicas,
  failingProbes,
  kvWritesToday,
  rowsWrittenToday,
  checkpointLagSeconds,
  queries,
  failedOpen,
  waited,
}: RegistryMetrics): Metric[] {
  return [
    metric(
      'cluster_last_contact_timestamp_seconds',
      "When the cluster's exporter last reported.",
      clusters.flatMap(({ id, lastContact }): Sample[] =>
        lastContact ? [[{ cluster: id }, Date.parse(lastContact) / 1000]] : [],
      ),
    ),
    metric(
      'cluster_objects',
      "Objects in the cluster's snapshot.",
      clusters.flatMap(({ id, counts }) =>
        Object.entries(counts).map(([kind, count]): Sample => [{ cluster: id, kind }, count]),
      ),
    ),
    metric(
      'cluster_warnings',
      'Skipped objects and conflicts.',
      clusters.map(({ id, warningCount }) => [{ cluster: id }, warningCount]),
    ),
    metric(
      'replica_behind_seconds',
      'How long a replica that follows the feed has lacked a change.',
      replicas.map(({ name, site, transport, behindSeconds }) => [{ replica: name, site, transport }, behindSeconds]),
    ),
    ...probeMetrics(failingProbes),
    metric('kv_writes_today', 'KV writes since midnight UTC.', kvWritesToday),
    metric('registry_rows_written_today', 'Rows that the Registry has written since midnight UTC.', rowsWrittenToday),
    metric('checkpoint_lag_seconds', 'The age of the oldest change that KV lacks.', checkpointLagSeconds),
    metric(
      'queries_total',
      'Queries answered, as reported by all isolates.',
      Object.entries(queries).map(([key, count]) => {
        const [rcode = '', type = ''] = key.split(' ');
        return [{ rcode, type }, count];
      }),
    ),
    metric(
      'answers_failed_open_total',
      'Answers that led to unhealthy clusters, for want of a healthy one.',
      failedOpen,
    ),
    metric('queries_waited_total', 'Queries that had to wait for their isolate to get a catalog.', waited),
  ];
}

function nameMetrics({ names, totals }: NameHealthReport): Metric[] {
  const samplesOf = (field: 'clusters' | 'healthyClusters'): Sample[] =>
    names.map((each) => [{ name: each.name, namespace: each.namespace }, each[field]]);
  return [
    metric('name_clusters', 'The clusters that offer a shared name.', samplesOf('clusters')),
    metric('name_healthy_clusters', 'The healthy clusters that offer a shared name.', samplesOf('healthyClusters')),
    metric(
      'names',
      'Shared names, by whether none, some or all of their clusters are healthy.',
      Object.entries(totals).map(([health, count]) => [{ health }, count]),
    ),
  ];
}

/** What the Registry gave for one scrape. */
interface Scraped {
  registry: RegistryMetrics;
  names: NameHealthReport;
}

/** With the Registry down, what the catalog knows is still reported. */
function workerMetrics(catalog: Catalog, scraped: Scraped | undefined, scope: Scope, env: Env): Metric[] {
  const forEveryone = [...stateMetrics(catalog, scraped !== undefined), ...(scraped ? nameMetrics(scraped.names) : [])];
  // The rest sum up every namespace, or tell of other tokens.
  if (scope.isLimited) return forEveryone;
  return [...forEveryone, ...catalogMetrics(catalog, env), ...(scraped ? registryMetrics(scraped.registry) : [])];
}

/** The Registry gets half of Prometheus' default scrape timeout, so that a scrape can still report it as down. */
const REGISTRY_TIMEOUT_MS = 5000;

/** A few names end with no change to the catalog, so a report is not reused for ever. */
const REPORT_LIFETIME_MS = 5 * 60_000;
const MAX_REPORTS_KEPT = 32;

/** A quiet fleet's Registry loses its memory between scrapes, so the isolate keeps each scope's report too. */
const reportsByView = new WeakMap<CatalogView, Map<string, { names: NameHealthReport; until: number }>>();

/** Gives the text of `/metrics`. */
export async function scrape(c: RequestContext): Promise<string> {
  const scope = Scope.of(c.var.grant);
  const scraped = await withTimeout(systemClock, REGISTRY_TIMEOUT_MS, askRegistry(c, scope)).catch((error) => {
    if (isProblem(error, 'unauthorized', 'forbidden')) throw error;
    return undefined;
  });
  return prometheusText(workerMetrics((await viewOf(c)).catalog, scraped, scope, c.env));
}

async function askRegistry(c: RequestContext, scope: Scope): Promise<Scraped> {
  // This call comes first because it brings the newest catalog.
  const registry = await c.var.callRegistry('metrics');
  const view = await viewOf(c);
  const reports = reportsByView.get(view) ?? new Map();
  const kept = reports.get(scope.key);
  if (kept && Date.now() < kept.until) return { registry, names: kept.names };

  const names = await c.var.callRegistry('nameHealth');
  if (reports.size >= MAX_REPORTS_KEPT) reports.clear();
  reportsByView.set(view, reports.set(scope.key, { names, until: Date.now() + REPORT_LIFETIME_MS }));
  return { registry, names };
}
