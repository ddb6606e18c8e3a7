import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { casesIn } from '../support/answers.ts';
import { service, snapshotOf } from '../support/objects.ts';
import { startWorker } from '../support/worker.ts';

const SERVING = { ready: true, serving: true, terminating: false };
const UNSERVING = { ready: true, serving: false, terminating: false };
const TERMINATING = { ready: false, serving: true, terminating: true };

const fault = (cluster) =>
  JSON.parse(readFileSync(new URL(`../fixtures/faults/not-serving/${cluster}.json`, import.meta.url))).items;

/** `pods` maps each endpoint to its conditions. */
function serviceWith(name, pods, options) {
  const defaults = { ips: ['10.96.0.1'], exported: true, targetPorts: { http: 80 } };
  const [object, slice] = service(`shop/${name}`, { ...defaults, endpoints: Object.keys(pods), ...options });
  for (const [at, conditions] of Object.values(pods).entries()) slice.endpoints[at].conditions = conditions;
  return [object, slice];
}

let worker;

beforeAll(async () => {
  worker = await startWorker();
  await worker.configure({ federations: [{ name: 'fed', domain: 'example.com' }] });
  const headless = { ips: ['None'] };
  await worker.push('east', [
    fault('east'),
    serviceWith('mixed', { '10.1.0.1': SERVING, '10.1.0.2': UNSERVING }),
    serviceWith('down', { '10.1.0.3': UNSERVING }),
    serviceWith('ending', { '10.1.0.4': TERMINATING }),
    serviceWith('leaving', { '10.1.0.5': { ...TERMINATING, ready: true } }),
    serviceWith('old', { '10.1.0.6': { ready: true } }),
    serviceWith('private', { '10.1.0.7': UNSERVING }, { exported: false }),
    serviceWith('booting', { 'p-0@10.1.0.8': UNSERVING }, headless),
    serviceWith('peers', { 'p-0@10.1.0.9': UNSERVING }, headless),
  ]);
  await worker.push('west', [
    fault('west'),
    ['ending', 'leaving', 'old', 'private'].map((name) => serviceWith(name, { '10.2.0.1': SERVING })),
    serviceWith('peers', { '10.2.0.2': SERVING, '10.2.0.3': UNSERVING }, headless),
  ]);
});

test.for(
  casesIn(`
  a clusterset name fails over     ; east ; db.shop.svc.clusterset.local       ; A ; NOERROR A 198.51.100.21
  so does an lb name               ; east ; db.shop.lb.fleet.internal          ; A ; NOERROR A 198.51.100.21
  and a federation name            ; east ; db.shop.fed.svc.cluster.local      ; A ; NOERROR A 198.51.100.21 | CNAME db.shop.fed.svc.example.com
  even if home does not export it  ; east ; private.shop.fed.svc.cluster.local ; A ; NOERROR A 10.2.0.1 | CNAME private.shop.fed.svc.example.com
  the endpoint is still published  ; east ; 10-244-0-21.db.shop.svc.cluster.local ; A ; NOERROR A 10.244.0.21
  one serving pod keeps home       ; east ; mixed.shop.fed.svc.cluster.local   ; A ; NOERROR A 10.96.0.1 | CNAME mixed.shop.svc.cluster.local
  and only that pod gets traffic   ; west ; mixed.shop.svc.clusterset.local    ; A ; NOERROR A 10.1.0.1
  none serving fails open          ; west ; down.shop.svc.clusterset.local     ; A ; NOERROR A 10.1.0.3
  a terminating pod is left        ; east ; ending.shop.svc.clusterset.local   ; A ; NOERROR A 10.2.0.1
  even while it is published       ; east ; leaving.shop.svc.clusterset.local  ; A ; NOERROR A 10.2.0.1
  with no serving, ready decides   ; east ; old.shop.svc.clusterset.local      ; A ; NOERROR A 10.96.0.1
  booting peers find each other    ; east ; booting.shop.svc.cluster.local     ; A ; NOERROR A 10.1.0.8
  across clusters too              ; west ; booting.shop.svc.clusterset.local  ; A ; NOERROR A 10.1.0.8
  a healthy cluster gives them all ; east ; peers.shop.svc.clusterset.local    ; A ; NOERROR A 10.2.0.2 | A 10.2.0.3
  an unhealthy one keeps its names ; west ; p-0.east.peers.shop.svc.clusterset.local ; A ; NOERROR A 10.1.0.9`),
)('$about', async ({ home, name, type, expected }) => {
  expect((await worker.ask(name, type, { home })).text).toBe(expected);
});

test('only a cluster with an unserving endpoint pushes the family for them', () => {
  const familiesOf = (conditions) => snapshotOf(serviceWith('web', { '10.1.0.1': conditions })).manifest.families;
  expect(familiesOf(UNSERVING)).toHaveProperty('unserving');
  expect(familiesOf(SERVING)).not.toHaveProperty('unserving');
  expect(familiesOf(TERMINATING)).toEqual(familiesOf({ ready: false }));
});
