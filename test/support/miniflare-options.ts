import { COMPATIBILITY_DATE, WORKER_NAME } from '../../src/server/workerd/config.ts';

/** Miniflare lets a test wrap the Worker and reach into KV. It lays out a data directory as release 0.1.0 did. */
export function miniflareOptions({ script, dataDir, adminToken, host, port }) {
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
            ...(adminToken && { KUBEDOH_ADMIN_TOKEN: { type: 'text', value: adminToken } }),
          },
          exports: { Registry: { type: 'durable-object', storage: 'sqlite' } },
        },
        dev: { unsafeDirectSockets: [{ host, port }] },
      },
    ],
  };
}
