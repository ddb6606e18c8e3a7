import { beforeAll, describe, expect, test } from 'vitest';
import { casesIn } from '../support/answers.ts';
import { ingress } from '../support/hostnames.ts';
import { alias, node, pod, seededRandom, service } from '../support/objects.ts';
import { startWorker } from '../support/worker.ts';

const LABEL = 'service.alpha.kubernetes.io/dns-label-name';
const CONFIG = {
  federations: [{ name: 'fed', domain: 'example.com' }],
  hostZones: [
    { domain: 'corp.example', unclaimed: 'nxdomain' },
    { domain: 'open.example' },
    { domain: 'both.example', unclaimed: 'nxdomain', namespaces: ['*'] },
  ],
  records: [{ name: 'vm.corp.example', type: 'A', values: ['192.0.2.200'] }],
};
const CLUSTERS = ['a', 'b'];

const limitedToken = async (worker, role, namespaces) =>
  (await worker.api('POST', '/v1/tokens', { role, namespaces })).token;

/** What the namespaces `shop` and `shop-eu` have, which is the same in every fleet. */
function ownObjects(n) {
  return [
    node('n', `region-${n}`, `zone-${n}`),
    service('shop/web', {
      ips: [`10.96.${n}.1`],
      endpoints: [`10.${n}.0.1`],
      balancer: [`192.0.2.${n}`],
      exported: true,
    }),
    service('shop-eu/db', { endpoints: [`db-0@10.${n}.0.2`], exported: true }),
    pod('shop/web-1', [`10.${n}.0.1`]),
    alias('shop/to-service', 'web.other.svc.cluster.local'),
    alias('shop/to-host', 'web.corp.example'),
    ingress('shop/site', { 'shop.corp.example': ['web'], '*.apps.corp.example': ['web'], 'bad host': [] }),
  ];
}

