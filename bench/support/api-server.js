import { ingress } from '../../test/support/hostnames.ts';
import { startKubernetes } from '../../test/support/kubernetes.ts';
import { service } from '../../test/support/objects.ts';
import { sleep, until } from '../../test/support/processes.ts';
import { ENDPOINTS_EACH, range, SERVICES, serviceFacts, serviceObjects, surroundings } from './clusters.js';
import { realisticPod } from './pod.js';

/** etcd takes 128 operations in a transaction. */
const PODS_PER_TRANSACTION = 125;
const MAX_CATCH_UP_MS = 600_000;
const PODS_KEY = '/registry/pods/';

let cluster;
let loaded = 0;

async function inParallel(items, work) {
  const queue = items.values();
  await Promise.all(
    range(8).map(async () => {
      for (const item of queue) await work(item);
    }),
  );
}

/** One real API server for all the parts, filled up to `services`. */
export async function apiServerWith(services) {
  if (!cluster) {
    // With all the pods in its cache, the API server's garbage would otherwise fill a small machine's memory.
    cluster = await startKubernetes({ env: { GOMEMLIMIT: '11GiB' } });
    await cluster.apply(surroundings());
  }
  if (loaded < services) console.error(`Loading ${services} services into kube-apiserver`);
  await inParallel(range(services, loaded), (at) => cluster.apply(serviceObjects(at)));
  loaded = Math.max(loaded, services);
  return cluster;
}

/** Puts an Ingress in front of each service, all behind one controller. */
export async function addIngresses() {
  console.error('Loading an Ingress for each service');
  const balancer = ['192.0.2.1'];
  await cluster.apply(service('team-0/controller', { ips: ['10.96.0.80'], endpoints: ['10.127.0.1'], balancer }));
  await inParallel(range(SERVICES), (at) => {
    const { path, host } = serviceFacts(at);
    const [, name] = path.split('/');
    const hostname = `${host}.corp.example`;
    return cluster.apply(ingress(path, { [hostname]: [name] }, { balancer, tls: [hostname] }));
  });
}

const base64 = (text) => Buffer.from(text).toString('base64');

async function callEtcd(method, body) {
  const response = await fetch(`${cluster.etcdUrl}/v3/kv/${method}`, { method: 'POST', body: JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok) throw new Error(`etcd: ${text}`);
}

/** Puts a pod behind each endpoint. They go straight into etcd, which is much quicker. */
export async function addPods() {
  console.error('Loading a pod for each endpoint');
  await inParallel(range((SERVICES * ENDPOINTS_EACH) / PODS_PER_TRANSACTION), (batch) => {
    const pods = range((batch + 1) * PODS_PER_TRANSACTION, batch * PODS_PER_TRANSACTION).map(realisticPod);
    const put = (pod) => ({
      key: base64(`${PODS_KEY}${pod.metadata.namespace}/${pod.metadata.name}`),
      value: base64(JSON.stringify(pod)),
    });
    return callEtcd('txn', { success: pods.map((pod) => ({ requestPut: put(pod) })) });
  });
}

async function changeOnePod() {
  const { namespace, name } = realisticPod(0).metadata;
  const status = { message: `changed at ${Date.now()}` };
  return cluster.request('PATCH', `/api/v1/namespaces/${namespace}/pods/${name}/status`, { status });
}

/** Waits until the API server's cache has every pod. */
export async function untilPodsAreCached() {
  const { namespace, name, resourceVersion } = (await changeOnePod()).metadata;
  const path = `/api/v1/namespaces/${namespace}/pods/${name}?resourceVersion=${resourceVersion}`;
  await until(() => cluster.request('GET', path), "the API server's cache", MAX_CATCH_UP_MS);
}

/** Changes one pod's status each second while `work` runs. No cluster of this size is ever still. */
export async function whilePodsChange(work) {
  let isDone = false;
  const working = work().finally(() => {
    isDone = true;
  });
  const keepChanging = async () => {
    while (!isDone) await Promise.all([changeOnePod(), sleep(1000)]);
  };
  const [result] = await Promise.all([working, keepChanging()]);
  return result;
}
