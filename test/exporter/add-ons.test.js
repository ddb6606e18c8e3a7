import { describe, expect, test } from 'vitest';
import { kindOf } from '../../src/exporter/kinds/index.ts';
import { objectKey } from '../../src/exporter/kinds/kind.ts';
import {
  ISTIO_SELECTOR,
  ingressRoute,
  istioGateway,
  istioRoute,
  istioServer,
  openshiftRoute,
  TRAEFIK_LABEL,
  traefikService,
  virtualService,
} from '../support/add-ons.ts';
import { gateway, route } from '../support/gateways.ts';
import { claimsIn, faultsIn, ingress } from '../support/hostnames.ts';
import { modelOf, seededRandom, service, snapshotOf } from '../support/objects.ts';

const app = (name, isUp = true, namespace = 'shop') =>
  service(`${namespace}/${name}`, { ips: ['10.96.0.1'], endpoints: [isUp ? '10.1.0.1' : '!10.1.0.1'] });
const balancer = (path, address, options) =>
  service(path, {
    ips: ['10.96.0.2'],
    endpoints: ['10.1.0.2'],
    balancer: [address],
    ports: { web: 80, websecure: 443 },
    created: 2020,
    ...options,
  });

const claimsOf = (objects, settings) => claimsIn(snapshotOf(objects, settings));
const namesOf = (objects, settings) => Object.keys(claimsOf(objects, settings)).sort().join(' ');
const addressesOf = (objects) =>
  claimsOf(objects)
    ['a.test'].flatMap(({ values }) => values)
    .sort();
const faultOf = (objects, name = 'a.test') => faultsIn(snapshotOf(objects), name)[0];
const warningsOf = (objects) =>
  snapshotOf(objects)
    .manifest.warnings.map(({ message }) => message)
    .join('\n');
const APPS = [app('web'), app('dead', false)];

