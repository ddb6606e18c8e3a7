// Answers what `kubedoh check` asks the Worker, because only the Worker can see it.

import { createPublicKey, type JsonWebKey } from 'node:crypto';
import type { InputOf } from '../../api/operations.ts';
import { isProblem, Problem } from '../../api/problem.ts';
import type { CheckFacts, ProbeResult, TrialReceipt } from '../../api/reports.ts';
import { readLimited } from '../../base/bounded-input.ts';
import { messageOf } from '../../base/errors.ts';
import { systemClock, withTimeout } from '../../base/time.ts';
import { type ClusterIdentity, kvBudget, rowBudget } from '../../config/resolver.ts';
import { Type } from '../../dns/codes.ts';
import { exchange } from '../../resolver/upstreams/exchange.ts';
import { QUERY_DEADLINE_MS } from '../../resolver/upstreams/race.ts';
import { sha256 } from '../../snapshot/manifest.ts';
import { subrequestHeaders } from '../isolate.ts';
import { type RequestContext, viewOf } from './caller.ts';

/** This is as long as a push waits for an issuer. */
const ISSUER_TIMEOUT_MS = 5000;
const MAX_KEY_SET_BYTES = 1024 * 1024;

function isPublicKey(key: unknown): boolean {
  try {
    createPublicKey({ key: key as JsonWebKey, format: 'jwk' });
    return true;
  } catch {
    return false;
  }
}

function verdictOn(keys: unknown, source: string): ProbeResult {
  const count = Array.isArray(keys) ? keys.filter(isPublicKey).length : 0;
  if (count === 0) return { ok: false, detail: `${source} has no usable key` };
  return { ok: true, detail: `${source} has ${count} usable ${count === 1 ? 'key' : 'keys'}` };
}

/** Loads an identity's keys afresh, past the cache that pushes use. The result never repeats a URL's path. */
async function probeIdentity({ jwks, jwksUri = '' }: ClusterIdentity): Promise<ProbeResult> {
  if (jwks) return verdictOn(jwks.keys, 'the stored identity');
  const issuer = `the issuer at ${new URL(jwksUri).host}`;
  try {
    const signal = AbortSignal.timeout(ISSUER_TIMEOUT_MS);
    const response = await fetch(jwksUri, { headers: subrequestHeaders(), redirect: 'manual', signal });
    const body = await readLimited(response.body, MAX_KEY_SET_BYTES);
    if (response.status !== 200) return { ok: false, detail: `${issuer} answered HTTP ${response.status}` };
    return verdictOn(JSON.parse(new TextDecoder().decode(body))?.keys, issuer);
  } catch (error) {
    return { ok: false, detail: `${issuer} ${error instanceof SyntaxError ? 'sent no keys' : 'could not be reached'}` };
  }
}

const REGISTRY_TIMEOUT_MS = 10_000;
/** An upstream that denies this name has answered too. */
const UPSTREAM_QUESTION = { name: 'example.com', type: Type.A };

async function measureRegistry(c: RequestContext): Promise<CheckFacts['registry']> {
  // The first call may have to wake the Registry, so the second is the one that is timed.
  const { checkpointLagSeconds, kvWritesToday, rowsWrittenToday } = await c.var.callRegistry('metrics');
  const startedAt = Date.now();
  await c.var.callRegistry('poll');
  return { roundTripMs: Date.now() - startedAt, checkpointLagSeconds, kvWritesToday, rowsWrittenToday };
}

export async function check(c: RequestContext): Promise<CheckFacts> {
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
    await exchange(url, UPSTREAM_QUESTION, AbortSignal.timeout(QUERY_DEADLINE_MS), subrequestHeaders());
    return { ok: true, detail: `${host} answered in ${Date.now() - startedAt} ms` };
  } catch (error) {
    return { ok: false, detail: `${host} ${messageOf(error)}` };
  }
}

/** Each request checks one upstream or identity, because Cloudflare limits how many fetches a request may make. */
function itemAt<Item>(items: readonly Item[], index: number): Item {
  const item = items[index];
  if (item === undefined) throw new Problem('not-found', 'there are not that many: /v1/check counts them');
  return item;
}

export async function checkUpstream(c: RequestContext, { index }: InputOf<'checkUpstream'>): Promise<ProbeResult> {
  return probeUpstream(itemAt((await viewOf(c)).config.upstreams, index));
}

export async function checkIdentity(c: RequestContext, { index }: InputOf<'checkIdentity'>): Promise<ProbeResult> {
  return probeIdentity(itemAt((await viewOf(c)).identities, index));
}

export async function checkUpload(_: RequestContext, { text }: InputOf<'checkUpload'>): Promise<TrialReceipt> {
  return { hash: sha256(text) };
}
