import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { defaultResolverConfig } from '../../src/config/resolver.ts';
import { MIGRATIONS } from '../../src/registry/store/migrations.ts';
import { MINUTE, SHARED, show, useFreshWorld, web, world } from './fresh-world.js';

useFreshWorld();

const format = () =>
  world.registry.sql("SELECT json ->> 'format' AS format FROM documents WHERE kind = 'meta'")[0].format;
const tables = () => world.registry.sql('SELECT name FROM sqlite_master').map(({ name }) => name);

/** Restarts the Registry as a release that has more migrations. */
function upgrade(...migrations) {
  const count = MIGRATIONS.length;
  MIGRATIONS.push(...migrations);
  onTestFinished(() => void MIGRATIONS.splice(count));
  world.registry.restart();
}

function editDocuments(kind, expression) {
  world.registry.sql(`UPDATE documents SET json = ${expression} WHERE kind = ?`, kind);
  world.registry.restart();
}

beforeEach(async () => {
  await world.push('a', web('192.0.2.1'));
  await world.clock.advance(2 * MINUTE);
});

describe('migrations', () => {
  test('run in order, and each only once', async () => {
    const before = format();
    upgrade(
      (sql) => sql('CREATE TABLE notes (text TEXT)'),
      (sql) => sql("INSERT INTO notes VALUES ('once')"),
    );
    await show('a');
    world.registry.restart();
    await show('a');
    expect([format(), world.registry.sql('SELECT text FROM notes')]).toEqual([before + 2, [{ text: 'once' }]]);
  });

  test('are undone whole when they fail, while KV goes on answering', async () => {
    const before = format();
    let isBroken = true;
    upgrade(
      (sql) => sql('CREATE TABLE first (text TEXT)'),
      (sql) => {
        sql('CREATE TABLE second (text TEXT)');
        if (isBroken) throw new Error('the disk is full');
      },
    );
    await expect(show('a')).rejects.toThrow(/cannot open its storage: the disk is full/);
    expect([format(), tables().includes('first'), tables().includes('second')]).toEqual([before + 1, true, false]);
    expect((await world.ask(SHARED, {}, world.isolate())).text).toBe('NOERROR 192.0.2.1');
    world.registry.crashes.length = 0;

    isBroken = false;
    expect([(await show('a')).revision, format()]).toEqual([1, before + 2]);
  });

  test('a newer format is refused, and left as it is', async () => {
    editDocuments('format', "json_set(json, '$.format', 99)");
    const before = world.registry.rowsChanged;
    await expect(show('a')).rejects.toThrow(/format 99.*upgrade the Worker/);
    expect(world.registry.rowsChanged).toBe(before);
    world.registry.crashes.length = 0;
  });
});

describe('a stored value', () => {
  test("gains the defaults of fields that it lacks, and loses a later release's, in the Registry", async () => {
    editDocuments(
      'config',
      "json_set(json_remove(json, '$.config.sharedTTL', '$.config.upstreams'), '$.config.later', 1)",
    );
    editDocuments('owner', "json_remove(json, '$.cluster.drained')");
    expect(await world.call('getConfig')).toEqual(defaultResolverConfig());
    expect((await show('a')).drained).toBe(false);
  });

  test('gains them in KV too', async () => {
    const catalog = JSON.parse(world.kv.latest('catalog'));
    const federations = [{ name: 'fed', domain: 'example.com', later: true }];
    catalog.config = { apiVersion: 'kubedoh/v1alpha1', kind: 'ResolverConfiguration', federations };
    world.kv.tamper('catalog', JSON.stringify(catalog));
    world.registry.setMode('down');
    expect(await world.ask(SHARED, {}, world.isolate())).toMatchObject({ rrset: [{ data: '192.0.2.1', ttl: 10 }] });
  });

  test('in a newer format of KV is not answered from', async () => {
    world.kv.tamper('catalog', JSON.stringify({ ...JSON.parse(world.kv.latest('catalog')), format: 99 }));
    world.registry.setMode('down');
    expect((await world.ask(SHARED, {}, world.isolate())).text).toBe('SERVFAIL');
  });
});
