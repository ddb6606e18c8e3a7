import { expect, test } from 'vitest';
import { ENDPOINT_SLICE } from '../../src/exporter/kinds/endpoint-slice.ts';
import { objectKey } from '../../src/exporter/kinds/kind.ts';
import { SERVICE } from '../../src/exporter/kinds/service.ts';
import { checkManifest, checkShard } from '../../src/registry/commands/push-checks.ts';
import { TARGET_SHARD_BYTES } from '../../src/snapshot/limits.ts';
import { KEY_SPACE } from '../../src/snapshot/manifest.ts';
import { partition } from '../../src/snapshot/partition.ts';
import { modelOf, service, slices, snapshotOf } from '../support/objects.ts';

const DOMAINS = { domains: ['cluster.local'], source: 'test' };
const SLOW = 60_000;
const times = (length, make) => Array.from({ length }, (_, at) => make(at));
const long = (start) => String(start).padEnd(63, 'x');
const neighbour = service('shop/web', { ips: ['10.96.0.1'], endpoints: ['10.0.0.200'] });
const warned = ({ manifest }) => manifest.warnings.map(({ object }) => object);

function rowsOf({ shards }, family, key) {
  const holders = shards.filter(({ text }) => text.includes(`"family":"${family}"`) && text.includes(`["${key}",[`));
  return holders.flatMap(({ text }) => new Map(JSON.parse(text).entries).get(key) ?? []);
}

test(
  '220 hostnames of 100 addresses cost only their own service some PTR records, until they go',
  () => {
    const path = `${long('tenant')}/${long('big')}`;
    const [big, slice] = service(path, { endpoints: ['10.0.0.1'] });
    slice.endpoints = times(220, (at) => ({ hostname: long(at), addresses: times(100, (byte) => `10.0.0.${byte}`) }));
    const others = [neighbour, big, service(`${long('tenant')}/small`, { endpoints: ['10.0.0.201'] })];
    const model = modelOf([slice, others]);
    const snapshot = model.snapshot(DOMAINS);
    checkManifest(snapshot.blob.text);
    expect(snapshot.manifest.warnings).toMatchObject([
      { object: `Service ${path}`, message: expect.stringMatching(/of its rows \(reverse\) are left out/) },
    ]);
    expect(rowsOf(snapshot, 'reverse', '10.0.0').filter(([byte]) => byte >= 200)).toHaveLength(2);
    expect(snapshotOf([others.toReversed(), slice]).blob.hash).toBe(snapshot.blob.hash);
    model.objects.delete(ENDPOINT_SLICE, objectKey(ENDPOINT_SLICE, slice));
    expect(model.snapshot(DOMAINS).blob.hash).toBe(snapshotOf(others).blob.hash);
  },
  SLOW,
);

const manyPorts = Object.fromEntries(times(1000, (at) => [long(`p${at}`), at + 1]));

test(
  'a service that outgrows its bucket keeps its summary and some endpoints',
  () => {
    const ownSlices = times(70, (at) => {
      const [slice] = slices('tenant/big', [`10.1.0.${at}`], { ...manyPorts, [long('p0')]: 2000 + at });
      return { ...slice, metadata: { ...slice.metadata, name: `big-${at}` } };
    });
    const snapshot = snapshotOf([neighbour, service('tenant/big', { ips: ['10.96.0.2'] }), ownSlices]);
    checkManifest(snapshot.blob.text);
    const [summary, ...endpointRows] = rowsOf(snapshot, 'services', 'big.tenant');
    expect([summary.ips, warned(snapshot)]).toEqual([['10.96.0.2'], ['Service tenant/big']]);
    expect(endpointRows.length).toBeGreaterThan(40);
  },
  SLOW,
);

test(
  'a namespace past its limit loses only its own rows, which come back when it shrinks',
  () => {
    const large = times(220, (at) => service(`tenant/s${at}`, { ports: manyPorts, exported: true }));
    const model = modelOf([neighbour, large]);
    const snapshot = model.snapshot(DOMAINS);
    checkManifest(snapshot.blob.text);
    expect(snapshot.bytes).toBeLessThan(33 * 1024 * 1024);
    expect(new Set(warned(snapshot).map((object) => object.split('/')[0]))).toEqual(new Set(['Service tenant']));
    expect(rowsOf(snapshot, 'services', 'web.shop')).toHaveLength(2);

    for (const [each] of large.slice(20)) model.objects.delete(SERVICE, objectKey(SERVICE, each));
    expect(model.snapshot(DOMAINS).blob.hash).toBe(snapshotOf([neighbour, large.slice(0, 20)]).blob.hash);
  },
  SLOW,
);

test('keys that lie close together make no more buckets than their bytes need', () => {
  const tiny = times(31, (power) => ({ position: 2 ** (power + 1), bytes: 20 }));
  const entries = [{ position: 0, bytes: TARGET_SHARD_BYTES }, { position: 1, bytes: 20 }, ...tiny];
  expect(partition({ start: 0, end: KEY_SPACE, entries }).map(({ start }) => start)).toEqual([0, 1]);
});

test.for([
  ['short', (at) => `Bad_${at}`],
  ['long and not ASCII', (at) => `${at}${'語\u0001'.repeat(200)}`],
])("warnings that are %s fit the manifest, and leave room for other namespaces'", ([, nameOf]) => {
  const noisy = times(500, (at) => service(`aaa/${nameOf(at)}`));
  const snapshot = snapshotOf([noisy, service('zzz/Bad_Name')]);
  expect(checkManifest(snapshot.blob.text).counts.warnings).toBe(501);
  expect(Buffer.byteLength(snapshot.blob.text)).toBeLessThan(100_000);
  expect(warned(snapshot).at(-1)).toBe('Service zzz/Bad_Name');
});

test('a namespace with a slash in it is skipped, and does not pass for another', () => {
  const [object] = service('shop/db');
  const snapshot = snapshotOf([neighbour, { ...object, metadata: { name: 'db', namespace: 'shop/x' } }]);
  for (const shard of snapshot.shards) checkShard(shard);
  expect(snapshot.manifest.warnings).toMatchObject([
    { object: 'Service shop%2Fx/db', message: 'skipped: its namespace is not a DNS label' },
  ]);
});
