import * as fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ENDPOINT_SLICE } from '../../src/exporter/kinds/endpoint-slice.ts';
import { KINDS, kindOf } from '../../src/exporter/kinds/index.ts';
import { INGRESS } from '../../src/exporter/kinds/ingress.ts';
import { objectKey } from '../../src/exporter/kinds/kind.ts';
import { checkManifest, checkShard } from '../../src/registry/commands/push-checks.ts';
import { claimsIn, dnsEndpoint, faultsIn, hostAnnotations, ingress, randomClaimants } from '../support/hostnames.ts';
import { alias, modelOf, pod, seededRandom, service, slices, snapshotOf } from '../support/objects.ts';

const DOMAINS = { domains: ['cluster.local'], source: 'test' };
const ALPHA = 'external-dns.alpha.kubernetes.io/';
const ips = ['10.96.0.1'];

function acceptedSnapshotOf(objects, settings) {
  const snapshot = snapshotOf(objects, settings);
  checkManifest(snapshot.blob.text);
  for (const shard of snapshot.shards) checkShard(shard);
  return snapshot;
}

/** Writes each claim as `name=values`, and then whichever of its type, reach and TTL it has. */
function claimsText(snapshot) {
  const texts = Object.entries(claimsIn(snapshot)).flatMap(([name, claims]) =>
    claims.map(({ values, type, reach, ttl }) =>
      [`${name}=${values}`, type, reach, ttl?.toString()].filter(Boolean).join(' '),
    ),
  );
  return texts.sort().join('; ');
}

const web = (annotations, options) => ingress('shop/web', { 'a.test': [] }, { annotations, ...options });
const annotated = (object, annotations) => ({
  ...object,
  metadata: { ...object.metadata, annotations: hostAnnotations(annotations) },
});
const named = (options, annotations = { hostname: 'a.test' }) =>
  service('shop/web', { ...options, annotations: hostAnnotations(annotations) });
const [plain] = named({ ips });
const nodePort = { ...plain, spec: { ...plain.spec, type: 'NodePort' } };
const records = (...all) => dnsEndpoint('shop/web', all);
const pods = { endpoints: ['p@10.1.0.1', '10.1.0.2', '!q@10.1.0.3'] };

