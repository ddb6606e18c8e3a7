// Each test makes the edit that a contributor would, which is to add a descriptor to a list, and no other.
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { label } from '../../src/config/fields.ts';
import { emitClaim } from '../../src/exporter/hostnames/claim.ts';
import { claimOf, readHostAnnotations } from '../../src/exporter/hostnames/host-annotations.ts';
import { hostSources, KINDS } from '../../src/exporter/kinds/index.ts';
import { INDEX_FAMILIES } from '../../src/fleet/index-families.ts';
import { absent, NO_SUCH_SHAPE, PARENT } from '../../src/resolver/entry.ts';
import { NAME_RULES } from '../../src/resolver/names/index.ts';
import { FAMILIES } from '../../src/snapshot/families/index.ts';
import { storedAddress } from '../../src/snapshot/rows.ts';
import { MINUTE, SHARED, useFreshWorld, web, world } from '../registry/fresh-world.js';
import { snapshotOf } from '../support/objects.ts';

useFreshWorld();

const QUEUES = {
  name: 'queues',
  key: label,
  rows: z.array(z.strictObject({ address: storedAddress })),
};
const QUEUE_INDEX = { ...QUEUES, merge: ({ cluster, pushed }) => pushed.map((row) => ({ cluster, ...row })) };

const QUEUE = {
  name: 'Queue',
  group: 'example.com',
  plural: 'queues',
  versions: ['v1'],
  namespaced: true,
  optional: true,
  trim: (object) => object.status.address,
  emit: ({ name, value }, output) => output.row(QUEUES, name, { address: value }),
};

const QUEUE_NAMES = {
  shapes: ['<name>.queue.<fleet domain>'],
  async answer(visit, { name, isTooDeep }) {
    if (name === undefined) return PARENT;
    if (isTooDeep) return NO_SUCH_SHAPE;
    const rows = await visit.context.rowReader.fleet(QUEUE_INDEX, name);
    if (rows.length === 0) return absent(`no cluster has the queue ${name}`);
    return { kind: 'records', ttl: 5, addresses: rows.map(({ address }) => address) };
  },
};

/** Adds the made-up descriptors, and gives a function that takes them out again. */
function plugIn() {
  const additions = [
    [KINDS, QUEUE],
    [FAMILIES, QUEUES],
    [INDEX_FAMILIES, QUEUE_INDEX],
    [NAME_RULES, QUEUE_NAMES],
  ];
  for (const [list, descriptor] of additions) list.push(descriptor);
  const unplug = () => {
    for (const [list, descriptor] of additions) if (list.at(-1) === descriptor) list.pop();
  };
  onTestFinished(unplug);
  return unplug;
}

const queue = (address) => ({
  apiVersion: 'example.com/v1',
  kind: 'Queue',
  metadata: { name: 'jobs', namespace: 'shop' },
  status: { address },
});
const answer = async (name) => (await world.ask(name, {}, world.isolate())).text;
const JOBS = 'jobs.queue.fleet.internal';

test('a made-up kind, family and name rule resolve a name across clusters, and from KV alone', async () => {
  plugIn();
  await world.push('a', [queue('192.0.2.1')]);
  await world.push('b', [queue('192.0.2.2')]);
  expect(await answer(JOBS)).toBe('NOERROR 192.0.2.1 192.0.2.2');
  expect([await answer('queue.fleet.internal'), await answer(`no-${JOBS}`)]).toEqual(['NOERROR', 'NXDOMAIN']);
  await expect(world.push('a', [queue('None')])).rejects.toThrow(/address: must be an IP address/);

  await world.clock.advance(2 * MINUTE);
  world.registry.setMode('down');
  expect(await answer(JOBS)).toBe('NOERROR 192.0.2.1 192.0.2.2');
});

test.for(['restarts', 'is lost'])(
  'a Worker that learns the family indexes what was already pushed, but for invalid rows, when its Registry %s',
  async (fate) => {
    const unplug = plugIn();
    const [good, bad] = [snapshotOf([queue('192.0.2.1'), web('192.0.2.9')]), snapshotOf([queue('None')])];
    unplug();
    // An earlier release stored the shards of any family, unchecked.
    await world.call('poll');
    FAMILIES.push({ name: QUEUES.name, key: z.string(), rows: z.array(z.unknown()) });
    await world.push('good', good);
    await world.push('bad', bad);
    FAMILIES.pop();
    await world.clock.advance(2 * MINUTE);
    expect(await answer(JOBS)).toBe('NXDOMAIN');

    plugIn();
    if (fate === 'restarts') world.registry.restart();
    else world.registry.wipe();
    await answer(JOBS);
    await world.clock.advance(3 * MINUTE);
    expect([await answer(JOBS), await answer(SHARED)]).toEqual(['NOERROR 192.0.2.1', 'NOERROR 192.0.2.9']);
    await expect(world.push('bad', bad)).rejects.toThrow(/address: must be an IP address/);
  },
);

const TUNNEL = {
  ...QUEUE,
  name: 'Tunnel',
  plural: 'tunnels',
  source: { name: 'tunnel' },
  emit: undefined,
  trim: (object, warn, config) => ({ ...object.spec, annotations: readHostAnnotations(object, warn, config) }),
  emitRelated(object, output) {
    const { hostname, address, annotations } = object.value;
    emitClaim(output, hostname, { ...claimOf('Tunnel', object, annotations), values: [address] });
  },
};

test('a made-up source of hostnames is answered and listed, with no change to the Registry', async () => {
  KINDS.push(TUNNEL);
  onTestFinished(() => KINDS.pop());
  expect(hostSources().map(({ name }) => name)).toContain('tunnel');
  const tunnel = { ...queue(), kind: 'Tunnel', spec: { hostname: 'in.corp.example', address: '192.0.2.7' } };
  await world.configure({ hostZones: [{ domain: 'corp.example' }] });
  await world.push('east', [tunnel, web('192.0.2.9')]);
  expect(await answer('in.corp.example')).toBe('NOERROR 192.0.2.7');
  const { claims } = await world.call('showSharedName', { name: 'in.corp.example' });
  expect(claims).toMatchObject([{ object: 'Tunnel shop/jobs', state: 'healthy' }]);
});
