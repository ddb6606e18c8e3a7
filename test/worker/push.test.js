import { gzipSync } from 'node:zlib';
import { beforeAll, expect, test } from 'vitest';
import { Pusher } from '../../src/exporter/push.ts';
import { blobOf } from '../../src/snapshot/partition.ts';
import { manyServices, namespace, service, snapshotOf } from '../support/objects.ts';
import { startWorker } from '../support/worker.ts';

const OBJECTS = [namespace('kube-system', 'uid-1'), service('shop/web', { ips: ['10.96.0.1'] })];
const GOOD = snapshotOf(OBJECTS);

let worker;

async function send(step, body, headers) {
  const raw = typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body);
  const response = await worker.request(`/v1/clusters/east/${step}`, { method: 'POST', body: raw, headers });
  return `${response.status} ${response.status === 204 ? '' : (await response.json()).detail}`;
}

const shard = (family, entries) => blobOf(JSON.stringify({ format: 1, family, entries }));
const upload = (...shards) => send('shards', { format: 1, shards });
const serviceShard = (row) => shard('services', [['web.shop', [{ ips: [], ports: [], ...row }]]]);

function commit(edit) {
  const manifest = structuredClone(GOOD.manifest);
  edit(manifest);
  return send('commit', { format: 1, uid: null, intervalSeconds: 300, base: 1, manifest: JSON.stringify(manifest) });
}

const hashes = (count) => Array.from({ length: count }, (_, at) => at.toString(16).padStart(32, '0'));
const withDomain = (domain) => commit(({ facts }) => facts.domains.push(domain));

beforeAll(async () => {
  worker = await startWorker();
  await worker.push('east', OBJECTS);
  await worker.push('west', service('shop/secret', { ips: ['10.96.0.2'] }), { domains: ['west.local'] });
});

test.for([
  ['a wrong hash', () => upload({ ...serviceShard({}), hash: hashes(1)[0] }), /^400 .*does not match its hash/],
  [
    'a bad address',
    () => upload(serviceShard({ ips: ['None'] })),
    /^400 .*entries\[0\]\[1\]\[0\]\.ips\[0\]: must be an IP address/,
  ],
  [
    '130,000 rows of the wrong type',
    () => upload(shard('pods', [['10.0.0', Array(130_000).fill(0)]])),
    /^400 .*entries\[0\]\[1\]\[0\]: [^\n]*$/,
  ],
  ['130,000 bad addresses', () => upload(serviceShard({ ips: Array(130_000).fill(0) })), /^400 .*ips/],
  [
    'bad rows after many good ones',
    () => upload(shard('namespaces', [['shop', [...Array(20_000).fill(''), ...Array(40_000).fill('_')]]])),
    /^400 .*\[20000\]: [^\n]*$/,
  ],
  ['130,000 bad entries', () => upload(shard('pods', Array(130_000).fill(0))), /^400 .*entries\[0\]/],
  ['400,000 bad shards', () => send('shards', { format: 1, shards: Array(400_000).fill(0) }), /^400 shards/],
  [
    '200,000 bad buckets',
    () => commit(({ families }) => Object.assign(families.services, { buckets: Array(200_000).fill(0) })),
    /^400 .*buckets/,
  ],
  ['a bad port', () => upload(serviceShard({ ports: [['http', 'tcp', 70_000]] })), /^400 .*ports\[0\]\[2\]/],
  ['a bad alias', () => upload(serviceShard({ alias: 'a..b' })), /^400 .*alias: must be a DNS name/],
  ['an unknown field', () => upload(serviceShard({ cluster: 'west' })), /^400 .*cluster: unknown field/],
  [
    'a bad key',
    () => upload(shard('namespaces', [['Bad_Name', ['']]])),
    /^400 .*entries\[0\]\[0\]: must be one DNS label/,
  ],
  [
    'a key twice',
    () =>
      upload(
        shard('namespaces', [
          ['a', ['']],
          ['a', ['']],
        ]),
      ),
    /^400 .*must ascend/,
  ],
  ['a later format', () => send('shards', { format: 2, shards: [serviceShard({})] }), /^400 format: .*upgrade/],
  ['not JSON', () => send('commit', '{"format":'), /^400 the body is not JSON/],
  ['not gzip', () => send('commit', '{}', { 'content-encoding': 'gzip' }), /^400 .*not valid gzip/],
  ['another encoding', () => send('commit', '{}', { 'content-encoding': 'br' }), /^415/],
  [
    'a body that decompresses hugely',
    () => send('shards', gzipSync(Buffer.alloc(500_000_000)), { 'content-encoding': 'gzip' }),
    /^413 .*after decompression/,
  ],
  ['too large a body', () => send('shards', ' '.repeat(1_060_000)), /^413/],
  ['deep nesting', () => send('commit', '['.repeat(400_000)), /^400 .*levels deep/],
  [
    'deep nesting in a shard',
    () => upload(blobOf(`{"format":1,"family":"x","entries":[["a",${'['.repeat(9000)}${']'.repeat(9000)}]]}`)),
    /^400 .*levels deep/,
  ],
  ['too large a shard', () => upload(shard('later', [['a', ['x'.repeat(262_144)]]])), /^413 .*262144 bytes/],
  ['too many shards at once', () => upload(...Array(65).fill(serviceShard({}))), /^400 shards: .*64/],
  ['too many ports', () => upload(serviceShard({ ports: Array(1001).fill(['', 'tcp', 1]) })), /^400 .*ports: .*1000/],
  [
    'too many endpoints in a row',
    () => upload(shard('services', [['a.b', [{ ports: [], endpoints: Array(501).fill('10.0.0.1') }]]])),
    /^400 .*endpoints: .*500/,
  ],
  [
    'too large a manifest',
    () => commit((manifest) => Object.assign(manifest, { pad: 'x'.repeat(524_288) })),
    /^413 manifest/,
  ],
  [
    'too many shards',
    () =>
      commit(({ families }) =>
        Object.assign(families.services, { buckets: hashes(8192).map((hash, at) => [at, hash]) }),
      ),
    /^413 .*8192 shards/,
  ],
  [
    'too large a name',
    () => commit(({ families }) => Object.assign(families.services, { buckets: [[0, ...hashes(17)]] })),
    /^400 .*more than 16 shards/,
  ],
  [
    'too many domains',
    () => commit(({ facts }) => Object.assign(facts, { domains: hashes(17) })),
    /^400 manifest.facts.domains: .*16/,
  ],
  [
    'too many zones',
    () => commit(({ facts }) => Object.assign(facts, { places: Array(257).fill({}) })),
    /^400 manifest.facts.places: .*256/,
  ],
  [
    'too many warnings',
    () => commit((manifest) => Object.assign(manifest, { warnings: Array(201).fill({ object: '', message: '' }) })),
    /^400 manifest.warnings: .*200/,
  ],
  ['a bad TTL', () => commit(({ facts }) => Object.assign(facts, { ttl: -1 })), /^400 manifest.facts.ttl/],
  [
    'a gap in the buckets',
    () => commit(({ families }) => families.services.buckets[0].splice(0, 1, 5)),
    /^400 .*must start at 0/,
  ],
  [
    'a shard in the wrong bucket',
    () => commit(({ families }) => families.services.buckets.push([1])),
    /^400 .*does not belong there/,
  ],
  [
    'a shard of another family',
    () => commit(({ families }) => Object.assign(families, { services: families.reverse, reverse: families.services })),
    /^400 .*does not belong there/,
  ],
  [
    "another cluster's shard",
    () =>
      commit(({ families }) =>
        Object.assign(families, {
          services: snapshotOf(service('shop/secret', { ips: ['10.96.0.2'] })).manifest.families.services,
        }),
      ),
    /^409 1 shards must be uploaded/,
  ],
  ['the fleet domain', () => withDomain('west.fleet.internal'), /^400 .*shared zone fleet.internal/],
  ['clusterset.local', () => withDomain('svc.clusterset.local'), /^400 .*shared zone/],
  ['a reverse zone', () => withDomain('10.in-addr.arpa'), /^400 .*shared zone/],
  [
    "part of another cluster's domain",
    () => withDomain('shop.svc.west.local'),
    /^400 .*overlaps the names under west.local/,
  ],
])('%s is refused, and the old revision stays', async ([, attempt, refusal]) => {
  expect(await attempt()).toMatch(refusal);
  expect((await worker.show('east')).revision).toBe(1);
  expect((await worker.ask('web.shop.svc.cluster.local')).text).toBe('NOERROR A 10.96.0.1');
});

