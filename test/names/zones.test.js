import { beforeAll, expect, test } from 'vitest';
import { service } from '../support/objects.ts';
import { startWorker } from '../support/worker.ts';

const PUBLIC = ['com', 'dev', 'co.uk', 'xn--p1ai'];
const PRIVATE = ['staging', 'local', 'k8s', 'internal', 'k8s.corp.example'];
const web = service('shop/web', { ips: ['10.96.0.1'] });

let worker;

beforeAll(async () => {
  worker = await startWorker();
  const selecting = (name, endpoint) => service(`shop/${name}`, { endpoints: [endpoint] });
  await worker.push('east', [selecting('a', '10.1.0.5'), selecting('b', '10.1.0.5'), selecting('z', 'db-0@10.1.0.5')]);
  await worker.push('nested', web, { domains: ['cluster.local', 'dns.cluster.local'] });
  await worker.push('public', web, { domains: PUBLIC });
  await worker.push('private', web, { domains: PRIVATE });
  for (const id of ['first', 'second']) await worker.push(id, web, { domains: ['prod.svc.acme.example'] });
});

test.for([
  'cluster.local',
  'clusterset.local',
  'fleet.internal',
  'east.fleet.internal',
  'dns.cluster.local',
  '10.in-addr.arpa',
  'd.f.ip6.arpa',
])('the name server of %s exists, and so does its parent', async (zone) => {
  const ask = (name, type) => worker.ask(name, type, { home: 'east' });
  const [{ data: server }] = (await ask(zone, 'NS')).answers;
  expect((await ask(server)).text).toBe('NOERROR -');
  expect((await ask(server.replace(/^ns\./, ''))).text).toBe('NOERROR -');
  expect((await ask(`below.${server}`)).text).toBe('NXDOMAIN -');
});

test("a pod's PTR records keep one order, with its hostname first", async () => {
  const expected = ['db-0.z', '10-1-0-5.a', '10-1-0-5.b'].map((name) => `PTR ${name}.shop.svc.cluster.local`);
  for (let count = 0; count < 10; count++) {
    expect((await worker.ask('5.0.1.10.in-addr.arpa', 'PTR', { home: 'east' })).chain).toEqual(expected);
  }
});

test.for(PUBLIC)('the domain %s answers only at home', async (domain) => {
  expect((await worker.ask(`web.shop.svc.${domain}`, 'A', { home: 'public' })).text).toBe('NOERROR A 10.96.0.1');
  for (const home of ['east', undefined]) {
    expect((await worker.ask(`www.pod.${domain}`, 'A', { home })).errors).toMatch(/outside the zones/);
  }
});

test.for(PRIVATE)('the domain %s answers from elsewhere', async (domain) => {
  expect((await worker.ask(`web.shop.svc.${domain}`, 'A', { home: 'east' })).text).toBe('NOERROR A 10.96.0.1');
});

test('clusters show warns of a public domain, and of one that another cluster claims', async () => {
  const messages = async (id) => (await worker.show(id)).warnings.map(({ message }) => message);
  expect(await messages('public')).toContainEqual(expect.stringMatching(/domain com may be a public suffix/));
  expect(await messages('first')).toEqual([expect.stringMatching(/second claims its domain prod.svc.acme.example/)]);
  expect(await messages('nested')).toEqual([]);
});

test("a federation that would block a cluster's pushes is refused", async () => {
  await expect(worker.configure({ federations: [{ name: 'fed', domain: 'acme.example' }] })).rejects.toThrow(
    /fed would cover prod.svc.acme.example, the domain of cluster first, and block its pushes/,
  );
});
