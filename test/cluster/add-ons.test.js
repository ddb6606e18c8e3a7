import { beforeAll, expect, test } from 'vitest';
import {
  ISTIO_SELECTOR,
  ingressRoute,
  istioGateway,
  openshiftRoute,
  TRAEFIK_LABEL,
  traefikService,
  virtualService,
} from '../support/add-ons.ts';
import { gatewayCrd } from '../support/gateways.ts';
import { ingress } from '../support/hostnames.ts';
import { multiclusterCrd, startKubernetes } from '../support/kubernetes.ts';
import { list, namespace, service, slices } from '../support/objects.ts';
import { startCli, tempFile, until } from '../support/processes.ts';
import { describeWith, KUBERNETES } from '../support/programs.ts';
import { startWorker } from '../support/worker.ts';

const [EAST, WEST] = ['A 192.0.2.1', 'A 192.0.2.2'];
const PLACE = ['--domain', 'cluster.local', '--zone', 'us-1', '--region', 'us'];
const inOldVersion = (object) => ({ ...object, apiVersion: 'networking.istio.io/v1alpha3' });

const SOURCES = {
  istio: {
    crds: ['Gateway', 'VirtualService'].map((kind) => multiclusterCrd(kind, 'v1alpha3', 'networking.istio.io')),
    objects: [istioGateway('infra/edge'), virtualService('shop/web', { hosts: ['istio.corp.example'] })].map(
      inOldVersion,
    ),
  },
  traefik: {
    crds: ['IngressRoute', 'TraefikService'].map((kind) => multiclusterCrd(kind, 'v1alpha1', 'traefik.io')),
    objects: [
      traefikService('shop/split', { weighted: { services: [{ name: 'web', weight: 1 }] } }),
      ingressRoute('shop/web', { 'Host(`traefik.corp.example`)': [{ name: 'split', kind: 'TraefikService' }] }),
    ],
  },
  openshift: {
    crds: [gatewayCrd('Route', 'v1', 'route.openshift.io')],
    objects: [
      openshiftRoute('shop/web', [{ host: 'openshift.corp.example' }], { annotations: { target: '192.0.2.2' } }),
    ],
  },
};
const NAMES = Object.keys(SOURCES).map((source) => `${source}.corp.example`);
const WEB = service('shop/web', { ips: ['10.96.0.10'], endpoints: ['10.1.0.1'] });
const CONTROLLER = service('infra/edge', {
  ips: ['10.96.0.11'],
  endpoints: ['10.1.0.2'],
  balancer: ['192.0.2.2'],
  selector: ISTIO_SELECTOR,
  labels: TRAEFIK_LABEL,
});

describeWith(KUBERNETES, 'Istio, Traefik and OpenShift on a real API server', () => {
  let west;
  let worker;

  async function expectAnswers(...records) {
    for (const name of NAMES) {
      await expect
        .poll(async () => (await worker.ask(name)).text, { message: name })
        .toBe(`NOERROR ${records.join(' | ')}`);
    }
  }

  beforeAll(async () => {
    [west, worker] = await Promise.all([startKubernetes(), startWorker()]);
    await worker.configure({ hostZones: [{ domain: 'corp.example', unclaimed: 'nxdomain' }] });
    await worker.push('east', [WEB, ingress('shop/web', Object.fromEntries(NAMES.map((name) => [name, ['web']])))]);
    await west.apply([namespace('shop'), namespace('infra')], WEB, CONTROLLER);
  });

  test('CRDs that come late are found, and each name follows the app behind a healthy controller', async () => {
    const flags = [
      '--kubeconfig',
      west.kubeconfig,
      ...PLACE,
      '--watch',
      '--interval',
      '4s',
      '--min-push-interval',
      '0s',
    ];
    const watcher = startCli(['export', '--cluster', 'west', ...flags], { env: worker.env });
    await watcher.output(/pushed revision/);
    await expectAnswers(EAST);

    await west.apply(Object.values(SOURCES).flatMap(({ crds }) => crds));
    const objects = Object.values(SOURCES).flatMap((source) => source.objects);
    await until(() => west.apply(objects).then(() => true), 'the CRDs to be served');
    await expectAnswers(EAST, WEST);

    await west.apply(slices('shop/web', ['!10.1.0.1']));
    await expectAnswers(EAST);
    await west.apply(slices('shop/web', ['10.1.0.1']));
    await expectAnswers(EAST, WEST);

    await worker.cli(['names', 'drain', NAMES[0], '--cluster', 'west']);
    await expect.poll(async () => (await worker.ask(NAMES[0])).text).toBe(`NOERROR ${EAST}`);
    expect((await worker.ask(NAMES[1])).text).toBe(`NOERROR ${EAST} | ${WEST}`);
    await watcher.stop();
  });

  test('the same objects in a file give the same names', async () => {
    worker = await startWorker();
    await worker.configure({ hostZones: [{ domain: 'corp.example', unclaimed: 'nxdomain' }] });
    const file = tempFile('west.json', list([WEB, CONTROLLER, Object.values(SOURCES).map(({ objects }) => objects)]));
    await worker.cli(['export', '--cluster', 'west', '--from-file', file]);
    await expectAnswers(WEST);
  });
});