test('a snapshot of over 128 MiB is refused', async () => {
  const rowsOf = (at) => Array.from({ length: 3900 }, () => String(at).padEnd(63, 'x'));
  const shards = Array.from({ length: 524 }, (_, at) => shard('namespaces', [['a', rowsOf(at)]]));
  for (let at = 0; at < shards.length; at += 3)
    await worker.api('POST', '/v1/clusters/east/shards', { format: 1, shards: shards.slice(at, at + 3) });
  const buckets = shards.map(({ hash }, at) => [at, hash]);
  expect(await commit(({ families }) => Object.assign(families, { namespaces: { keys: 1, buckets } }))).toMatch(
    /^413 the snapshot is over the limit/,
  );
});

test('a family from a later release is refused, with the way out', async () => {
  const later = shard('later', [['key', [{ anything: [1] }]]]);
  expect(await upload(later)).toMatch(/^400 .*knows no family later: upgrade the Worker/);
  expect(
    await commit(({ families }) => Object.assign(families, { later: { keys: 1, buckets: [[0, later.hash]] } })),
  ).toMatch(/^400 .*knows no family later/);
});

test('a reserved cluster id is refused', async () => {
  await expect(worker.push('svc', OBJECTS)).rejects.toThrow(/cluster: is reserved/);
});

test('only changed shards travel, and an unchanged cluster is a heartbeat', async () => {
  const objects = manyServices(3000);
  const first = await worker.push('large', objects);
  const second = await worker.push('large', [
    objects,
    service('bulk/svc-7', { ips: ['10.97.0.7'], ports: { https: 443 } }),
  ]);
  expect([first.shardsSent > 10, second.shardsSent, second.revision]).toEqual([true, 1, 2]);
  await worker.push('large', objects);
  expect(await worker.push('large', objects)).toMatchObject({ changed: false, shardsSent: 0, revision: 3 });
});

test('of two racing exporters, the one whose listing began earlier loses', async () => {
  const pusher = new Pusher(worker.client, { cluster: 'race', intervalMs: 300_000 });
  const base = await pusher.head();
  await worker.push('race', service('shop/new', { ips: ['10.96.0.3'] }));
  await expect(pusher.push(GOOD, base)).rejects.toMatchObject({ code: 'conflict' });
});
