import { beforeAll, expect, test } from 'vitest';
import { dashed, reverseName } from '../../src/dns/address.ts';
import { CONFORMANCE_CASES, CONFORMANCE_OBJECTS } from '../support/answers.ts';
import { askPlain, startCoreDns } from '../support/coredns.ts';
import { startFaultyProxy } from '../support/faulty-proxy.ts';
import { startKubernetes, TOKENS } from '../support/kubernetes.ts';
import { alias, manyServices, namespace, pod, service } from '../support/objects.ts';
import { cli, freePort, tempFile } from '../support/processes.ts';
import { describeWith, KUBERNETES } from '../support/programs.ts';
import { randomCluster } from '../support/random-cluster.ts';
import { startServe } from '../support/worker.ts';

/** Every name that the objects suggest, and near misses, with the types at which CoreDNS is known to be right. */
function questionsAbout(objects) {
  const questions = [];
  const add = (name, ...types) => questions.push(...types.map((type) => `${name} ${type}`));
  for (const { kind, metadata, spec, endpoints, status } of objects) {
    const zone = `${metadata.namespace}.svc.cluster.local`;
    if (kind === 'Namespace') add(`${metadata.name}.svc.cluster.local`, 'A');
    if (kind === 'Service' && spec.externalName) add(`${metadata.name}.${zone}`, 'CNAME', 'A', 'AAAA');
    if (kind === 'Service' && !spec.externalName) {
      add(`${metadata.name}.${zone}`, 'A', 'AAAA', 'SRV');
      add(`no-${metadata.name}.${zone}`, 'A');
      for (const port of ['_http._tcp', '_dns._udp', '_dns._tcp', '_signal._sctp'])
        add(`${port}.${metadata.name}.${zone}`, 'SRV');
      for (const ip of spec.clusterIPs) if (ip !== 'None') add(reverseName(ip), 'PTR');
    }
    for (const {
      addresses: [address],
      hostname,
    } of endpoints ?? []) {
      for (const label of [dashed(address), hostname ?? 'host-0'])
        add(`${label}.${metadata.labels['kubernetes.io/service-name']}.${zone}`, 'A', 'AAAA');
      add(reverseName(address), 'PTR');
    }
    if (kind === 'Pod') add(`${dashed(status.podIPs[0].ip)}.${metadata.namespace}.pod.cluster.local`, 'A', 'AAAA');
  }
  return [...new Set(questions)].map((question) => question.split(' '));
}

/** Gives the addresses of one type that a Service's name has. */
function addressesOf({ metadata, spec }, type, objects) {
  const isOwnSlice = (object) =>
    object.kind === 'EndpointSlice' &&
    object.metadata.namespace === metadata.namespace &&
    object.metadata.labels['kubernetes.io/service-name'] === metadata.name;
  const ready = objects
    .filter(isOwnSlice)
    .flatMap(({ endpoints }) => endpoints.filter(({ conditions }) => conditions.ready));
  const all = spec.clusterIP === 'None' ? ready.flatMap(({ addresses }) => addresses) : spec.clusterIPs;
  return { exists: all.length > 0, addresses: all.filter((address) => address.includes(':') === (type === 'AAAA')) };
}

/**
 * CoreDNS drops a CNAME whose target is missing, lacks the type, or loops. For such a question this works out the
 * right answer from the objects alone. For any other it gives nothing, and CoreDNS is the judge.
 */
function answerThatCoreDnsLacks(objects, name, type) {
  const serviceNamed = (wanted) =>
    objects.find(
      ({ kind, metadata }) =>
        kind === 'Service' && `${metadata.name}.${metadata.namespace}.svc.cluster.local` === wanted,
    );
  let service = serviceNamed(name);
  if (type === 'CNAME' || !service?.spec.externalName) return undefined;

  const targets = [];
  while (service?.spec.externalName) {
    if (targets.includes(service.spec.externalName)) return 'SERVFAIL -';
    targets.push(service.spec.externalName);
    service = serviceNamed(service.spec.externalName);
  }
  const { exists, addresses = [] } = service ? addressesOf(service, type, objects) : {};
  if (addresses.length > 0) return undefined;
  const chain = targets.map((target) => `CNAME ${target}`).sort();
  return `${exists ? 'NOERROR' : 'NXDOMAIN'} ${chain.join(' | ')}`;
}

/** These give every way for a chain of CNAMEs to end, which the random clusters may not. */
const ALIASES = [
  namespace('alias'),
  service('alias/ipv4', { ips: ['10.96.250.1'] }),
  service('alias/unready', { endpoints: ['!10.244.250.1'] }),
  Object.entries({ near: 'ipv4', far: 'near', dangling: 'missing', empty: 'unready', ping: 'pong', pong: 'ping' }).map(
    ([name, target]) => alias(`alias/${name}`, `${target}.alias.svc.cluster.local`),
  ),
];

