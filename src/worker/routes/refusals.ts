import type { Next } from 'hono';
import { isProblem } from '../../api/problem.ts';
import { DENIAL_INTERVAL_MS } from '../../api/reports.ts';
import { systemClock, withTimeout } from '../../base/clock.ts';
import { clusterId } from '../../config/fields.ts';
import { sha256 } from '../../snapshot/manifest.ts';
import { headerToken } from '../access.ts';
import { looksLikeJwt } from '../identity.ts';
import { isolateOf } from '../isolate.ts';
import type { RequestContext } from './caller.ts';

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
