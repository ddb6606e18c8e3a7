import { beforeAll, describe, expect, test } from 'vitest';
import { CONFORMANCE_CASES, CONFORMANCE_OBJECTS, casesIn } from '../support/answers.ts';
import { dnsEndpoint, hostAnnotations, ingress } from '../support/hostnames.ts';
import { service } from '../support/objects.ts';
import { startWorker } from '../support/worker.ts';

const CONFIG = {
  hostZones: [
    { domain: 'corp.example', unclaimed: 'nxdomain' },
    { domain: 'pay.corp.example', unclaimed: 'nxdomain', namespaces: ['pay-*'], clusters: ['a', 'b'] },
  ],
  records: [
    { name: 'pinned.corp.example', type: 'A', values: ['192.0.2.200'] },
    { name: 'corp.example', type: 'MX', values: ['10 mail.example.net'] },
  ],
};

const host = (name) => (name === '@' ? 'corp.example' : `${name}.corp.example`);
const site = (path, name, balancer, { backend = 'up', ...options } = {}) =>
  ingress(path, { [host(name)]: [backend] }, { balancer: [balancer].flat(), ...options });
const annotated = (path, short, options) => service(path, { annotations: hostAnnotations(short), ...options });

/** In cluster n, the load balancer is 192.0.2.n. */
function objectsOf(n) {
  const balancer = `192.0.2.${n}`;
  return [
    service('app/up', { ips: [`10.96.0.${n}`], endpoints: [`10.${n}.0.1`] }),
    service('app/down', { ips: [`10.96.1.${n}`], endpoints: [`!10.${n}.0.2`] }),
    site('app/shop', 'shop', balancer),
    site('app/half', 'half', balancer, { backend: n === 1 ? 'down' : 'up' }),
    site('app/dead', 'dead', balancer, { backend: 'down' }),
    site('app/standby', 'standby', balancer, {
      annotations: { 'kubedoh/policy': 'failover', 'kubedoh/priority': `${10 - n}` },
    }),
    site('app/timed', 'timed', balancer, { annotations: { ttl: `${n}m` } }),
    site(`pay-${n}/cards`, 'cards.pay', balancer, { annotations: { 'kubedoh/health': 'ignore' } }),
    dnsEndpoint('app/records', [
      [host('_acme-challenge.shop'), 'TXT', [`proof-${n}`]],
      [host('_pg._tcp'), 'SRV', [`0 0 5432 pg-${n}.example.net`]],
    ]),
  ];
}

const ONLY_IN_A = [
  site('app/apex', '@', '192.0.2.10'),
  site('app/pinned', 'pinned', '192.0.2.11'),
  site('app/pending', 'pending', []),
  site('app/elb', 'elb', 'lb.example.net'),
  site('app/barred', 'x.barred.pay', '192.0.2.12'),
  site('app/one-label', '*.apps', '192.0.2.20'),
  site('app/exact', 'exact.apps', '192.0.2.21'),
  site('app/waiting', 'waiting.apps', []),
  dnsEndpoint('app/wildcards', [
    [host('*.any'), 'A', ['192.0.2.30']],
    [host('*.longer.any'), 'A', ['192.0.2.31']],
    [host('alias'), 'CNAME', [host('shop')]],
  ]),
  annotated('app/inner', { 'internal-hostname': host('inner') }, { ips: ['10.96.2.1'], endpoints: ['10.1.0.3'] }),
  annotated('app/db', { hostname: host('db') }, { endpoints: ['db-0@10.1.0.4'] }),
];

let worker;

beforeAll(async () => {
  worker = await startWorker();
  await worker.configure(CONFIG);
  await worker.push('a', [objectsOf(1), ONLY_IN_A], { network: 'lan' });
  await worker.push('b', objectsOf(2), { network: 'lan' });
  await worker.push('far', site('pay-3/cards', 'cards.pay', '192.0.2.3'), { network: 'other' });
});

const check = async ({ home, name, type, expected }) =>
  expect((await worker.ask(host(name), type, { home })).text).toBe(expected);