describe('a token that is limited to shop*', () => {
  let worker;
  let token;
  let viewToken;
  const asViewer = (args) => worker.cli(args, { env: { KUBEDOH_TOKEN: viewToken } });

  beforeAll(async () => {
    worker = await startWorker();
    await worker.configure(CONFIG);
    const secret = [
      service('other/web', {
        ips: ['10.96.1.9'],
        endpoints: ['10.1.0.9'],
        balancer: ['198.51.100.9'],
        annotations: { [LABEL]: 'tag' },
      }),
      service('other/gate', { selector: { app: 'gate' }, ips: ['10.96.1.8'], balancer: ['198.51.100.8'] }),
      ingress(
        'other/site',
        { 'web.corp.example': [], 'theirs.apps.corp.example': [], 'x.both.example': [] },
        { balancer: ['198.51.100.9'] },
      ),
    ];
    await worker.push('a', [ownObjects(1), secret]);
    const late = [
      ingress('shop/late', { 'web.corp.example': [], 'x.both.example': [] }, { balancer: ['192.0.2.7'] }),
      ingress('shop/gated', { 'gated.corp.example': [] }, { balancer: ['198.51.100.8'] }),
      service('shop/late', { ips: ['10.96.1.7'], balancer: ['192.0.2.7'], annotations: { [LABEL]: 'tag' } }),
    ];
    await worker.push('a', [ownObjects(1), secret, late]);
    token = (await worker.cli(['tokens', 'create', '--role', 'query', '--namespace', 'shop*', 'spare'])).stdout.trim();
    viewToken = await limitedToken(worker, 'view', ['shop*']);
  });

  test.for(
    casesIn(`
    its own service              ; a ; web.shop.svc.cluster.local              ; A   ; NOERROR A 10.96.1.1
    by a glob                    ; a ; db-0.db.shop-eu.svc.cluster.local       ; A   ; NOERROR A 10.1.0.2
    its own miss                 ; a ; gone.shop.svc.cluster.local             ; A   ; NXDOMAIN -
    its federation name          ; a ; web.shop.fed.svc.example.com            ; A   ; NOERROR A 192.0.2.1
    a static record              ; a ; vm.corp.example                         ; A   ; NOERROR A 192.0.2.200
    another's service            ; a ; web.other.svc.cluster.local             ; A   ; REFUSED -
    one that does not exist      ; a ; web.nowhere.svc.cluster.local           ; A   ; REFUSED -
    the namespace itself         ; a ; other.svc.a.fleet.internal              ; A   ; REFUSED -
    a port                       ; a ; _http._tcp.web.other.svc.cluster.local  ; SRV ; REFUSED -
    a pod                        ; a ; 10-1-0-9.other.pod.cluster.local        ; A   ; REFUSED -
    a clusterset name            ; a ; web.other.svc.clusterset.local          ; A   ; REFUSED -
    a load balancer              ; a ; web.other.lb.fleet.internal             ; A   ; REFUSED -
    a federation name            ; a ; web.other.fed.svc.cluster.local         ; A   ; REFUSED -
    and its target               ; a ; web.other.fed.svc.example.com           ; A   ; REFUSED -
    through a CNAME              ; a ; to-service.shop.svc.cluster.local       ; A   ; REFUSED -
    another's address            ; a ; 9.1.96.10.in-addr.arpa                  ; PTR ; NXDOMAIN -
    a label that it has lost     ; a ; tag.app.fleet.internal                  ; A   ; NXDOMAIN -
    a hostname that it has lost  ; a ; web.corp.example                        ; A   ; NXDOMAIN -
    a name out of its wildcard   ; a ; theirs.apps.corp.example                ; A   ; NOERROR A 192.0.2.1
    its part of a shared name    ; a ; x.both.example                          ; A   ; NOERROR A 192.0.2.7
  `),
  )('$about', async ({ home, name, type, expected }) => {
    // An admin asks first, so that a shared cache would show.
    await worker.ask(name, type, { home });
    const reply = await worker.ask(name, type, { home, token });
    expect(reply.text).toBe(expected);
    if (reply.rcode === 'REFUSED') expect(reply.errors).toMatch(/^18 the name lies outside the namespaces/);
  });

  test('the search path goes on past a refused step', async () => {
    const reply = await worker.ask('web.shop', 'A', { home: 'a', namespace: 'other', token });
    expect(reply.text).toBe('NOERROR A 10.96.1.1 | CNAME web.shop.svc.cluster.local');
  });

  test('its warnings and explanations name no other namespace', async () => {
    const commands = [
      ['clusters', 'show', 'a'],
      ['query', 'gated.corp.example', '--explain'],
      ['names', 'show', 'gated.corp.example'],
    ];
    const [shown, ...aboutGate] = (await Promise.all(commands.map(asViewer))).map(({ stdout }) => stdout);
    expect(shown).toContain('its claim to web.corp.example is ignored, because the name belongs to another namespace');
    for (const text of aboutGate) expect(text).toContain('the way in, a Service in another namespace, has no');
    expect([shown, ...aboutGate].join()).not.toMatch(/\bother\b/);
  });

  test("its events are its own names' and the clusters' states, with no actor", async () => {
    await worker.api('POST', '/v1/clusters/a/drain', { reason: 'for the other team' });
    await worker.api('POST', '/v1/clusters/a/undrain');
    const { events } = await (await worker.request('/v1/events', { token: viewToken })).json();
    expect(new Set(events.map(({ type }) => type))).toEqual(
      new Set([
        'cluster.joined',
        'cluster.drained',
        'cluster.undrained',
        'name.added',
        'name.unhealthy',
        'name.down',
        'name.up',
      ]),
    );
    expect(events.filter(({ actor }) => actor !== null)).toEqual([]);
    expect(JSON.stringify(events)).not.toMatch(/\bother\b|"web.corp.example|tag.app/);
  });

  test.for(['/v1/config', '/configz', '/v1/config/history', '/v1/config/history/1'])(
    'it may not read %s',
    async (path) => {
      expect((await worker.request(path, { token: viewToken })).status).toBe(403);
    },
  );

  test('only query and view tokens can be limited, and only to patterns of namespaces', async () => {
    const create = (role, namespace) => worker.cli(['tokens', 'create', '--role', role, '--namespace', namespace]);
    expect((await create('admin', 'shop')).stderr).toContain('only a query or view token can be limited');
    expect((await create('query', 'Shop/x')).code).toBe(2);
    expect((await create('query', ',')).code).toBe(2);
    expect((await worker.cli(['tokens', 'list'])).stdout).toMatch(/query .* shop\*,spare/);
  });
});

const OTHERS = ['other', 'shoe', 'fed'];
const SERVICES = ['web', 'db', 'wet'];
const HOSTS = [
  'web.corp.example',
  'a.b.corp.example',
  '*.corp.example',
  'x.apps.corp.example',
  'web.open.example',
  'x.both.example',
  'web.unzoned.example',
];

/** Fills the other namespaces at random. They use the same service names and pod addresses as the token's own. */
function otherObjects(random, n) {
  const some = (items) => items.filter(() => random() < 0.5);
  return some(OTHERS).map((namespace, at) => [
    some(SERVICES).map((name, index) =>
      service(`${namespace}/${name}`, {
        ips: random.pick([['None'], [`10.96.${n}.${10 + 3 * at + index}`]]),
        endpoints: some([`10.${n}.0.1`, `x@10.${n}.0.9`, `!10.${n}.0.8`, 'broken']),
        balancer: random.pick([undefined, [`198.51.100.${random.below(9)}`]]),
        exported: random() < 0.5,
        annotations: { [LABEL]: random.pick(['tag', 'web', undefined]) },
      }),
    ),
    some([pod(`${namespace}/p`, [`10.${n}.0.9`])]),
    ingress(`${namespace}/site`, Object.fromEntries(some([...HOSTS, 'bad host']).map((host) => [host, ['web']])), {
      balancer: ['198.51.100.1'],
    }),
  ]);
}

const KEYS = ['shop', ...OTHERS].flatMap((namespace) => [namespace, `web.${namespace}`, `wed.${namespace}`]);
const ZONES = [
  'svc.cluster.local',
  'svc.clusterset.local',
  'lb.fleet.internal',
  'fed.svc.cluster.local',
  'fed.svc.example.com',
];
const NAMES = [
  ...KEYS.flatMap((key) => ZONES.map((zone) => `${key}.${zone}`)),
  ...['tag', 'web', 'tag.region-1', 'region-2'].map((label) => `${label}.app.fleet.internal`),
  ...[...HOSTS, 'b.corp.example', 'shop.corp.example', 'any.corp.example'],
  ...['to-service', 'to-host', '_http._tcp.web'].map((name) => `${name}.shop.svc.cluster.local`),
  ...['1.0.1.10', '9.0.1.10', '10.1.96.10', '11.1.96.10'].map((address) => `${address}.in-addr.arpa`),
  ...['shop', 'other'].map((namespace) => `10-1-0-9.${namespace}.pod.cluster.local`),
  ...['web', 'web.other', 'other'],
];
const PAGES = [
  ...[
    '/v1/clusters',
    '/v1/clusters/a',
    '/v1/clusters/b',
    '/v1/names?limit=3',
    '/v1/names?search=we',
    '/v1/client-info',
  ],
  ...['/v1/overview', '/v1/events?order=newest&limit=3'],
  ...[...HOSTS, 'web.other.lb.fleet.internal', 'tag.app.fleet.internal'].map((name) => `/v1/answers?name=${name}`),
  ...['/v1/shared-names', '/v1/shared-names?cluster=b'],
  ...['/v1/events', '/v1/events?limit=3', '/v1/events?cluster=b'],
  ...[...HOSTS, 'tag', 'web.other', 'web.shop'].map((name) => `/v1/events?name=${name}`),
  ...[...HOSTS, '*.apps.corp.example', 'tag', 'web.other', 'web.shop'].map((name) => `/v1/shared-names/${name}`),
];
const VOLATILE = /revision|seconds$|^time$|^next$|^cursor$|^lastContact$|^changedAt$/i;

/** Gives everything that a token can learn from a Worker, less revision numbers and times. */
async function observe(worker, token) {
  const page = async (path) => {
    const response = await worker.request(path, { token });
    const body = JSON.parse(await response.text(), (key, value) => (VOLATILE.test(key) ? undefined : value));
    for (const { answers } of body.rows ?? [body]) answers?.sort((a, b) => a.data.localeCompare(b.data));
    return [path, response.status, body];
  };
  const seen = await Promise.all(PAGES.map(page));
  seen.push(await (await worker.request('/metrics', { token })).text());
  for (const name of NAMES) {
    const type = name.endsWith('.arpa') ? 'PTR' : name.startsWith('_') ? 'SRV' : 'A';
    const [{ text, errors, flags, additionals }, explained] = await Promise.all([
      worker.ask(name, type, { home: 'a', namespace: 'shop', token }),
      page(`/v1/explain?${new URLSearchParams({ name, type, cluster: 'a', namespace: 'shop' })}`),
    ]);
    seen.push([name, text, errors, flags, additionals.length], explained);
  }
  return seen;
}

/** Drains, in one cluster, every name that only other namespaces offer. */
async function drainOthers(worker) {
  const { names } = await worker.api('GET', '/v1/shared-names?cluster=a');
  for (const { name, kind, owners, clusters } of names) {
    if (kind === 'label' || !clusters.includes('a') || !owners.every((owner) => OTHERS.includes(owner))) continue;
    await worker.api('POST', `/v1/shared-names/${name}/drain`, { cluster: 'a', reason: 'theirs' });
  }
}

test('a limited token cannot tell apart fleets that differ only outside its namespaces', async () => {
  const [bare, busy] = await Promise.all([startWorker(), startWorker()]);
  const tokens = new Map();
  for (const worker of [bare, busy]) {
    await worker.configure(CONFIG);
    for (const [at, cluster] of CLUSTERS.entries()) await worker.push(cluster, ownObjects(at + 1));
    tokens.set(worker, await limitedToken(worker, 'view', ['shop', 'shop-*']));
  }
  const expected = await observe(bare, tokens.get(bare));

  for (let seed = 1; seed <= 8; seed++) {
    const random = seededRandom(seed);
    for (const [at, cluster] of CLUSTERS.entries()) {
      await busy.push(cluster, [ownObjects(at + 1), otherObjects(random, at + 1)], { force: true });
    }
    await drainOthers(busy);
    expect(await observe(busy, tokens.get(busy)), `seed ${seed}`).toEqual(expected);
  }
  // This shows that the fleets did differ, in ways that these questions bring out.
  expect(await observe(busy, await busy.token('view'))).not.toEqual(await observe(bare, await bare.token('view')));
});