// biome-ignore format: a table reads best with one case on each line
test.for([
  ['rule, TLS and annotated hosts', web({ hostname: ' B.test. , ' }, { tls: ['c.test'] }), 'a.test=192.0.2.1; b.test=192.0.2.1; c.test=192.0.2.1'],
  ['a wildcard certificate', web({}, { tls: [' *.test'] }), 'a.test=192.0.2.1'],
  ['a TTL of 0', web({ ttl: '0' }), 'a.test=192.0.2.1'],
  ['annotation-only', web({ hostname: 'b.test', 'ingress-hostname-source': 'annotation-only' }), 'b.test=192.0.2.1'],
  ['defined-hosts-only', web({ hostname: 'b.test', 'ingress-hostname-source': 'defined-hosts-only' }), 'a.test=192.0.2.1'],
  ['both prefixes', web({ target: 'new.example', [`${ALPHA}target`]: 'old.example', [`${ALPHA}ttl`]: '1m30s' }), 'a.test=new.example 90'],
  ['the other spellings', named({ ips, balancer: ['lb.example'] }, { 'kubedoh/hostname': 'a.test', 'coredns.io/hostname': 'b.test' }), 'a.test=lb.example; b.test=lb.example'],
  ['no address yet', web({}, { balancer: [] }), 'a.test='],
  ['our controller', web({ controller: 'dns-controller' }), 'a.test=192.0.2.1'],
  ['another controller', web({ controller: 'other' }), ''],
  ['kubedoh/ignore', web({ 'kubedoh/ignore': 'true' }), ''],
  ['the ignore label', web({}, { labels: { 'k8s-gateway.dns/ignore': 'true' } }), ''],
  ['a bad host', web({ hostname: 'x*.test,b.test' }), 'a.test=192.0.2.1; b.test=192.0.2.1', /^Ingress shop.web: the host "x\*.test"/],
  ['a mistyped target', web({ target: '10.0.0.256,2001:DB8::1' }), 'a.test=2001:db8::1', /the target "10.0.0.256"/],
  ['a bad TTL', web({ ttl: '-10' }), 'a.test=192.0.2.1', /ttl is ignored: "-10" is not seconds.*86400/],
  ['externalIPs', named({ ips, balancer: ['192.0.2.1'], externalIPs: ['192.0.2.2'] }), 'a.test=192.0.2.2'],
  ['a pending load balancer', named({ ips, balancer: [] }), 'a.test='],
  ['a ClusterIP Service', plain, ''],
  ['its target', named({ ips }, { hostname: 'a.test', target: '192.0.2.4' }), 'a.test=192.0.2.4'],
  ['internal-hostname', named({ ips }, { 'internal-hostname': 'a.test' }), 'a.test=10.96.0.1 clusterIps'],
  ['a headless Service', named(pods), 'a.test=10.1.0.1,10.1.0.2 pods; p.a.test=10.1.0.1 pods'],
  ['a headless wildcard', named(pods, { hostname: '*.test' }), '*.test=10.1.0.1,10.1.0.2 pods'],
  ['an ExternalName', annotated(alias('shop/web', 'db.example'), { hostname: 'a.test' }), 'a.test=db.example'],
  ['an ExternalName address', annotated(alias('shop/web', '192.0.2.9'), { hostname: 'a.test' }), 'a.test=192.0.2.9'],
  ['a NodePort Service', nodePort, '', /^Service shop.web: .*NodePort/],
  ['endpoints-type', named(pods, { hostname: 'a.test', 'endpoints-type': 'HostIP' }), '', /endpoints-type is not supported/],
  ['a target on a pod', annotated(pod('shop/p', ['10.1.0.1']), { target: '192.0.2.4' }), '', /^Pod shop.p: .*target is not supported/],
  ['address records', records(['A.test.', 'A', ['192.0.2.1'], 60], ['a.test', 'AAAA', ['2001:db8::1'], 0]), 'a.test=192.0.2.1 60; a.test=2001:db8::1'],
  ['other records', records(['a.test', 'CNAME', ['b.example.']], ['b.test', 'TXT', ['é']]), 'a.test=b.example CNAME; b.test="\\195\\169" TXT'],
  ['mail and SRV', records(['a.test', 'MX', ['10 m.test']], ['_s._tcp.test', 'SRV', ['1 2 3 s.test']]), '_s._tcp.test=1 2 3 s.test. SRV; a.test=10 m.test. MX'],
  ['a target on records', annotated(records(['a.test', 'A', ['192.0.2.1']]), { target: 'b.example' }), 'a.test=b.example'],
  ['an NS record', records(['a.test', 'NS', ['ns.example']]), '', /^DNSEndpoint shop.web: .*"NS"/],
  ['a value of another type', records(['a.test', 'A', ['::1', '192.0.2.1']]), 'a.test=192.0.2.1', /"::1" is left out/],
])('the claims of %s', ([, objects, claims, warning = /^$/]) => {
  const snapshot = acceptedSnapshotOf(objects);
  expect(claimsText(snapshot)).toBe(claims);
  expect(snapshot.manifest.warnings.map(({ object, message }) => `${object}: ${message}`).join()).toMatch(warning);
});

test.for([
  [{}, 'field none old record service'],
  [{ sources: ['service', 'dnsendpoint'] }, 'record service'],
  [{ sources: ['ingress'], ingressClasses: ['edge'] }, 'field old'],
  [{ sources: [] }, ''],
])('with %j, the hostnames are: %s', ([settings, names]) => {
  const objects = [
    ingress('shop/field', { field: [] }, { className: 'edge' }),
    ingress('shop/old', { old: [] }, { annotations: { 'kubernetes.io/ingress.class': 'edge' } }),
    ingress('shop/none', { none: [] }),
    named(pods, { hostname: 'service' })[0],
    records(['record', 'A', ['192.0.2.1']]),
  ];
  expect(
    Object.keys(claimsIn(snapshotOf(objects, settings)))
      .sort()
      .join(' '),
  ).toBe(names);
});

