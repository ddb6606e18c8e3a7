// What the Worker is given by Cloudflare or by `kubedoh serve`.

import type { RegistryCall, RegistryReply } from '../api/registry.ts';
import { USER_AGENT } from '../base/version.ts';
import type { RequestHeaders } from '../resolver/upstreams/exchange.ts';

/** This is the part of the Durable Object that an isolate calls. */
export interface RegistryObject extends Rpc.DurableObjectBranded {
  call(call: RegistryCall): Promise<RegistryReply>;
  flushToKv(): Promise<void>;
}

/** In this header, an isolate tells the Registry whose socket it is passing on. */
export const SUBSCRIBER_HEADER = 'kubedoh-subscriber';

export interface Env {
  SNAPSHOTS: KVNamespace;
  REGISTRY: DurableObjectNamespace<RegistryObject>;
  KUBEDOH_ADMIN_TOKEN?: string;
  /** `kubedoh deploy` sets these two from `--location` and `--domain`. */
  KUBEDOH_LOCATION?: DurableObjectLocationHint;
  KUBEDOH_DOMAIN?: string;
  /** `kubedoh deploy` makes a new key each time, with which the Worker proves that it is the one just uploaded. */
  KUBEDOH_PROOF_KEY?: string;
  /** Set by `kubedoh serve`, whose KV never lags, and whose `request.cf` is not Cloudflare's. */
  KUBEDOH_LOCAL?: string;
  /** `kubedoh serve` sets this, because Cloudflare's price for writes does not apply to it. */
  KUBEDOH_NO_KV_QUOTA?: string;
  /** `kubedoh serve --bucket` sets this, and asks for /readyz every second, which then loads new shards. */
  KUBEDOH_READ_AHEAD?: string;
  /** `kubedoh serve` sets this while the Registry's files are damaged, or their disk is full. */
  KUBEDOH_KV_ONLY?: string;
  /** `kubedoh serve` describes its TLS port here, as a `ServeTls` in JSON. */
  KUBEDOH_TLS?: string;
}

export function adminTokenOf(env: Env): string | undefined {
  return env.KUBEDOH_ADMIN_TOKEN?.trim() || undefined;
}

/**
 * Gives the headers of every fetch. On Cloudflare, the client's address may be put in two headers unless they are set.
 * From anywhere else, Cloudflare refuses a request that has `cf-connecting-ip`, with error 1000.
 */
export function subrequestHeadersOf(env: Env): RequestHeaders {
  const headers = { 'user-agent': USER_AGENT, 'x-real-ip': '0.0.0.0' };
  return env.KUBEDOH_LOCAL ? headers : { ...headers, 'cf-connecting-ip': '0.0.0.0' };
}
