import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Miniflare } from 'miniflare';
import { Pusher } from '../../src/exporter/push.ts';
import { jsonRequest, WorkerClient } from '../../src/node/worker-client.ts';
import { queryBytes, readReply } from './answers.ts';
import { miniflareOptions } from './miniflare-options.ts';
import { snapshotOf } from './objects.ts';
import { cli, later, root, startCli, tempDir, until } from './processes.ts';

export const ADMIN = 'test-admin-token';
export const RESOLVER = { apiVersion: 'kubedoh/v1alpha1', kind: 'ResolverConfiguration' };

/** What tests do with a running Worker. */
export function workerAt(url, adminToken = ADMIN) {
  const client = new WorkerClient({ url, token: async () => adminToken });
  const api = async (method, path, body) =>
    JSON.parse(String(await client.send(jsonRequest({ method, path, body }))) || 'null');
  const env = { KUBEDOH_URL: url, KUBEDOH_TOKEN: adminToken };
  const request = (path, { token = adminToken, headers, ...init } = {}) =>
    fetch(url + path, { ...init, headers: { ...(token && { authorization: `Bearer ${token}` }), ...headers } });
  const post = (body, { path = '/dns-query', ...init } = {}) =>
    request(path, {
      method: 'POST',
      body,
      ...init,
      headers: { 'content-type': 'application/dns-message', ...init.headers },
    });

  return {
    url,
    env,
    client,
    request,
    post,
    api,
    cli: (args, options) => cli(args, { ...options, env: { ...env, ...options?.env } }),
    configure: (config) => api('PUT', '/v1/config', { ...RESOLVER, ...config }),
    token: async (role, cluster) => (await api('POST', '/v1/tokens', { role, cluster })).token,
    show: (cluster) => api('GET', `/v1/clusters/${cluster}`),
    async push(cluster, objects, { force, intervalMs = 3_600_000, ...settings } = {}) {
      const pusher = new Pusher(client, { cluster, intervalMs, force });
      return pusher.push(snapshotOf(objects, settings), await pusher.head());
    },
    async ask(name, type = 'A', { home, namespace, token, fields } = {}) {
      const path = `${home ? `/clusters/${home}` : ''}${namespace ? `/namespaces/${namespace}` : ''}/dns-query`;
      const response = await post(queryBytes(name, type, fields), { path, token });
      if (response.status !== 200) throw new Error(`HTTP ${response.status}: ${await response.text()}`);
      return { ...readReply(await response.bytes()), headers: response.headers };
    },
    checkpointed: () =>
      until(
        async () => /^kubedoh_checkpoint_lag_seconds 0$/m.test(await (await request('/metrics')).text()),
        'a checkpoint',
      ),
  };
}

const UNREACHABLE_REGISTRY = `
  import { DurableObject } from 'cloudflare:workers';
  export { default } from './bundle.js';
  export class Registry extends DurableObject {
    call() { throw new Error('unreachable'); }
    alarm() {}
  }`;

/** The real bundle on workerd, in this process's care. A `wrapper` is a main module that imports it as ./bundle.js. */
export async function startWorker({
  dataDir = tempDir(),
  adminToken = ADMIN,
  registryDown = false,
  port = 0,
  wrapper = registryDown ? UNREACHABLE_REGISTRY : undefined,
  bundle = readFileSync(join(root, 'dist/worker.js'), 'utf8'),
} = {}) {
  const options = miniflareOptions({
    script: wrapper ?? bundle,
    dataDir,
    adminToken,
    host: '127.0.0.1',
    port,
  });
  if (wrapper) options.workers[0].config.manifest.modules['bundle.js'] = { type: 'esm', contents: bundle };
  const logs = [];
  const miniflare = new Miniflare({ ...options, handleStructuredLogs: ({ message }) => logs.push(message) });
  let stopped: Promise<void> | undefined;
  const stop = () => {
    stopped ??= miniflare.dispose();
    return stopped;
  };
  later(stop);
  const { origin } = await miniflare.unsafeGetDirectURL();
  return { ...workerAt(origin), dataDir, logs, stop, kv: () => miniflare.getKVNamespace('SNAPSHOTS') };
}

/** `kubedoh serve`, as a user runs it. */
export async function startServe(
  args = [],
  { dataDir = tempDir(), port = 0, env = { KUBEDOH_ADMIN_TOKEN: ADMIN } } = {},
) {
  const server = startCli(['serve', '--port', port, '--data-dir', dataDir, ...args], { env });
  later(() => server.stop());
  const [, url] = await server.output(/serving on (http:[^,]+)/);
  const tlsUrl = /https:\/\/[\w.]+:\d+/.exec(server.stdout)?.[0];
  return { ...workerAt(url), server, dataDir, tlsUrl, caFile: join(dataDir, 'tls.crt') };
}