describe('Istio', () => {
  const mesh = (options) =>
    balancer('infra/mesh', '192.0.2.1', { selector: { ...ISTIO_SELECTOR, app: 'x' }, ...options });
  const edge = (...args) => istioGateway('infra/edge', ...args);
  const web = (...args) => virtualService('shop/web', ...args);

  test.for([
    [['*'], { hosts: ['A.test', '*.b.test', 'web', 'web.shop.svc.cluster.local', '192.0.2.9'] }, '*.b.test a.test'],
    [['*'], { hosts: ['*'] }, ''],
    [['a.test', 'b.test'], { hosts: ['*'] }, 'a.test b.test'],
    [['*.b.test'], { hosts: ['a.test', 'x.y.b.test'] }, 'x.y.b.test'],
    [['*.b.test'], { hosts: ['*'], http: [{ redirect: { scheme: 'https' } }] }, ''],
    [['shop/*'], {}, 'a.test'],
    [['*/a.test'], {}, 'a.test'],
    [['./a.test', 'other/a.test'], {}, ''],
    [['*'], { exportTo: ['.'] }, ''],
    [['*'], { exportTo: ['.', 'infra'] }, 'a.test'],
    [['*'], { gateways: ['mesh'] }, ''],
    [['*'], { gateways: [] }, ''],
    [['*'], { gateways: ['mesh', 'edge.infra.svc.cluster.local'] }, 'a.test'],
  ])('a server for %j and a VirtualService with %j', ([hosts, spec, expected]) => {
    const objects = [mesh(), edge([istioServer(hosts)]), web(spec)];
    expect([namesOf(objects), warningsOf(objects)]).toEqual([expected, '']);
  });

  test('a Gateway alone claims nothing, and one that is missing is named', () => {
    expect(namesOf([mesh(), edge([istioServer(['a.test'])])])).toBe('');
    expect(warningsOf([edge(), web({ gateways: ['edge'] })])).toMatch(
      /Gateway shop\/edge cannot be read.*networking.istio.io/,
    );
  });

  test('its addresses are a target, else those of the named Ingress, else those of the selected Services', () => {
    const alb = ingress('infra/alb', {}, { balancer: ['alb.example.net'], annotations: { 'kubedoh/ignore': 'true' } });
    const addresses = (onService, onGateway) =>
      addressesOf([mesh(), alb, edge(undefined, { annotations: onGateway }), web({}, { annotations: onService })]);
    expect(addresses({ target: '192.0.2.7' }, { target: '192.0.2.8' })).toEqual(['192.0.2.7']);
    expect(addresses({}, { target: '192.0.2.8', ingress: 'alb' })).toEqual(['192.0.2.8']);
    expect(addresses({}, { ingress: 'alb' })).toEqual(['alb.example.net']);
    expect(addresses({}, { ingress: 'infra/alb' })).toEqual(['alb.example.net']);
    expect(addresses({}, { ingress: 'gone' })).toEqual([]);
    expect(addresses({}, {})).toEqual(['192.0.2.1']);
    expect(warningsOf([edge(), web()])).toMatch(/no LoadBalancer Service.*add a target/);
  });

  test("a tenant's copy of the selector, externalIPs and a Service without the port give no address", () => {
    const selector = ISTIO_SELECTOR;
    const others = [
      balancer('evil/mesh', '192.0.2.66', { selector, created: 2025 }),
      balancer('infra/second', '192.0.2.2', { selector, created: 2025, externalIPs: ['192.0.2.67'] }),
      balancer('infra/east-west', '192.0.2.68', { selector, ports: { tls: 15443 } }),
    ];
    expect(addressesOf([mesh(), others, edge(), web()])).toEqual(['192.0.2.1', '192.0.2.2']);
  });

  const to = (...pairs) => ({ route: pairs.map(([host, weight]) => ({ destination: { host }, weight })) });
  test.for([
    ['a short host', { http: [istioRoute('dead')] }, false],
    ['a full host', { http: [istioRoute('dead.shop.svc.cluster.local')] }, false],
    ['a host in another cluster domain', { http: [istioRoute('dead.shop.svc.k8s.example')] }, false],
    ['a missing Service', { http: [istioRoute('gone')] }, false],
    ['a host outside', { http: [istioRoute('api.example.net')] }, true],
    ["another cluster's host", { http: [istioRoute('gone.shop.svc.k8s.example')] }, true],
    ['a dead side path', { http: [istioRoute('dead', { uri: { prefix: '/api' } }), istioRoute('web')] }, true],
    ['a live side path', { http: [istioRoute('web', { uri: { prefix: '/api' } }), istioRoute('dead')] }, false],
    [
      'a live canary by header',
      { http: [istioRoute('web', { headers: { x: { exact: '1' } } }), istioRoute('dead')] },
      false,
    ],
    ['a live rule for the mesh', { http: [istioRoute('web', { gateways: ['mesh'] }), istioRoute('dead')] }, false],
    [
      'a live rule for another host',
      { http: [istioRoute('web', { authority: { exact: 'b.test' } }), istioRoute('dead')] },
      false,
    ],
    ['a live destination of weight 0', { http: [to(['dead', 100], ['web', 0])] }, false],
    ['a sole destination of weight 0', { http: [to(['web', 0])] }, true],
    [
      'TLS routes',
      { http: [], tls: [istioRoute('web', { sniHosts: ['b.test'] }), istioRoute('dead', { sniHosts: ['*.test'] })] },
      false,
    ],
    ['a TCP route', { http: [], tcp: [istioRoute('dead')] }, false],
    ['a live delegate', { http: [{ delegate: { name: 'live', namespace: 'team' } }] }, true],
    ['a dead delegate', { http: [{ delegate: { name: 'inner' } }] }, false],
    ['a missing delegate', { http: [{ delegate: { name: 'gone' } }] }, false],
  ])('the health with %s', ([, spec, isHealthy]) => {
    const delegate = (path, host) => virtualService(path, { hosts: [], gateways: [], http: [istioRoute(host)] });
    const delegates = [delegate('shop/inner', 'dead'), delegate('team/live', 'own'), app('own', true, 'team')];
    expect(faultOf([mesh(), edge(), APPS, delegates, web(spec)]) === undefined).toBe(isHealthy);
  });

  test("the way in and the probe use the Service's port where a server has that of the pods", () => {
    const [object, ...slices] = mesh({ endpoints: ['!10.1.0.2'] });
    object.spec.ports[0].targetPort = 8080;
    const objects = [object, slices, edge([istioServer(['*'], 8080)]), APPS, web()];
    expect(faultOf(objects)).toMatch(/infra\/mesh/);
    expect(claimsOf(objects)['a.test'][0].probe).toBe('tcp:80');
    expect(claimsOf([mesh(), edge([istioServer(['*'], 443, 'TCP')]), web()])['a.test'][0].probe).toBeUndefined();
  });

  test('behind an Ingress, the way in is what the Ingress leads to', () => {
    const alb = ingress('infra/alb', {}, { balancer: ['alb.example.net'], defaultBackend: 'mesh' });
    const objects = [alb, edge(undefined, { annotations: { ingress: 'alb' } }), APPS, web()];
    expect(faultOf([objects, app('mesh', true, 'infra')])).toBeUndefined();
    expect(faultOf([objects, app('mesh', false, 'infra')])).toMatch(/infra\/mesh/);
  });

  test('a Gateway of each API may have one name, and each source can be turned off', () => {
    const objects = [
      mesh(),
      edge(),
      web(),
      gateway('infra/edge'),
      route('shop/web', ['b.test']),
      ingress('shop/web', { 'c.test': [] }),
    ];
    expect(namesOf(objects)).toBe('a.test b.test c.test');
    expect(namesOf(objects, { sources: ['istio'] })).toBe('a.test');
    expect(namesOf(objects, { sources: ['gateway'] })).toBe('b.test');
    const marks = Object.keys(snapshotOf([edge(), web()], { namespaces: ['shop'] }).manifest.counts);
    expect(marks.filter((mark) => mark.endsWith('Outside'))).toEqual([expect.stringContaining('IstioGateway')]);
  });
});

