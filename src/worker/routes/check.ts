import type { Context } from 'hono';
import {
  type CheckFacts,
  checkFacts,
  type ProbeResult,
  probeParams,
  probeResult,
  trialReceipt,
  trialUpload,
} from '../../api/check.ts';
import { isProblem, Problem } from '../../api/problem.ts';
import { requireWholeFleet } from '../../api/roles.ts';
import { systemClock, withTimeout } from '../../base/clock.ts';
import { messageOf } from '../../base/errors.ts';
import { kvBudget, rowBudget } from '../../config/resolver.ts';
import { Type } from '../../dns/codes.ts';
import type { CatalogView } from '../../resolver/catalog-view.ts';
import { sha256 } from '../../snapshot/hash.ts';
import { QUERY_DEADLINE_MS } from '../../upstream/budget.ts';
import { exchange } from '../../upstream/exchange.ts';
import { probeIdentity } from '../identity-probe.ts';
import { type App, type AppEnv, endpoint, viewOf } from './endpoint.ts';

const REGISTRY_TIMEOUT_MS = 10_000;
/** An upstream that denies this name has answered too. */
const UPSTREAM_QUESTION = { name: 'example.com', type: Type.A };

async function measureRegistry(c: Context<AppEnv>): Promise<CheckFacts['registry']> {
  // The first call may have to wake the Registry, so the second is the one that is timed.
  const { checkpointLagSeconds, kvWritesToday, rowsWrittenToday } = await c.var.registry.metrics();
  const startedAt = Date.now();
  await c.var.registry.poll();
  return { roundTripMs: Date.now() - startedAt, checkpointLagSeconds, kvWritesToday, rowsWrittenToday };
}

async function factsOf(c: Context<AppEnv>): Promise<CheckFacts> {
  requireWholeFleet(c.var.grant, 'checking the whole deployment');
  const registry = await withTimeout(systemClock, REGISTRY_TIMEOUT_MS, measureRegistry(c)).catch((error) => {
    if (isProblem(error, 'unauthorized', 'forbidden')) throw error;
    return null;
  });
  const view = await viewOf(c);
  return {
    time: new Date().toISOString(),
    selfHosted: Boolean(c.env.KUBEDOH_LOCAL),
    domain: c.env.KUBEDOH_DOMAIN ?? null,
    kvWritesPerDay: kvBudget(view.config, Boolean(c.env.KUBEDOH_NO_KV_QUOTA)),
    registryRowsPerDay: rowBudget(view.config, Boolean(c.env.KUBEDOH_NO_KV_QUOTA)),
    upstreams: view.config.upstreams.length,
    identities: view.identities.map(({ cluster }) => cluster),
    registry,
  };
}

/** An upstream is named by its host alone, since the rest of its URL may hold a token. */
async function probeUpstream(url: string): Promise<ProbeResult> {
  const { host } = new URL(url);
  const startedAt = Date.now();
  try {
    await exchange(url, UPSTREAM_QUESTION, AbortSignal.timeout(QUERY_DEADLINE_MS));
    return { ok: true, detail: `${host} answered in ${Date.now() - startedAt} ms` };
  } catch (error) {
    return { ok: false, detail: `${host} ${messageOf(error)}` };
  }
}

/** Each request probes one item, because Cloudflare limits how many fetches a request may make. */
function addProbe<Item>(
  app: App,
  route: { path: string; summary: string },
  itemsOf: (view: CatalogView) => readonly Item[],
  probe: (item: Item) => Promise<ProbeResult>,
): void {
  const definition = { ...route, method: 'get', role: 'view', params: probeParams, result: probeResult } as const;
  endpoint(app, definition, async (c, { params }) => {
    requireWholeFleet(c.var.grant, 'checking the whole deployment');
    const item = itemsOf(await viewOf(c))[params.index];
    if (item === undefined) throw new Problem('not-found', 'there are not that many: /v1/check counts them');
    return probe(item);
  });
}

export function addCheckRoutes(app: App): void {
  endpoint(
    app,
    { method: 'get', path: '/v1/check', summary: 'Measure the deployment', role: 'view', result: checkFacts },
    factsOf,
  );
  endpoint(
    app,
    {
      method: 'post',
      path: '/v1/check/upload',
      summary: 'Read a body as a push would be read, and keep nothing',
      role: 'view',
      body: trialUpload,
      result: trialReceipt,
    },
    async (_, { body }) => ({ hash: sha256(body.text) }),
  );
  addProbe(
    app,
    { path: '/v1/check/upstreams/{index}', summary: 'Ask one upstream a question' },
    (view) => view.config.upstreams,
    probeUpstream,
  );
  addProbe(
    app,
    { path: '/v1/check/identities/{index}', summary: "Load one identity's keys" },
    (view) => view.identities,
    probeIdentity,
  );
}