describe('choice', () => {
  test.for(
    casesIn(`
    with no home, every cluster    ; -   ; shop      ; A ; NOERROR A 192.0.2.1 | A 192.0.2.2
    at home, the home              ; b   ; shop      ; A ; NOERROR A 192.0.2.2
    unless its backend is down     ; a   ; half      ; A ; NOERROR A 192.0.2.2
    failing open                   ; -   ; dead      ; A ; NOERROR A 192.0.2.1 | A 192.0.2.2
    the claim's policy             ; a   ; standby   ; A ; NOERROR A 192.0.2.2
    a static record wins           ; a   ; pinned    ; A ; NOERROR A 192.0.2.200
    but only for its own kind      ; -   ; @         ; A ; NOERROR A 192.0.2.10
    no address yet                 ; a   ; pending   ; A ; NXDOMAIN -
    a load balancer's hostname     ; -   ; elb       ; A ; NOERROR CNAME lb.example.net
    gives no address hints         ; -   ; elb       ; HTTPS ; NOERROR -
    a CNAME stays in its cluster   ; b   ; alias     ; A ; NOERROR A 192.0.2.1
    listed namespaces share        ; -   ; cards.pay ; A ; NOERROR A 192.0.2.1 | A 192.0.2.2
    others get no name             ; -   ; x.barred.pay ; A ; NXDOMAIN -
    and make no parent             ; -   ; barred.pay   ; A ; NXDOMAIN -
    texts merge for every caller   ; a   ; _acme-challenge.shop ; TXT ; NOERROR TXT proof-1 | TXT proof-2
    cluster IPs at home            ; a   ; inner     ; A ; NOERROR A 10.96.2.1
    but not where only pods route  ; b   ; inner     ; A ; NOERROR -
    pods on the same network       ; b   ; db-0.db   ; A ; NOERROR A 10.1.0.4
    but not from another           ; far ; db        ; A ; NOERROR -
  `),
  )('$about', check);

  test('the TTL is the lowest of the claims that answer', async () => {
    const ttlFrom = async (home) => (await worker.ask(host('timed'), 'A', { home })).answers[0].ttl;
    expect([await ttlFrom(), await ttlFrom('b')]).toEqual([60, 120]);
  });

  test('a drain moves addresses and SRV records, and leaves texts', async () => {
    await worker.cli(['clusters', 'drain', 'a']);
    const texts = await Promise.all([
      worker.ask(host('shop'), 'A', { home: 'a' }),
      worker.ask(host('_pg._tcp'), 'SRV'),
      worker.ask(host('_acme-challenge.shop'), 'TXT'),
    ]);
    await worker.cli(['clusters', 'undrain', 'a']);
    expect(texts.map(({ text }) => text)).toEqual([
      'NOERROR A 192.0.2.2',
      'NOERROR SRV 5432 pg-2.example.net',
      'NOERROR TXT proof-1 | TXT proof-2',
    ]);
  });
});

describe('wildcards', () => {
  test.for(
    casesIn(`
    an Ingress's matches one label   ; - ; x.apps         ; A ; NOERROR A 192.0.2.20
    and not two                      ; - ; y.x.apps       ; A ; NXDOMAIN -
    nor its parent                   ; - ; apps           ; A ; NOERROR -
    nor an underscore                ; - ; _x.apps        ; A ; NXDOMAIN -
    an exact name wins               ; - ; exact.apps     ; A ; NOERROR A 192.0.2.21
    once it has an address           ; - ; waiting.apps   ; A ; NOERROR A 192.0.2.20
    other kinds match several labels ; - ; z.y.x.any      ; A ; NOERROR A 192.0.2.30
    the longer wins                  ; - ; y.x.longer.any ; A ; NOERROR A 192.0.2.31
    and leaves its parent            ; - ; longer.any     ; A ; NOERROR A 192.0.2.30
  `),
  )('$about', check);
});

test.for([
  ['half', /Ingress app\/half.*down/],
  ['dead', /Ingress app\/dead.*failing open.*down/],
  ['pending', /Ingress app\/pending has no address yet/],
  ['x.barred.pay', /does not list namespace app/],
  ['pinned', /Ingress app\/pinned.*a static record/],
  ['x.apps', /hostname \*\.apps\.corp\.example/],
])('the explanation of %s says why', async ([name, said]) => {
  expect((await worker.cli(['query', host(name), '--explain'])).stdout).toMatch(said);
});

test('KV alone answers hostnames, and denies none', async () => {
  await worker.checkpointed();
  await worker.stop();
  const fromKv = await startWorker({ dataDir: worker.dataDir, registryDown: true });
  const replies = await Promise.all(['half', 'x.apps', 'pinned', 'nothing'].map((name) => fromKv.ask(host(name))));
  expect(replies.map(({ text }) => text)).toEqual([
    'NOERROR A 192.0.2.2',
    'NOERROR A 192.0.2.20',
    'NOERROR A 192.0.2.200',
    'SERVFAIL -',
  ]);
});

test('with no hostZones, claims change no answer', async () => {
  const plain = await startWorker();
  const claims = CONFORMANCE_CASES.map(({ name }, at) => dnsEndpoint(`claims/e${at}`, [[name, 'A', ['192.0.2.9']]]));
  const questions = [...CONFORMANCE_CASES, { name: host('shop'), type: 'A' }, { name: host('x.apps'), type: 'A' }];
  const answers = () =>
    Promise.all(questions.map(({ name, type }) => plain.ask(name, type).then(({ text, errors }) => [text, errors])));
  await plain.push('a', CONFORMANCE_OBJECTS);
  const before = await answers();
  const sites = [site('claims/shop', 'shop', '192.0.2.1'), site('claims/all', '*.apps', '192.0.2.1')];
  expect((await plain.push('a', [CONFORMANCE_OBJECTS, claims, sites])).changed).toBe(true);
  expect(await answers()).toEqual(before);
});
