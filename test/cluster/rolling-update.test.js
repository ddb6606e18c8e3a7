import { beforeAll, expect, test } from 'vitest';
import { startKubernetes } from '../support/kubernetes.ts';
import { namespace, node, service, slices } from '../support/objects.ts';
import { start, startCli, until } from '../support/processes.ts';
import { describeWith, KUBERNETES } from '../support/programs.ts';
import { startWorker } from '../support/worker.ts';

const ADDRESSES = { old0: '10.1.0.1', old1: '10.1.0.2', new0: '10.1.0.3', new1: '10.1.0.4', west: '10.2.0.1' };
const PODS = ['db-0', 'db-1'];

/**
 * Each row has what happens to a pod, the pods that are then serving, and the pods that then exist. In the middle of the
 * update the new db-1 fails its probe, so that east has nothing left to serve with.
 */
const FIRST_START = [
  ['db-0', 'starts', 'old0', [], ['old0']],
  ['db-0', 'passes', 'old0', ['old0'], ['old0']],
  ['db-1', 'starts', 'old1', ['old0'], ['old0', 'old1']],
  ['db-1', 'passes', 'old1', ['old0', 'old1'], ['old0', 'old1']],
];
const FIRST_POD_UPDATE = [
  ['db-1', 'terminates', 'old1', ['old0'], ['old0', 'old1']],
  ['db-1', 'exits', 'old1', ['old0'], ['old0']],
  ['db-1', 'starts', 'new1', ['old0'], ['old0', 'new1']],
  ['db-1', 'passes', 'new1', ['old0', 'new1'], ['old0', 'new1']],
];
const SECOND_POD_UPDATE = [
  ['db-0', 'terminates', 'old0', ['new1'], ['old0', 'new1']],
  ['db-1', 'fails', 'new1', [], ['old0', 'new1']],
  ['db-0', 'exits', 'old0', [], ['new1']],
  ['db-0', 'starts', 'new0', [], ['new0', 'new1']],
  ['db-0', 'passes', 'new0', ['new0'], ['new0', 'new1']],
  ['db-1', 'passes', 'new1', ['new0', 'new1'], ['new0', 'new1']],
];

/** Only the pods whose number is at least `partition` are updated. */
function statefulSet(space, image, partition = 0) {
  const labels = { app: 'db' };
  // A pod that is bound to a node stays, terminating, until its kubelet removes it.
  const template = { metadata: { labels }, spec: { nodeName: 'n', containers: [{ name: 'db', image }] } };
  const updateStrategy = { type: 'RollingUpdate', rollingUpdate: { partition } };
  const spec = {
    serviceName: 'db',
    replicas: PODS.length,
    selector: { matchLabels: labels },
    template,
    updateStrategy,
  };
  return { apiVersion: 'apps/v1', kind: 'StatefulSet', metadata: { name: 'db', namespace: space }, spec };
}

function answerOf(instances) {
  const records = instances.map((instance) => `A ${ADDRESSES[instance]}`).sort();
  return records.length > 0 ? `NOERROR ${records.join(' | ')}` : 'NXDOMAIN -';
}