describe('Traefik', () => {
  const traefik = (path = 'infra/traefik', address = '192.0.2.1', options = {}) =>
    balancer(path, address, { labels: TRAEFIK_LABEL, ...options });
  const web = (...args) => ingressRoute('shop/web', ...args);
  const HOST = 'Host(`a.test`)';

  test.for([
    ['Host(`A.test`, `b.test`)', 'a.test b.test'],
    ['Host("a.test") ||\n Host(`b.test`) && PathPrefix(`/x`)', 'a.test b.test'],
    ['(Host(`a.test`) || HostSNI(`b.test`)) && !Path(`/x`)', 'a.test b.test'],
    ['Host(`a.test`) && !Host(`b.test`)', 'a.test'],
    ['!(Host(`a.test`) || Host(`b.test`))', ''],
    ['Host(`a.test`) && Host(`b.test`)', ''],
    ['HostRegexp(`a.test`) || HostSNI(`*`) || HostSNIRegexp(`b.test`)', ''],
    ['Host(`a.test`) && Header(`x`, "Host(`b.test`)")', 'a.test'],
  ])('the rule %s', ([rule, expected]) => {
    const objects = [traefik(), web({ [rule]: ['web'] })];
    expect([namesOf(objects), warningsOf(objects)]).toEqual([expected, '']);
  });

  test.for(['Host(`b.test`', 'Host(b.test)', 'Host(`b.test`) |', `${'('.repeat(3000)}Host(\`b.test\`)`])(
    'a malformed rule costs only itself: %#',
    (rule) => {
      const objects = [traefik(), web({ [rule]: ['web'], [HOST]: ['web'] })];
      expect([namesOf(objects), warningsOf(objects)]).toEqual(['a.test', expect.stringContaining('is malformed')]);
    },
  );

  test("its address is that of Traefik's one Service, which a tenant cannot take", () => {
    const own = [traefik(), web({ [HOST]: ['web'] })];
    expect(addressesOf([own, traefik('evil/traefik', '192.0.2.66', { created: 2025 })])).toEqual(['192.0.2.1']);
    const second = traefik('infra/private', '10.0.0.1');
    expect([addressesOf([own, second]), warningsOf([own, second])]).toEqual([
      [],
      expect.stringMatching(/several.*add a target/),
    ]);
    const targeted = [traefik(), second, web({ [HOST]: ['web'] }, { annotations: { target: '10.0.0.1' } })];
    expect([addressesOf(targeted), warningsOf(targeted)]).toEqual([['10.0.0.1'], '']);
  });

  const through = (name) => ({ name, kind: 'TraefikService' });
  test.for([
    ['a dead root', { [HOST]: ['dead'], [`${HOST} && PathPrefix(\`/api\`)`]: ['web'] }, false],
    [
      'a dead side path',
      { [`${HOST} && !PathPrefix(\`/api\`)`]: ['web'], [`${HOST} && Method(\`POST\`)`]: ['dead'] },
      true,
    ],
    ['a live backend of another host', { [HOST]: ['dead'], 'Host(`b.test`)': ['web'] }, false],
    ['a live backend of weight 0', { [HOST]: ['dead', { name: 'web', weight: 0 }] }, false],
    ['a redirect beside a dead app', { [HOST]: ['dead'], [`(${HOST})`]: [through('noop@internal')] }, false],
    ["another provider's service", { [HOST]: [through('api@internal')] }, true],
    ['a loop with a live Service in it', { [HOST]: [through('loop')] }, true],
    ['a live mirror', { [HOST]: [through('mirror')] }, false],
    ['a missing TraefikService', { [HOST]: [through('web')] }, false],
  ])('the health with %s', ([, routes, isHealthy]) => {
    const services = [
      traefikService('shop/loop', { weighted: { services: [through('loop'), through('mirror'), { name: 'web' }] } }),
      traefikService('shop/mirror', { mirroring: { name: 'dead', mirrors: [{ name: 'web' }] } }),
    ];
    expect(faultOf([traefik(), APPS, services, web(routes)]) === undefined).toBe(isHealthy);
  });

  test('Traefik is the way in, and only an HTTP route is probed, on the port of its entry point', () => {
    expect(
      faultOf([traefik(undefined, undefined, { endpoints: ['!10.1.0.2'] }), APPS, web({ [HOST]: ['web'] })]),
    ).toMatch(/infra\/traefik/);
    const probeOf = (options) => claimsOf([traefik(), web({ [HOST]: ['web'] }, options)])['a.test'][0].probe;
    expect(probeOf({})).toBe('tcp:80');
    expect(probeOf({ spec: { tls: {} } })).toBe('tcp:443');
    expect(probeOf({ spec: { entryPoints: ['websecure'] } })).toBe('tcp:443');
    expect(probeOf({ kind: 'IngressRouteTCP', spec: { entryPoints: ['websecure'] } })).toBeUndefined();
  });
});

