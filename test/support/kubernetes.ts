import { generateKeyPairSync } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { join } from 'node:path';
import { bodyOf, send } from '../../src/node/http.ts';
import { freePort, start, tempDir, tempFile, until } from './processes.ts';

/** Static tokens: one for a cluster admin, and one for a user with no rights. */
export const TOKENS = { admin: 'admin-token', nobody: 'nobody-token' };

function pathOf({ apiVersion, kind, metadata }) {
  const base = apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
  const plural = kind.toLowerCase() + (kind.endsWith('s') ? 'es' : 's');
  return `${base}${metadata.namespace ? `/namespaces/${metadata.namespace}` : ''}/${plural}`;
}

export function multiclusterCrd(kind, version = 'v1alpha1', group = 'multicluster.x-k8s.io') {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: {
      name: `${plural}.${group}`,
      annotations: { 'api-approved.kubernetes.io': 'unapproved, a test' },
    },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, schema }],
    },
  };
}

/** A real kube-apiserver on etcd, with RBAC on. No controllers run, so tests write slices and status themselves. */
export async function startKubernetes({ flags = [], env, issuer = 'https://kubernetes.default.svc' } = {}) {
  const dir = tempDir();
  const [clientPort, peerPort] = [await freePort(), await freePort()];
  const [etcdUrl, peerUrl] = [clientPort, peerPort].map((port) => `http://127.0.0.1:${port}`);
  start('etcd', [
    ...[`--data-dir=${dir}/etcd`, `--listen-client-urls=${etcdUrl}`, `--advertise-client-urls=${etcdUrl}`],
    ...[
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
    ],
    ...['--unsafe-no-fsync', '--quota-backend-bytes=8000000000'],
  ]);
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  writeFileSync(join(dir, 'sa.key'), privateKey.export({ type: 'pkcs1', format: 'pem' }));
  writeFileSync(join(dir, 'tokens.csv'), `${TOKENS.admin},admin,1,system:masters\n${TOKENS.nobody},nobody,2\n`);
  const caFile = join(dir, 'certs/apiserver.crt');
  const agent = new Agent({ keepAlive: true });

  /** Another API server on the same etcd: a way to make changes while the first is down. */
  async function startApiServer(port) {
    const url = `https://127.0.0.1:${port}`;
    const server = start(
      'kube-apiserver',
      [
        ...[
          `--etcd-servers=${etcdUrl}`,
          `--secure-port=${port}`,
          '--bind-address=127.0.0.1',
          '--advertise-address=127.0.0.1',
        ],
        ...['--endpoint-reconciler-type=none', '--authorization-mode=RBAC', `--token-auth-file=${dir}/tokens.csv`],
        ...[
          `--cert-dir=${dir}/certs`,
          '--disable-admission-plugins=ServiceAccount',
          `--service-account-key-file=${dir}/sa.key`,
        ],
        ...[`--service-account-signing-key-file=${dir}/sa.key`, `--service-account-issuer=${issuer}`],
        '--service-cluster-ip-range=10.96.0.0/12,fd00:10:96::/112',
        ...flags,
      ],
      // Collecting garbage less often saves processor time, above all while the server starts.
      { env: { GOGC: '400', ...env } },
    );

    async function request(method, path, body) {
      const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
      const headers = { authorization: `Bearer ${TOKENS.admin}`, 'content-type': type };
      const options = { method, headers, agent, ca: readFileSync(caFile), timeout: 60_000 };
      const response = await send('the API server', new URL(url + path), options, body && JSON.stringify(body));
      const text = String(await bodyOf('the API server', response, Infinity));
      if (response.statusCode >= 300)
        throw Object.assign(new Error(`${method} ${path}: ${text}`), { status: response.statusCode });
      return text.startsWith('{') ? JSON.parse(text) : text;
    }
    const isReady = () =>
      request('GET', '/readyz').then(() => request('GET', '/api/v1/namespaces/default/services/kubernetes'));
    await until(isReady, () => `kube-apiserver:\n${server.stderr.slice(-2000)}`);

    return {
      url,
      server,
      request,
      /** Creates or updates each object, and its status. */
      async apply(...objects) {
        for (const { status, ...object } of objects.flat(Infinity)) {
          const own = `${pathOf(object)}/${object.metadata.name}`;
          const metadata = { ...object.metadata, creationTimestamp: undefined };
          // The API server takes a Service's cluster IP before it notices that the Service exists.
          await request('POST', pathOf(object), { ...object, metadata }).catch((error) => {
            if (error.status !== 409 && !/already allocated/.test(error.message)) throw error;
            return request('PATCH', own, { ...object, metadata });
          });
          if (status && JSON.stringify(status) !== '{"loadBalancer":{}}')
            await request('PATCH', `${own}/status`, { status });
        }
      },
      async remove(...objects) {
        for (const object of objects.flat(Infinity))
          await request('DELETE', `${pathOf(object)}/${object.metadata.name}?gracePeriodSeconds=0`);
      },
    };
  }

  const port = await freePort();
  const api = await startApiServer(port);
  const kubeconfigFor = (token, server = api.url) =>
    tempFile('kubeconfig', {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'test',
      clusters: [{ name: 'test', cluster: { server, 'certificate-authority': caFile } }],
      users: [{ name: 'test', user: { token } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    });
  const serviceAccountToken = async (namespace, name, audiences) =>
    (
      await api.request('POST', `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`, {
        spec: { audiences },
      })
    ).status.token;
  return {
    ...api,
    port,
    etcdUrl,
    caFile,
    privateKey,
    kubeconfig: kubeconfigFor(TOKENS.admin),
    kubeconfigFor,
    serviceAccountToken,
    startApiServer,
  };
}
