import type { MiniflareOptions } from 'miniflare';

/** These mirror wrangler.toml, and a test keeps them equal. The names also say where a data directory keeps things. */
export const WORKER_NAME = 'kubedoh';
export const COMPATIBILITY_DATE = '2026-12-01';

export interface RuntimeOptions {
  script: string;
  dataDir: string;
  adminToken: string | undefined;
  host: string;
  port: number;
  /** The Registry then refuses every call, so that it never takes a push into a temporary copy of KV. */
  kvOnly?: boolean;
}

export function miniflareOptions(options: RuntimeOptions): MiniflareOptions {
  const { script, dataDir, adminToken, host, port, kvOnly } = options;
  return {
    // Miniflare's own port is slow and trusts MF-* headers, so it stays on loopback and clients get a direct socket.
    host: '127.0.0.1',
    port: 0,
    cf: false,
    telemetry: { enabled: false },
    enableDevRegistry: false,
    logRequests: false,
    resourcePersistencePath: dataDir,
    workers: [
      {
        config: {
          name: WORKER_NAME,
          compatibilityDate: COMPATIBILITY_DATE,
          manifest: {
            mainModule: 'worker.js',
            modulesRoot: dataDir,
            modules: { 'worker.js': { type: 'esm', contents: script } },
          },
          env: {
            SNAPSHOTS: { type: 'kv', id: 'SNAPSHOTS' },
            REGISTRY: { type: 'durable-object', worker: WORKER_NAME, exportName: 'Registry' },
            KUBEDOH_LOCAL: { type: 'text', value: 'true' },
            ...(kvOnly && { KUBEDOH_KV_ONLY: { type: 'text', value: 'true' } }),
            ...(adminToken && { KUBEDOH_ADMIN_TOKEN: { type: 'text', value: adminToken } }),
          },
          exports: { Registry: { type: 'durable-object', storage: 'sqlite' } },
        },
        dev: { unsafeDirectSockets: [{ host, port }] },
      },
    ],
  };
}
