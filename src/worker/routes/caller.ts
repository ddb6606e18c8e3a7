// Finds out who is calling a route, and what they may do.

import type { Context, MiddlewareHandler, Next } from 'hono';
import { isProblem, Problem } from '../../api/problem.ts';
import type { CallRegistry, Credential } from '../../api/registry.ts';
import { DENIAL_INTERVAL_MS } from '../../api/reports.ts';
import { systemClock, withTimeout } from '../../base/time.ts';
import { clusterId } from '../../config/fields.ts';
import { FIRST_ADMIN, type Grant, pushGrant, requireRole } from '../../registry/roles.ts';
import type { CatalogView } from '../../resolver/catalog-view.ts';
import type { Role } from '../../snapshot/catalog.ts';
import { sha256 } from '../../snapshot/manifest.ts';
import { headerToken, recognise, requireSetUp, unauthorized } from '../access.ts';
import type { Env } from '../env.ts';
import { looksLikeJwt, verifyIdentity } from '../identity.ts';
import { isolateOf } from '../isolate.ts';
import { checkProxyToken, rememberedProxyGrant } from '../proxy-tokens.ts';

export interface AppEnv {
  Bindings: Env;
  /** These are set once the caller's token is checked. `callRegistry` calls on that caller's behalf. */
  Variables: { grant: Grant; credential: Credential; callRegistry: CallRegistry };
}

export type RequestContext = Context<AppEnv>;

export async function viewOf(c: RequestContext): Promise<CatalogView> {
  const view = await isolateOf(c.env).replica.catalog.current(c.executionCtx);
  if (!view) throw new Problem('unavailable', 'neither the Registry nor KV has given a catalog: try again shortly');
  return view;
}

async function authorize(c: RequestContext, role: Role): Promise<{ grant: Grant; credential: Credential }> {
  const token = headerToken(c.req.header('authorization'));
  if (!token) throw unauthorized(token);
  const cluster = c.req.param('cluster');
  // The first admin token needs no catalog, so it works even when no store answers.
  const grant = recognise(token, undefined, Date.now()) ?? recognise(token, await viewOf(c), Date.now());
  if (grant) {
    requireRole(grant, role, cluster);
    return { grant, credential: { tokenHash: sha256(token), isFirstAdmin: grant === FIRST_ADMIN } };
  }
  if (!looksLikeJwt(token)) throw unauthorized(token);
  if (role === 'query' || role === 'replica') {
    const view = await viewOf(c);
    const remembered = rememberedProxyGrant(token, view, Date.now());
    const grant = remembered ?? (await checkProxyToken(token, view, c.req.query('cluster')));
    requireRole(grant, role);
    return { grant, credential: grant.proxy as Credential };
  }
  if (role !== 'push' || !cluster) throw unauthorized(token);
  const { issuer, subject } = await verifyIdentity(token, cluster, (await viewOf(c)).identities);
  return { grant: pushGrant(cluster), credential: { cluster, issuer, subject } };
}

/** Checks the caller against this isolate's catalog, so that strangers cost the Registry nothing. */
export function needs(role: Role): MiddlewareHandler<AppEnv> {
  return async (c, next) => {
    requireSetUp(c.env);
    const { grant, credential } = await authorize(c, role);
    const { replica, link } = isolateOf(c.env);
    link.tokenUses.add(grant, Date.now());
    c.set('grant', grant);
    c.set('credential', credential);
    c.set('callRegistry', link.clientFor(replica, credential));
    await next();
  };
}

/** A refusal waits no longer than this for the Registry to note it. */
const NOTE_TIMEOUT_MS = 1000;

/** When this isolate last reported each kind of denial for each cluster, so that strangers cannot flood the Registry. */
const reportedAt = new Map<string, number>();

async function reportDenial(c: RequestContext, cluster: string, isValidToken: boolean): Promise<void> {
  const { replica, link } = isolateOf(c.env);
  if (!(await replica.catalog.current(c.executionCtx))?.clusters.has(cluster)) return;
  const key = `${cluster} ${isValidToken}`;
  if (Date.now() < (reportedAt.get(key) ?? 0) + DENIAL_INTERVAL_MS) return;
  reportedAt.set(key, Date.now());
  const token = headerToken(c.req.header('authorization'));
  const sentToken = token && looksLikeJwt(token) ? 'serviceAccountToken' : 'token';
  const validTokenHash = token && isValidToken ? sha256(token) : undefined;
  await link.clientFor(replica)('noteDenial', { cluster, sent: token ? sentToken : 'nothing', validTokenHash });
}

/** A lost race, a missing shard and a standby's try for the lease are part of the protocol, and are not reported. */
async function report(c: RequestContext, cluster: string): Promise<void> {
  const { error } = c;
  if (isProblem(error, 'unauthorized', 'forbidden')) await reportDenial(c, cluster, error.code === 'forbidden');
  else if (isProblem(c.error, 'invalid', 'too-large', 'unsupported-type', 'other-cluster')) {
    await c.var.callRegistry('noteRefusal', { cluster, code: c.error.code, cause: c.error.message });
  }
}

/** Tells the Registry of a push that was refused. The exporter gets the same reply whether or not that works. */
export async function reportingRefusals(c: RequestContext, next: Next): Promise<void> {
  const cluster = clusterId.safeParse(c.req.param('cluster')).data;
  await next();
  if (!c.error || !cluster) return;
  const reporting = report(c, cluster).catch(() => undefined);
  c.executionCtx.waitUntil(reporting);
  await withTimeout(systemClock, NOTE_TIMEOUT_MS, reporting).catch(() => undefined);
}