describe('OpenShift', () => {
  const web = (options, entries = [{ host: 'a.test' }]) => openshiftRoute('shop/web', entries, options);

  test('only admitted hosts count, each at its router, with a wildcard of one label', () => {
    const entries = [
      { host: 'a.test' },
      { host: 'b.test', admitted: 'False' },
      { host: 'www.c.test', wildcardPolicy: 'Subdomain', routerCanonicalHostname: 'shard.ocp.example' },
    ];
    const claims = claimsOf([web({}, entries)]);
    expect(Object.keys(claims).sort()).toEqual(['*.c.test', 'a.test', 'www.c.test']);
    expect(claims['a.test']).toMatchObject([{ values: ['router.ocp.example'], probe: 'tcp:80' }]);
    expect(claims['*.c.test']).toMatchObject([{ values: ['shard.ocp.example'], oneLabel: true }]);
    expect(addressesOf([web({ annotations: { target: '192.0.2.1' } })])).toEqual(['192.0.2.1']);
    expect(warningsOf([web({}, [{ host: 'a.test', routerCanonicalHostname: '' }])])).toMatch(/add a target/);
  });

  test.for([
    [{ to: { name: 'dead' } }, false],
    [{ to: { name: 'dead' }, alternateBackends: [{ kind: 'Service', name: 'web', weight: 1 }] }, true],
    [{ to: { name: 'dead' }, alternateBackends: [{ kind: 'Service', name: 'web', weight: 0 }] }, false],
    [{ to: { name: 'web', weight: 0 } }, false],
  ])('the health with %j', ([spec, isHealthy]) => {
    expect(faultOf([APPS, web({ spec })]) === undefined).toBe(isHealthy);
  });

  test('its router is the way in, and a side path does not keep a dead root in service', () => {
    expect(faultOf([APPS, web(), app('router-internal-default', false, 'openshift-ingress')])).toMatch(
      /router-internal-default/,
    );
    const side = openshiftRoute('shop/api', [{ host: 'a.test' }], { spec: { path: '/api' } });
    expect(faultsIn(snapshotOf([APPS, web({ spec: { to: { name: 'dead' } } }), side]), 'a.test').join()).toMatch(
      /shop\/dead/,
    );
  });
});

