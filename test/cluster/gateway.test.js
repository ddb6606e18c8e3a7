import { beforeAll, expect, test } from 'vitest';
import { GATEWAY_GROUP, gateway, gatewayCrd, listenerSet, reference, route } from '../support/gateways.ts';
import { ingress } from '../support/hostnames.ts';
import { startKubernetes, TOKENS } from '../support/kubernetes.ts';
import { namespace, service, slices } from '../support/objects.ts';
import { mustRun, startCli, until } from '../support/processes.ts';
import { describeWith, KUBERNETES } from '../support/programs.ts';
import { startWorker } from '../support/worker.ts';

const RBAC = 'rbac.authorization.k8s.io';
const PLACE = ['--domain', 'cluster.local', '--zone', 'us-1', '--region', 'us'];
const [EAST, WEST] = ['A 192.0.2.1', 'A 192.0.2.2'];

/** These are the rights that the chart of 0.1.0 gave. */
const RELEASED_RULES = [
  { apiGroups: [''], resources: ['namespaces', 'nodes', 'services', 'pods'] },
  { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'] },
  { apiGroups: ['multicluster.x-k8s.io'], resources: ['serviceexports', 'serviceimports'] },
];
const gatewayRule = (...resources) => ({ apiGroups: [GATEWAY_GROUP], resources });

// The tests share two API servers and run in order. The first installs the CRDs that the others use.
describeWith([...KUBERNETES, 'kubectl'], 'hostnames from real API servers', () => {
  let east;
  let west;
  let worker;

  const answer = async (name) => (await worker.ask(`${name}.corp.example`)).text;
  const eventually = (name, ...records) => expect.poll(() => answer(name)).toBe(`NOERROR ${records.join(' | ')}`);
  const exportArgs = (cluster, kubeconfig) => ['export', '--cluster', cluster, '--kubeconfig', kubeconfig, ...PLACE];
  const watch = (cluster, kubeconfig, ...args) =>
    startCli(
      [...exportArgs(cluster, kubeconfig), '--watch', '--interval', '4s', '--min-push-interval', '0s', ...args],
      {
        env: worker.env,
      },
    );
  const exportAsNobody = (...args) => worker.cli([...exportArgs('west', west.kubeconfigFor(TOKENS.nobody)), ...args]);

  /** Applies objects whose CRDs may not be served yet. */
  const applyOnceServed = (...objects) => until(() => west.apply(objects).then(() => true), 'the CRDs to be served');

  /** Sets the rights of the user `nobody` in west, across the cluster or in one namespace. */
  async function grant(rules, inNamespace) {
    const kind = inNamespace ? 'Role' : 'ClusterRole';
    const common = { apiVersion: `${RBAC}/v1`, metadata: { name: 'exporter', namespace: inNamespace } };
    const subjects = [{ apiGroup: RBAC, kind: 'User', name: 'nobody' }];
    await west.apply(
      { ...common, kind, rules: rules.map((rule) => ({ ...rule, verbs: ['list', 'watch'] })) },
      { ...common, kind: `${kind}Binding`, roleRef: { apiGroup: RBAC, kind, name: 'exporter' }, subjects },
    );
  }

  /** The API server takes a moment to act on new rights. */
  function untilAllowed(allowed, resource, inNamespace) {
    const resourceAttributes = { verb: 'list', group: GATEWAY_GROUP, resource, namespace: inNamespace };
    const review = () =>
      west.request('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', {
        spec: { user: 'nobody', resourceAttributes },
      });
    return until(async () => (await review()).status.allowed === allowed, `the rights to ${resource}`);
  }

  async function startAfresh() {
    worker = await startWorker();
    await worker.configure({ hostZones: [{ domain: 'corp.example', unclaimed: 'nxdomain' }] });
  }

  beforeAll(async () => {
    [east, west] = await Promise.all([startKubernetes(), startKubernetes()]);
    for (const [at, cluster] of [east, west].entries()) {
      await cluster.apply(
        [namespace('shop'), namespace('infra')],
        service('shop/web', { ips: ['10.96.0.10'], endpoints: ['10.1.0.1'] }),
        service('infra/proxy', { ips: ['10.96.0.11'], endpoints: ['10.1.0.1'], balancer: [`192.0.2.${at + 1}`] }),
      );
    }
    await east.apply(ingress('shop/web', { 'shop.corp.example': ['web'] }));
  });

  test('one hostname, from an Ingress and an HTTPRoute, fails over and comes back', async () => {
    await startAfresh();
    const watchers = [watch('east', east.kubeconfig), watch('west', west.kubeconfig)];
    for (const watcher of watchers) await watcher.output(/pushed revision/);
    await eventually('shop', EAST);

    await west.apply(gatewayCrd('Gateway'), gatewayCrd('HTTPRoute'));
    await applyOnceServed(
      gateway('infra/edge', { addresses: ['192.0.2.2'] }),
      route('shop/web', ['shop.corp.example'], { backends: ['web'] }),
    );
    await eventually('shop', EAST, WEST);

    for (const [id, cluster, other] of [
      ['east', east, WEST],
      ['west', west, EAST],
    ]) {
      const setReady = (path) => (isUp) => cluster.apply(slices(path, [isUp ? '10.1.0.1' : '!10.1.0.1']));
      const setUndrained = (isUp) => worker.cli(['clusters', isUp ? 'undrain' : 'drain', id]);
      for (const setUp of [setReady('shop/web'), setReady('infra/proxy'), setUndrained]) {
        await setUp(false);
        await eventually('shop', other);
        await setUp(true);
        await eventually('shop', EAST, WEST);
      }
    }
    for (const watcher of watchers) await watcher.stop();
  });

  test('older API versions are found, and a watcher, one export and a file agree', async () => {
    await startAfresh();
    await west.apply(gatewayCrd('TLSRoute', 'v1alpha2'), gatewayCrd('ListenerSet'));
    const listenerSets = { from: 'Selector', selector: { matchLabels: { sets: 'yes' } } };
    const parents = [reference('shop/tls', { kind: 'ListenerSet' })];
    await applyOnceServed(
      gateway('infra/edge', { addresses: ['192.0.2.2'], listenerSets }),
      listenerSet('shop/tls', 'infra/edge', { listeners: [{ protocol: 'TLS', hostname: 'db.corp.example' }] }),
      { ...route('shop/db', [], { kind: 'TLSRoute', parents }), apiVersion: `${GATEWAY_GROUP}/v1alpha2` },
    );
    const watcher = watch('west', west.kubeconfig);
    await watcher.output(/pushed revision/);
    await eventually('shop', WEST);
    expect(await answer('db')).toBe('NXDOMAIN -');
    await west.request('PATCH', '/api/v1/namespaces/shop', { metadata: { labels: { sets: 'yes' } } });
    await eventually('db', WEST);
    await watcher.stop();

    expect((await worker.cli(exportArgs('west', west.kubeconfig))).stdout).toMatch(/Unchanged/);
    const kinds = 'namespaces,services,endpointslices,gateways,listenersets,httproutes,tlsroutes';
    const input = await mustRun('kubectl', ['--kubeconfig', west.kubeconfig, 'get', kinds, '-A', '-o', 'json']);
    const fromFile = await worker.cli(['export', '--cluster', 'west', ...PLACE, '--from-file', '-'], { input });
    expect(fromFile.stdout).toMatch(/Unchanged/);
  });

  test("with 0.1.0's rights it warns and goes on, but a right that is lost fails the listing", async () => {
    await startAfresh();
    await grant([...RELEASED_RULES, gatewayRule('grpcroutes')]);
    await untilAllowed(true, 'grpcroutes');
    const { code, stderr } = await exportAsNobody();
    expect(code).toBe(0);
    for (const kind of ['Ingresses', 'Gateways', 'HTTPRoutes'])
      expect(stderr).toMatch(RegExp(`${kind} of .* passed over`));

    await grant([...RELEASED_RULES, gatewayRule('gateways', 'httproutes')]);
    await untilAllowed(true, 'gateways');
    await exportAsNobody();
    await eventually('shop', WEST);

    for (const [kept, lost] of [
      ['gateways', 'httproutes'],
      ['httproutes', 'gateways'],
    ]) {
      await grant([...RELEASED_RULES, gatewayRule(kept)]);
      await untilAllowed(false, lost);
      expect(await exportAsNobody()).toMatchObject({ code: 1, stderr: expect.stringMatching(`${lost}.*read before`) });
      expect(await answer('shop')).toBe(`NOERROR ${WEST}`);
    }
  });

  test('with --namespaces, a Gateway elsewhere is warned of until it can be read, and is then not lost', async () => {
    await startAfresh();
    await grant([]);
    await grant([...RELEASED_RULES, gatewayRule('gateways', 'httproutes')], 'shop');
    await untilAllowed(false, 'httproutes');
    await untilAllowed(true, 'gateways', 'shop');
    const exportShop = (...args) => exportAsNobody('--namespaces', 'shop', ...args);
    const blind = await exportShop();
    expect(blind.code).toBe(0);
    expect(blind.stdout + blind.stderr).toMatch(
      /HTTPRoute shop\/web.*Gateway infra\/edge cannot be read.*list and watch gateways.gateway.networking.k8s.io/,
    );

    await grant([gatewayRule('gateways')]);
    await untilAllowed(true, 'gateways');
    await exportShop();
    await eventually('shop', WEST);
    expect(await worker.show('west')).toMatchObject({ counts: { namespaces: 1 }, warnings: [] });

    await grant([]);
    await untilAllowed(false, 'gateways');
    expect(await exportShop()).toMatchObject({ code: 1, stderr: expect.stringMatching(/read before/) });
    expect(await answer('shop')).toBe(`NOERROR ${WEST}`);
    expect((await exportShop('--force')).code).toBe(0);
  });
});
