import { expect, test } from 'vitest';
import { MAX_CONFIG_REVISIONS } from '../../src/registry/commands/config.ts';
import { useFreshWorld, web, world } from './fresh-world.js';

useFreshWorld();

const history = () => world.call('listConfigRevisions');
const rollBack = (revision) => world.call('rollBackConfig', { revision });
const sharedTTL = async () => (await world.call('getConfig')).sharedTTL;

test('the first config is revision 1, and a rollback is a revision of its own', async () => {
  await expect(rollBack()).rejects.toThrow('no earlier revision');
  expect(await world.configure({ sharedTTL: 1 })).toEqual({ changed: true, revision: 2 });
  expect(await world.configure({ sharedTTL: 1 })).toEqual({ changed: false, revision: 2 });
  expect(await rollBack()).toEqual({ changed: true, revision: 3 });
  expect(await sharedTTL()).toBe(10);
  const made = { time: expect.any(String), actor: 'KUBEDOH_ADMIN_TOKEN', fields: ['sharedTTL'] };
  expect(await history()).toEqual([
    { revision: 1, time: null, actor: null, fields: [], restores: null },
    { revision: 2, ...made, restores: null },
    { revision: 3, ...made, restores: 1 },
  ]);
});

test('only the newest revisions are kept', async () => {
  for (let ttl = 100; ttl <= 100 + MAX_CONFIG_REVISIONS; ttl++) await world.configure({ sharedTTL: ttl });
  expect(await history()).toHaveLength(MAX_CONFIG_REVISIONS);
  await expect(rollBack(2)).rejects.toThrow('no revision 2');
  await rollBack(3);
  expect(await sharedTTL()).toBe(101);
});

test('a rollback that would cover the domain of a newer cluster is refused, and leaves no revision', async () => {
  await world.configure({ hostZones: [{ domain: 'corp.example' }] });
  await world.configure({});
  await world.push('east', web('192.0.2.1'), { domains: ['corp.example'] });
  await expect(rollBack()).rejects.toThrow('overlaps the names of cluster east');
  expect(await history()).toHaveLength(3);
});
