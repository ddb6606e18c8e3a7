import type { Registry } from './registry-object.ts';

export interface Env {
  SNAPSHOTS: KVNamespace;
  REGISTRY: DurableObjectNamespace<Registry>;
  KUBEDOH_ADMIN_TOKEN?: string;
  /** Set by `kubedoh serve`, whose KV never lags. */
  KUBEDOH_LOCAL?: string;
}

export function adminTokenOf(env: Env): string | undefined {
  return env.KUBEDOH_ADMIN_TOKEN?.trim() || undefined;
}