const BACKENDS = [
  service('shop/up', { ips, endpoints: ['10.1.0.1'] }),
  service('shop/down', { ips, endpoints: ['!10.1.0.2'] }),
  service('shop/hidden', { ips, labels: { hidden: 'yes' } }),
  alias('shop/outside', 'db.example'),
];
const DOWN = 'its backend Service shop/down has no serving endpoint';
const NO_WAY_IN = 'the way in, Service edge/a, has no serving endpoint';
const health = (mode) => ({ annotations: { 'kubedoh/health': mode } });
const controller = (name, endpoint) => service(`edge/${name}`, { ips, balancer: ['192.0.2.1'], endpoints: [endpoint] });
const to = (names, options) => ingress('shop/web', { 'a.test': names }, options);
const tls = ['a.test'];

test.for([
  ['one of two backends up', to(['down', 'up'])],
  ['the same, with all', to(['down', 'up'], health('all')), DOWN],
  ['its backend down', to(['down'], { defaultBackend: 'up' }), DOWN],
  ['the same, ignored', to(['down'], health('ignore'))],
  ['a missing backend', to(['gone']), 'its backend Service shop/gone does not exist'],
  ['only backends that are not judged', to(['hidden', 'outside'], health('all'))],
  ['one not judged and one down', to(['down', 'hidden']), DOWN],
  ['the default backend down', to([], { defaultBackend: 'down' }), DOWN],
  ["another host's backend down", ingress('shop/web', { 'b.test': ['down'] }, { tls })],
  ["its wildcard's backend down", ingress('shop/web', { '*.test': ['down'], '': ['up'] }, { tls }), DOWN],
  ["every host's backend down", ingress('shop/web', { '': ['down'] }, { tls }), DOWN],
  ['its controller down', [to(['up'], health('ignore')), controller('a', '!10.1.0.3')], NO_WAY_IN],
  ['one of two controllers up', [to(['up']), controller('a', '!10.1.0.3'), controller('b', '10.1.0.4')]],
  ['its address in externalIPs', [to(['up']), service('rival/a', { ips, externalIPs: ['192.0.2.1'] })]],
  [
    'no endpoints of its own',
    named({ ips, balancer: ['192.0.2.1'], selector: { app: 'web' } }),
    DOWN.replace('down', 'web'),
  ],
  ['no selector and no slices', named({ ips, balancer: ['192.0.2.1'] })],
  [
    'none, ignored',
    named(
      { ips, balancer: ['192.0.2.1'], selector: { app: 'web' } },
      { hostname: 'a.test', 'kubedoh/health': 'ignore' },
    ),
  ],
])('the fault of a claim with %s', ([, objects, fault]) => {
  expect(faultsIn(snapshotOf([BACKENDS, objects], { labelSelector: '!hidden' }), 'a.test')).toEqual([fault]);
});

test("a controller's pods come and go without touching its Ingresses, until the last one goes", () => {
  const model = modelOf([BACKENDS, to(['up']), controller('a', '10.1.0.3')]);
  model.snapshot(DOMAINS);
  const emit = vi.spyOn(INGRESS, 'emitRelated');
  onTestFinished(() => emit.mockRestore());
  const faultWith = (endpoint) => {
    model.objects.set(ENDPOINT_SLICE, slices('edge/a', [endpoint])[0]);
    return faultsIn(model.snapshot(DOMAINS), 'a.test')[0];
  };
  expect([faultWith('10.1.0.4'), emit.mock.calls.length]).toEqual([undefined, 0]);
  expect([faultWith('!10.1.0.4'), faultWith('10.1.0.4')]).toEqual([NO_WAY_IN, undefined]);
});

