import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ENDPOINT_SLICE } from '../../src/exporter/kinds/endpoint-slice.ts';
import { kindOf } from '../../src/exporter/kinds/index.ts';
import { objectKey } from '../../src/exporter/kinds/kind.ts';
import { checkManifest, checkShard } from '../../src/registry/commands/push-checks.ts';
import { CONFORMANCE_OBJECTS } from '../support/answers.ts';
import {
  manyServices,
  modelOf,
  namespace,
  node,
  pod,
  seededRandom,
  service,
  slices,
  snapshotOf,
} from '../support/objects.ts';
import { randomCluster } from '../support/random-cluster.ts';

const DOMAINS = { domains: ['cluster.local'], source: 'test' };
const rowsOf = ({ shards }, family) =>
  shards.map(({ text }) => JSON.parse(text)).flatMap((shard) => (shard.family === family ? shard.entries : []));

function expectAcceptable({ blob, shards }) {
  checkManifest(blob.text);
  for (const shard of shards) expect(checkShard(shard).hash).toBe(shard.hash);
}

test("the order of objects, and of what is in them, never changes a snapshot's bytes", async () => {
  const property = fc.property(fc.nat(), (seed) => {
    const random = seededRandom(seed);
    const shuffled = (items) =>
      items
        .map((item) => [random(), item])
        .sort(([a], [b]) => a - b)
        .map(([, item]) => item);
    const objects = [...CONFORMANCE_OBJECTS, ...randomCluster(seed).flat()];
    const reordered = shuffled(objects).map((object) =>
      object.endpoints ? { ...object, endpoints: shuffled(object.endpoints), ports: shuffled(object.ports) } : object,
    );
    expect(snapshotOf(reordered)).toEqual(snapshotOf(objects));
    expectAcceptable(snapshotOf(objects));
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test('after any churn, a model equals one built afresh', async () => {
  const property = fc.property(fc.nat(), (seed) => {
    const random = seededRandom(seed);
    const pool = [randomCluster(seed), randomCluster(seed + 1), manyServices(700)].flat(Infinity);
    const model = modelOf([]);
    const present = new Map();
    for (let round = 0; round < 8; round++) {
      for (let change = random.pick([1, 20, 900]); change > 0; change--) {
        const object = random.pick(pool);
        const key = objectKey(kindOf(object), object);
        if (random() < (round < 5 ? 0.2 : 0.9)) {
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
  await fc.assert(property, { seed: 2, numRuns: 15 });
});

test('a change rebuilds only the shards that it touches', () => {
  const model = modelOf(manyServices(4000));
  const before = new Set(model.snapshot(DOMAINS).shards);
  model.objects.set(ENDPOINT_SLICE, slices('bulk/svc-7', ['10.1.0.1'])[0]);
  const rebuilt = model.snapshot(DOMAINS).shards.filter((shard) => !before.has(shard));
  expect([before.size > 10, rebuilt.map(({ text }) => JSON.parse(text).family)]).toEqual([
    true,
    ['services', 'reverse'],
  ]);
});

test('whatever an object holds, the rest is exported and the Worker accepts it', async () => {
  const paths = (value, path = []) =>
    value && typeof value === 'object'
      ? Object.keys(value).flatMap((key) => [[...path, key], ...paths(value[key], [...path, key])])
      : [];
  const targets = randomCluster(3)
    .flat(Infinity)
    .flatMap((object) => paths(object).map((path) => [object, path]));
  const spoilable = targets.filter(([, path]) => !/^(kind|metadata|metadata,name)$/.test(path.join()));
  const property = fc.property(
    fc.constantFrom(...spoilable),
    fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.string({ unit: 'binary' })),
    ([object, path], value) => {
      const spoiled = structuredClone(object);
      path.slice(0, -1).reduce((inner, key) => inner[key], spoiled)[path.at(-1)] = value;
      const snapshot = snapshotOf([spoiled, service('good/web', { ips: ['10.96.0.1'] })]);
      expectAcceptable(snapshot);
      expect(rowsOf(snapshot, 'services').map(([key]) => key)).toContain('web.good');
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 1500 });
});

test('an unusable object is skipped with a warning that names it', () => {
  const [fqdn] = slices('shop/web', ['10.0.0.1']);
  const [bare] = slices('shop/bare', ['10.0.0.2', 'None']);
  const { manifest } = snapshotOf([
    { ...fqdn, addressType: 'FQDN' },
    service('shop/bare'),
    { ...bare, ports: [{}, { port: 80 }] },
    service('shop/Bad_Name'),
  ]);
  expect(manifest.counts).toMatchObject({ services: 1, endpoints: 1 });
  expect(manifest.warnings.map(({ object, message }) => `${object}: ${message}`)).toEqual([
    'EndpointSlice shop/bare-ipv4: "None" is not an IP address, and is left out',
    expect.stringMatching(/^EndpointSlice shop\/web-ipv4: skipped: .*FQDN/),
    'Service shop/Bad_Name: skipped: its name is not a DNS label',
  ]);
});

test('no raw label or annotation is exported', () => {
  const secrets = { labels: { team: 'secret' }, annotations: { note: 'secret' }, exported: true };
  expect(JSON.stringify(snapshotOf(service('shop/web', secrets)))).not.toContain('secret');
});

describe('filters', () => {
  test.for([
    [{ namespaces: ['shop', 'shpo'] }, ['Namespace shpo']],
    [{ labelSelector: 'tier=wbe' }, ['labelSelector']],
    [{ namespaces: ['shop'], labelSelector: 'tier=web' }, []],
  ])('one that matches nothing is warned of: %j', ([settings, objects]) => {
    const { warnings } = snapshotOf(service('shop/web', { labels: { tier: 'web' } }), settings).manifest;
    expect(warnings.map(({ object }) => object)).toEqual(objects);
  });

  const objects = [
    namespace('kube-system', 'uid-1'),
    [
      service('a/web', { labels: { tier: 'web' } }),
      service('a/canary', { labels: { tier: 'web', canary: '' } }),
      service('b/db', { labels: { tier: 'db' } }),
    ],
    pod('b/pod', ['10.0.0.1']),
  ];
  test.for([
    [{ namespaces: ['a'] }, 'canary.a web.a', 0],
    [{ excludeNamespaces: ['a', 'kube-system'] }, 'db.b', 1],
    [{ labelSelector: 'tier=web' }, 'canary.a web.a', 1],
    [{ labelSelector: 'tier in (web, db), !canary' }, 'db.b web.a', 1],
    [{ labelSelector: 'tier!=web', pods: 'insecure' }, 'db.b', 0],
    [{ labelSelector: 'canary,tier notin (db)' }, 'canary.a', 1],
  ])('%j', ([settings, services, pods]) => {
    const snapshot = snapshotOf(objects, settings);
    expect([
      rowsOf(snapshot, 'services')
        .map(([key]) => key)
        .join(' '),
      snapshot.manifest.counts.pods,
      snapshot.uid,
    ]).toEqual([services, pods, 'uid-1']);
  });
});

describe('places', () => {
  const legacy = (where) => ({
    kind: 'Node',
    metadata: { name: 'old', [where]: { 'failure-domain.beta.kubernetes.io/zone': 'Old Zone' } },
  });
  test.for([
    ['a legacy label', [legacy('labels')], {}, [{ zone: 'old-zone' }]],
    ['a legacy annotation', [legacy('annotations')], { region: 'r' }, [{ zone: 'old-zone', region: 'r' }]],
    [
      'two regions',
      [node('1', 'r2', 'z'), node('2', 'r1', 'y'), node('3', 'r2', 'z')],
      {},
      [
        { zone: 'z', region: 'r2' },
        { zone: 'y', region: 'r1' },
      ],
    ],
    ['a node with no zone', [node('1'), node('2'), node('3', 'r', 'z')], {}, [{ zone: 'z', region: 'r' }]],
    ['a given zone', [node('1', 'r', 'z')], { zone: 'given' }, [{ zone: 'given', region: 'r' }]],
  ])('%s', ([, nodes, settings, places]) => expect(snapshotOf(nodes, settings).manifest.facts.places).toEqual(places));
});