describeWith([...KUBERNETES, 'kube-controller-manager'], "a StatefulSet's rolling update", () => {
  let east;
  let worker;
  let markers = 0;
  const answer = async (name) => (await worker.ask(name, 'A', { home: 'east' })).text;

  beforeAll(async () => {
    [east, worker] = await Promise.all([startKubernetes(), startWorker()]);
    await east.apply(node('n', 'us', 'us-1'), service('default/marker'));
    start('kube-controller-manager', [
      `--kubeconfig=${east.kubeconfig}`,
      '--controllers=statefulset,endpointslice',
      '--secure-port=0',
      '--leader-elect=false',
    ]);
    const pace = ['--min-push-interval', '100ms', '--domain', 'cluster.local'];
    const args = [
      'export',
      '--cluster',
      'east',
      '--kubeconfig',
      east.kubeconfig,
      '--watch',
      '--network',
      'default',
      ...pace,
    ];
    await startCli(args, { env: worker.env }).output(/pushed revision/);
  });

  /** No kubelet runs here, so this does its part. It returns when the controller has put the change in every slice. */
  async function playKubelet(space, pod, event, ip) {
    const path = `/api/v1/namespaces/${space}/pods/${pod}`;
    if (event === 'exits') {
      await east.request('DELETE', `${path}?gracePeriodSeconds=0`);
    } else if (event !== 'terminates') {
      const conditions = [{ type: 'Ready', status: event === 'passes' ? 'True' : 'False' }];
      const status = { phase: 'Running', podIP: ip, podIPs: [{ ip }], conditions };
      await until(() => east.request('PATCH', `${path}/status`, { status }), `the controller to create ${pod}`);
    }

    function showsEvent({ endpoints }) {
      const conditions = endpoints?.find(({ addresses }) => addresses[0] === ip)?.conditions;
      if (event === 'exits') return !conditions;
      if (event === 'terminates') return conditions?.terminating;
      return conditions?.serving === (event === 'passes');
    }
    const slicesPath = `/apis/discovery.k8s.io/v1/namespaces/${space}/endpointslices`;
    await until(async () => {
      const { items } = await east.request('GET', slicesPath);
      return items.length === 2 && items.every(showsEvent);
    }, `the slices to show that ${pod} ${event}`);
  }

  /** Some steps should change no answer. A watch keeps its order, so a later slice shows that they have been pushed. */
  async function watcherCaughtUp() {
    const address = `10.9.0.${++markers}`;
    await east.apply(slices('default/marker', [address]));
    await expect.poll(() => answer('marker.default.svc.cluster.local')).toBe(`NOERROR A ${address}`);
  }

  test.for([
    [false, 'plain', '10.96.1.1'],
    [true, 'published', '10.96.1.2'],
  ])('with publishNotReadyAddresses: %s', async ([publishNotReadyAddresses, space, clusterIP]) => {
    const [headless] = service(`${space}/db`, { exported: true });
    const [front] = service(`${space}/front`, { ips: [clusterIP], exported: true });
    for (const { spec } of [headless, front])
      Object.assign(spec, { selector: { app: 'db' }, publishNotReadyAddresses });
    const inWest = { endpoints: [ADDRESSES.west], targetPorts: { http: 80 }, exported: true };
    await worker.push(`west-${space}`, [
      service(`${space}/db`, inWest),
      service(`${space}/front`, { ...inWest, ips: ['10.97.0.1'] }),
    ]);

    async function follow(steps) {
      for (const [pod, event, instance, serving, existing] of steps) {
        await playKubelet(space, pod, event, ADDRESSES[instance]);
        await watcherCaughtUp();
        const published = publishNotReadyAddresses ? existing : serving;
        const isEastHealthy = serving.length > 0;
        const expected = {
          [`db.${space}.svc.cluster.local`]: answerOf(published),
          [`db-0.db.${space}.svc.cluster.local`]: answerOf(published.filter((each) => each.endsWith('0'))),
          [`db-1.db.${space}.svc.cluster.local`]: answerOf(published.filter((each) => each.endsWith('1'))),
          [`db.${space}.svc.clusterset.local`]: answerOf(isEastHealthy ? [...published, 'west'] : ['west']),
          [`front.${space}.svc.clusterset.local`]: isEastHealthy ? `NOERROR A ${clusterIP}` : answerOf(['west']),
        };
        for (const [name, text] of Object.entries(expected)) {
          expect(await answer(name), `${name} after ${instance} ${event}`).toBe(text);
        }
      }
    }

    await east.apply(namespace(space), headless, front, statefulSet(space, 'db:1'));
    await follow(FIRST_START);
    // Without a partition, db-0 would start to terminate as soon as the new db-1 passed, before the answers were read.
    await east.apply(statefulSet(space, 'db:2', 1));
    await follow(FIRST_POD_UPDATE);
    await east.apply(statefulSet(space, 'db:2'));
    await follow(SECOND_POD_UPDATE);
    const { items } = await east.request('GET', `/api/v1/namespaces/${space}/pods`);
    expect(items.map(({ spec }) => spec.containers[0].image)).toEqual(['db:2', 'db:2']);
  });
});
