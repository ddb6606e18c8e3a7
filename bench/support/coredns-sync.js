import { dashed } from '../../src/dns/address.ts';
import { askPlain } from '../../test/support/coredns.ts';
import { freePort, start, tempFile, until } from '../../test/support/processes.ts';
import { SERVICES, serviceFacts } from './clusters.js';
import { peakMibOf } from './memory.js';

const MAX_SYNC_MS = 600_000;

/** CoreDNS asks for protobuf, as it does in a pod, only if it has no kubeconfig. It then has no token either. */
export function admitCoreDns(cluster) {
  const apiGroup = 'rbac.authorization.k8s.io';
  const common = { apiVersion: `${apiGroup}/v1`, metadata: { name: 'coredns' } };
  const resources = ['namespaces', 'services', 'endpoints', 'endpointslices', 'pods'];
  const discovery = { nonResourceURLs: ['/api', '/api/*', '/apis', '/apis/*'], verbs: ['get'] };
  return cluster.apply(
    { ...common, kind: 'ClusterRole', rules: [{ apiGroups: ['*'], resources, verbs: ['list', 'watch'] }, discovery] },
    {
      ...common,
      kind: 'ClusterRoleBinding',
      roleRef: { apiGroup, kind: 'ClusterRole', name: 'coredns' },
      subjects: [{ apiGroup, kind: 'User', name: 'system:anonymous' }],
    },
  );
}

/** Measures CoreDNS from its start until it is ready, and checks that it then knows a pod. */
export async function syncCoreDns(cluster) {
  const [port, readyPort] = [await freePort(), await freePort()];
  const corefile = `.:${port} {
    bind 127.0.0.1
    ready 127.0.0.1:${readyPort}
    kubernetes cluster.local {
      endpoint ${cluster.url}
      tls ${cluster.caFile} ${cluster.caFile.replace(/crt$/, 'key')} ${cluster.caFile}
      pods verified
    }
  }`;
  const startedAt = performance.now();
  const server = start('coredns', ['-conf', tempFile('Corefile', corefile)]);
  const isReady = async () => (await (await fetch(`http://127.0.0.1:${readyPort}/ready`)).text()) === 'OK';
  await until(isReady, () => `CoreDNS:\n${server.stdout.slice(-2000)}${server.stderr.slice(-2000)}`, MAX_SYNC_MS);
  const seconds = (performance.now() - startedAt) / 1000;

  const { path, endpoints } = serviceFacts(SERVICES - 1);
  const name = `${dashed(endpoints[0])}.${path.split('/')[0]}.pod.cluster.local`;
  const reply = JSON.stringify(await askPlain(port, name, 'A'));
  if (!reply.includes(endpoints[0])) throw new Error(`CoreDNS is ready, but answers ${name} with ${reply}`);
  const peakMib = peakMibOf(server.pid);
  await server.stop('SIGKILL');
  return { seconds, peakMib };
}