test.for([3, 400])('when %i of 400 hostnames below one name go, the snapshot equals a fresh one', (going) => {
  const all = Array.from({ length: 400 }, (_, at) => ingress(`team-${at}/web`, { [`web-${at}.corp.example`]: [] }));
  const model = modelOf(all);
  model.snapshot(DOMAINS);
  for (const object of all.slice(0, going)) model.objects.delete(INGRESS, objectKey(INGRESS, object));
  model.objects.set(INGRESS, all[0]);
  expect(model.snapshot(DOMAINS).blob).toEqual(snapshotOf([all[0], all.slice(going)]).blob);
});

test('after any churn, the claims equal those of a model built afresh', () => {
  const property = fc.property(fc.nat(), (seed) => {
    const random = seededRandom(seed);
    const pool = [randomClaimants(seed), randomClaimants(seed + 1), records(['a.test', 'A', ['192.0.2.201']])].flat();
    const model = modelOf([]);
    const present = new Map();
    for (let round = 0; round < 25; round++) {
      for (let change = random.pick([1, 2, 15]); change > 0; change--) {
        const object = random.pick(pool);
        const key = objectKey(kindOf(object), object);
        if (random() < 0.3) {
          model.objects.delete(kindOf(object), key);
          present.delete(object.kind + key);
        } else {
          model.objects.set(kindOf(object), object);
          present.set(object.kind + key, object);
        }
      }
      expect(model.snapshot(DOMAINS).blob).toEqual(snapshotOf([...present.values()]).blob);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 25 });
});

test('whatever a claiming object holds, the Worker accepts the snapshot', () => {
  const annotations = { hostname: 'b.test', target: '192.0.2.2', ttl: '5', 'kubedoh/health': 'all' };
  const objects = [
    to(['up'], { tls }),
    web(annotations),
    named(pods, annotations)[0],
    records(['a.test', 'TXT', ['x'], 5]),
  ];
  const pathsIn = (value, path = []) =>
    value && typeof value === 'object'
      ? Object.keys(value).flatMap((key) => [[...path, key], ...pathsIn(value[key], [...path, key])])
      : [];
  const spoilable = objects
    .flatMap((object) => pathsIn(object).map((path) => [object, path]))
    .filter(([, path]) => !/^(kind|metadata)$/.test(path.join()));
  const anything = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.string({ unit: 'binary' }));
  const property = fc.property(fc.constantFrom(...spoilable), anything, ([object, path], value) => {
    const spoiled = structuredClone(object);
    const isName = path.join() === 'metadata,name';
    path.slice(0, -1).reduce((inner, key) => inner[key], spoiled)[path.at(-1)] = isName ? JSON.stringify(value) : value;
    expect(claimsIn(acceptedSnapshotOf([spoiled, ingress('good/web', { good: [] })]))).toHaveProperty('good');
  });
  fc.assert(property, { seed: 2, numRuns: 1000 });
});

const hostsOf = (count, name) => Array.from({ length: count }, (_, at) => `${name}-${at}.apps.corp.example`);

test('50,000 hostnames fit in one namespace', () => {
  const objects = Array.from({ length: 500 }, (_, at) =>
    ingress(`shop/in-${at}`, {}, { tls: hostsOf(100, `shop-${at}`) }),
  );
  expect(acceptedSnapshotOf(objects).manifest.counts).toMatchObject({ hostnames: 50_000, warnings: 0 });
});

test('an object that multiplies names by targets is cut short, with a warning', () => {
  const target = hostsOf(128, 'x'.repeat(50)).join();
  const { manifest } = snapshotOf(web({ hostname: hostsOf(10_000, 'many').join(), target }));
  expect(manifest.counts.hostnames).toBeLessThan(2000);
  expect(manifest.warnings).toMatchObject([
    { object: 'Ingress shop/web', message: expect.stringContaining('only 16 MiB') },
  ]);
});

test('a cluster with every kind has no more counts than the Worker accepts', () => {
  const { counts } = snapshotOf(web()).manifest;
  const plainCounts = Object.keys(counts).filter((key) => !key.startsWith('has'));
  expect(plainCounts).toContain('hostnames');
  expect(plainCounts.length + KINDS.length).toBeLessThanOrEqual(32);
});
