import { beforeAll, expect, test } from 'vitest';
import { casesIn } from '../support/answers.ts';
import { service, serviceImport, slices } from '../support/objects.ts';
import { root } from '../support/processes.ts';
import { startWorker } from '../support/worker.ts';

const SOURCE = 'multicluster.kubernetes.io/source-cluster';
const inGke = (object) => ({ ...object, apiVersion: 'net.gke.io/v1' });
const headless = (path) => ({ ...serviceImport(path), spec: { type: 'Headless' } });

/** A slice with other labels than a Service's own has. */
function labelled(path, suffix, endpoints, labels) {
  const [slice] = slices(path, endpoints);
  return { ...slice, metadata: { ...slice.metadata, name: `${slice.metadata.name}-${suffix}`, labels } };
}
const imported = (path, source, endpoints) =>
  labelled(path, source, endpoints, {
    [SOURCE]: source,
    'multicluster.kubernetes.io/service-name': path.split('/')[1],
  });
const mirrored = (path, source, endpoints, more) =>
  labelled(path, source, endpoints, { [SOURCE]: source, 'kubernetes.io/service-name': path.split('/')[1], ...more });

let worker;

beforeAll(async () => {
  worker = await startWorker();
  const file = `${root}test/fixtures/faults/gke-export/east.json`;
  expect(await worker.cli(['export', '--cluster', 'gke', '--from-file', file])).toMatchObject({ code: 0 });
  const ownController = { 'endpointslice.kubernetes.io/managed-by': 'endpointslice-controller.k8s.io' };
  const east = [
    inGke(serviceImport('shop/gke', ['10.250.0.1'])),
    [serviceImport('shop/both', ['10.250.0.2']), inGke(serviceImport('shop/both', ['10.250.0.3']))],
    [
      headless('data/pg'),
      imported('data/pg', 'one', ['pg-0@10.8.0.1', '!10.8.0.2']),
      imported('data/pg', 'Two.EU', ['10.9.0.1']),
    ],
    [inGke(headless('data/kv')), imported('data/kv', 'one', ['10.8.0.3'])],
    headless('shop/empty'),
    [service('shop/web', { ips: ['10.96.0.1'], exported: true }), mirrored('shop/web', 'west', ['10.2.0.1'])],
    [service('shop/db'), mirrored('shop/db', 'west', ['10.2.0.2']), mirrored('shop/db', 'east', ['10.1.0.2'])],
    mirrored('shop/db', 'other-name', ['10.1.0.3'], ownController),
  ];
  await worker.push('east', east, { cluster: 'east' });
  await worker.push('west', [
    service('shop/web', { ips: ['10.97.0.1'], endpoints: ['10.2.0.1'], balancer: ['192.0.2.2'], exported: true }),
    service('shop/empty', { endpoints: ['10.2.0.4'], exported: true }),
  ]);
});

test.for(
  casesIn(`
  GKE's ServiceExport exports           ; gke  ; pay.shop.svc.clusterset.local            ; A   ; NOERROR A 10.96.0.50
  GKE's ServiceImport answers           ; east ; gke.shop.svc.clusterset.local            ; A   ; NOERROR A 10.250.0.1
  the standard import beats GKE's       ; east ; both.shop.svc.clusterset.local           ; A   ; NOERROR A 10.250.0.2
  a headless import has ready endpoints ; east ; pg.data.svc.clusterset.local             ; A   ; NOERROR A 10.8.0.1 | A 10.9.0.1
  and so has GKE's                      ; east ; kv.data.svc.fleet.internal               ; A   ; NOERROR A 10.8.0.3
  its endpoints have names              ; east ; pg-0.one.pg.data.svc.clusterset.local    ; A   ; NOERROR A 10.8.0.1
  in their own cluster alone            ; east ; pg-0.two-eu.pg.data.svc.clusterset.local ; A   ; NXDOMAIN -
  with a parent                         ; east ; one.pg.data.svc.clusterset.local         ; A   ; NOERROR -
  its port                              ; east ; _http._tcp.pg.data.svc.clusterset.local  ; SRV ; NOERROR SRV 8080 10-9-0-1.two-eu.pg.data.svc.clusterset.local | SRV 8080 pg-0.one.pg.data.svc.clusterset.local
  its namespace                         ; east ; data.svc.clusterset.local                ; A   ; NOERROR -
  it answers only at home               ; west ; pg.data.svc.clusterset.local             ; A   ; NXDOMAIN -
  an empty one hides nothing            ; east ; empty.shop.svc.clusterset.local          ; A   ; NOERROR A 10.2.0.4
  a mirrored slice is not health        ; east ; web.shop.svc.clusterset.local            ; A   ; NOERROR A 192.0.2.2
  nor is it in the cluster's names      ; east ; db.shop.svc.cluster.local                ; A   ; NOERROR A 10.1.0.2 | A 10.1.0.3
`),
)('$about', async ({ home, name, type, expected }) =>
  expect((await worker.ask(name, type, { home })).text).toBe(expected),
);