describeWith([...KUBERNETES, 'coredns'], 'a one-shot export of a real API server', () => {
  let cluster;
  let worker;
  const exportFrom = (kubeconfig, ...args) =>
    worker.cli(['export', '--cluster', 'real', '--kubeconfig', kubeconfig, ...args]);

  beforeAll(async () => {
    [cluster, worker] = await Promise.all([
      startKubernetes(),
      startServe(['--federations', 'myfederation=example.com']),
    ]);
    await cluster.apply(
      CONFORMANCE_OBJECTS.filter(({ metadata }) => !['default', 'kube-system', 'kubernetes'].includes(metadata.name)),
    );
  });

  test('passes the conformance cases, and answers a federation name with its zone', async () => {
    expect(await exportFrom(cluster.kubeconfig)).toMatchObject({ code: 0 });
    for (const { name, type, expected } of CONFORMANCE_CASES)
      expect(`${name} ${(await worker.ask(name, type)).text}`).toBe(`${name} ${expected}`);
    expect((await worker.ask('mysvc.myns.myfederation.svc.cluster.local')).text).toBe(
      'NOERROR CNAME mysvc.myns.myfederation.svc.us-east1-b.example.com',
    );
    expect((await worker.show('real')).uid).toBe(
      (await cluster.request('GET', '/api/v1/namespaces/kube-system')).metadata.uid,
    );
  });

  test('answers as CoreDNS does for seeded random clusters', async () => {
    const objects = [ALIASES, [11, 12, 13].map((seed) => randomCluster(seed))].flat(Infinity);
    await cluster.apply(objects);
    expect(await exportFrom(cluster.kubeconfig)).toMatchObject({ code: 0 });
    const port = await freePort();
    await startCoreDns(
      `.:${port} {\n bind 127.0.0.1\n kubernetes cluster.local in-addr.arpa ip6.arpa {\n kubeconfig ${cluster.kubeconfig} test\n pods verified\n }\n}`,
    );
    await expect.poll(async () => (await askPlain(port, 'web.shop.svc.cluster.local')).rcode).toBe('NOERROR');

    const differences = [];
    const questions = questionsAbout(objects);
    for (const [name, type] of questions) {
      const expected = answerThatCoreDnsLacks(objects, name, type) ?? (await askPlain(port, name, type)).text;
      const { text } = await worker.ask(name, type);
      if (text !== expected) differences.push(`${name} ${type}: ${text}, not ${expected}`);
    }
    expect(differences).toEqual([]);
    expect(questions.length).toBeGreaterThan(1000);
  });

  test('finds the cluster domain in ConfigMaps, and passes over those that RBAC forbids', async () => {
    const configMap = (name, data) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name, namespace: 'kube-system' },
      data,
    });
    const domain = async (kubeconfig) =>
      JSON.parse((await cli(['domain', '--kubeconfig', kubeconfig, '-o', 'json'])).stdout);
    const maps = [
      configMap('kubeadm-config', { ClusterConfiguration: 'networking:\n  dnsDomain: kubeadm.local\n' }),
      configMap('coredns', { Corefile: '.:53 {\n kubernetes one.local two.local in-addr.arpa\n}' }),
    ];
    await cluster.apply(maps[0]);
    expect(await domain(cluster.kubeconfig)).toMatchObject({ domain: 'kubeadm.local' });
    await cluster.apply(maps[1]);
    expect(await domain(cluster.kubeconfigFor(TOKENS.nobody))).toMatchObject({
      domain: 'cluster.local',
      source: 'default',
    });
    await exportFrom(cluster.kubeconfig);
    expect(await worker.api('GET', '/v1/clusters/real/dns?namespace=shop')).toMatchObject({
      domains: ['one.local', 'two.local'],
      source: 'coredns ConfigMap',
      search: ['shop.svc.one.local', 'svc.one.local', 'one.local'],
    });
    await cluster.remove(maps);
  });

  test("takes credentials from a kubeconfig's exec plugin", async () => {
    const credential = {
      apiVersion: 'client.authentication.k8s.io/v1',
      kind: 'ExecCredential',
      status: { token: TOKENS.admin },
    };
    const kubeconfig = tempFile('kubeconfig', {
      clusters: [{ name: 'c', cluster: { server: cluster.url, 'certificate-authority': cluster.caFile } }],
      users: [
        {
          name: 'u',
          user: { exec: { apiVersion: credential.apiVersion, command: 'echo', args: [JSON.stringify(credential)] } },
        },
      ],
      contexts: [{ name: 'plugin', context: { cluster: 'c', user: 'u' } }],
    });
    expect(await exportFrom(kubeconfig, '--context', 'plugin', '--dry-run')).toMatchObject({ code: 0 });
    expect(await exportFrom(kubeconfig)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/--context \(it has plugin\)/),
    });
  });

  test('pages, honours Retry-After, restarts an expired list, and survives a cut-off page', async () => {
    await cluster.apply(namespace('bulk'));
    for (const part of Map.groupBy(manyServices(520), (_, at) => at >> 4).values())
      await Promise.all(part.map((each) => cluster.apply(each)));
    const proxy = await startFaultyProxy(cluster);
    const faults = [
      [(url) => url.pathname.endsWith('/nodes'), (response) => response.writeHead(429, { 'retry-after': '2' }).end()],
      [(url) => url.searchParams.has('continue'), (response) => response.writeHead(410).end('{"message":"expired"}')],
      [
        (url) => url.pathname.endsWith('/pods'),
        (response) => response.writeHead(200).write('{"items":[', () => response.destroy()),
      ],
    ];
    proxy.fault = (url, response) => faults[0]?.[0](url) && (faults.shift()[1](response) || true);
    const through = JSON.parse((await exportFrom(proxy.kubeconfig, '-o', 'json')).stdout);
    const direct = JSON.parse((await exportFrom(cluster.kubeconfig, '-o', 'json')).stdout);
    expect([faults.length, through.changed, direct.changed, through.manifest]).toEqual([
      0,
      true,
      false,
      direct.manifest,
    ]);
    const [first, second] = proxy.requests.filter(({ url }) => url.pathname.endsWith('/nodes'));
    expect(second.at - first.at).toBeGreaterThanOrEqual(1990);
    expect(proxy.requests.filter(({ url }) => url.pathname.endsWith('/services'))).toHaveLength(4);
  });

  test('a long list of pods comes from the cache, never older than etcd, and in pages if that fails', async () => {
    const annotated = pod('streamed/annotated', ['10.9.0.1', 'fd00:9::1']);
    annotated.metadata.annotations = { 'external-dns.alpha.kubernetes.io/target': '192.0.2.1' };
    await cluster.apply(namespace('streamed'), annotated, pod('streamed/done', ['10.9.0.2'], 'Succeeded'));
    const { resourceVersion } = (await cluster.request('GET', '/api/v1/namespaces/streamed/pods/done')).metadata;
    const dryRun = async (kubeconfig) => JSON.parse((await exportFrom(kubeconfig, '--dry-run', '-o', 'json')).stdout);
    const paged = await dryRun(cluster.kubeconfig);
    expect(JSON.stringify(paged)).toContain('Pod streamed/annotated');

    const proxy = await startFaultyProxy(cluster);
    const isFromCache = (url) => url.searchParams.get('resourceVersionMatch') === 'NotOlderThan';
    const exportWith = async (etcdVersion, cacheFault = () => false) => {
      proxy.requests.length = 0;
      proxy.fault = (url, response) => {
        if (isFromCache(url)) return cacheFault(response);
        if (!url.pathname.endsWith('/pods') || url.searchParams.get('limit') !== '1') return false;
        // The cluster passes for a large one.
        const metadata = { resourceVersion: etcdVersion, remainingItemCount: 150_000 };
        return response.end(JSON.stringify({ metadata, items: [] }));
      };
      expect(await dryRun(proxy.kubeconfig)).toEqual(paged);
      return { streams: proxy.requests.filter(({ url }) => isFromCache(url)).length, paged: proxy.listings('pods') };
    };
    expect(await exportWith(resourceVersion)).toEqual({ streams: 1, paged: 0 });
    const beyondTheCache = String(Number(resourceVersion) + 1_000_000);
    expect(await exportWith(beyondTheCache)).toEqual({ streams: 1, paged: 1 });
    const cutOff = (response) => response.end('k8s\0\x12\x40\x0a\x03\x12\x017');
    expect(await exportWith(resourceVersion, cutOff)).toEqual({ streams: 1, paged: 1 });
  });

  test('never pushes a partial listing', async () => {
    const { revision } = await worker.show('real');
    const proxy = await startFaultyProxy(cluster);
    proxy.fault = (url, response) =>
      url.pathname.endsWith('/endpointslices') && response.writeHead(403).end('{"message":"forbidden"}');
    expect(await exportFrom(proxy.kubeconfig)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/403.*endpointslices.*RBAC/),
    });
    expect((await worker.show('real')).revision).toBe(revision);
  });
});