const EVERY_SOURCE = (options) => [
  balancer('infra/mesh', '192.0.2.1', { selector: ISTIO_SELECTOR, labels: TRAEFIK_LABEL }),
  istioGateway('infra/edge'),
  virtualService('shop/web', {}, options),
  ingressRoute('shop/web', { 'Host(`a.test`)': ['web'] }, options),
  openshiftRoute('shop/web', [{ host: 'a.test' }], options),
];

test("an Ingress's annotations hold for each source", () => {
  const annotations = { hostname: 'b.test', ttl: '7', 'kubedoh/drain': 'true', 'kubedoh/probe': 'http:80/up' };
  const expected = { ttl: 7, drained: true, probe: 'http:80/up' };
  expect(claimsOf(EVERY_SOURCE({ annotations }))['b.test']).toMatchObject([expected, expected, expected]);
  expect(namesOf(EVERY_SOURCE({ annotations: { 'kubedoh/ignore': 'true' } }))).toBe('');
});

test('after any changes, a watcher has the snapshot that a fresh export gives', () => {
  const pool = [
    EVERY_SOURCE(),
    APPS,
    balancer('old/mesh', '192.0.2.2', { selector: ISTIO_SELECTOR, labels: TRAEFIK_LABEL, created: 2010 }),
    virtualService('shop/outer', { hosts: ['b.test'], http: [{ delegate: { name: 'inner' } }] }),
    virtualService('shop/inner', { hosts: [], gateways: [] }),
    ingressRoute('shop/split', { 'Host(`c.test`)': [{ name: 'split', kind: 'TraefikService' }] }),
    traefikService('shop/split', { weighted: { services: [{ name: 'dead' }] } }),
  ].flat(Infinity);
  const domains = { domains: ['cluster.local'], source: 'flag' };
  const random = seededRandom(28);
  const [model, present] = [modelOf([]), new Set()];
  for (let step = 0; step < 300; step++) {
    const object = random.pick(pool);
    const kind = kindOf(object);
    if (present.delete(object)) model.objects.delete(kind, objectKey(kind, object));
    else model.objects.set(kind, [...present.add(object)].at(-1));
    expect(model.snapshot(domains).blob.hash).toBe(modelOf([...present]).onlySnapshot(domains).blob.hash);
  }
});
