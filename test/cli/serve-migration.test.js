import { cpSync, existsSync, globSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { migrate } from '../../src/server/migration.ts';
import { findFaults } from '../../src/server/storage-check.ts';
import { service } from '../support/objects.ts';
import { cli, tempDir } from '../support/processes.ts';
import { startServe, startWorker } from '../support/worker.ts';

// test/project/releases.test.js opens the data that 0.1.0 really wrote. Miniflare writes the same layout here.
const original = tempDir();
const RECORDS = Array.from({ length: 40 }, (_, index) => ({
  name: `r${index}.corp.example`,
  type: 'TXT',
  values: ['x'.repeat(2000)],
}));

beforeAll(async () => {
  const worker = await startWorker({ dataDir: original });
  // These records make the catalog too large for a row of workerd's KV.
  await worker.configure({ hostZones: [{ domain: 'corp.example' }], records: RECORDS });
  await worker.push('east', [service('shop/web', { ips: ['10.96.0.7'] })]);
  await worker.checkpointed();
  await worker.stop();
});

function oldDataDir() {
  const dataDir = tempDir();
  cpSync(original, dataDir, { recursive: true });
  return dataDir;
}

function oldFilesIn(dataDir) {
  const files = globSync('{do,kv}/**', { cwd: dataDir, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.map(({ parentPath, name }) => [name, readFileSync(join(parentPath, name), 'base64')]);
}

test('a migration that was cut off begins again, happens once, and leaves the old files as they were', async () => {
  const dataDir = oldDataDir();
  const before = oldFilesIn(dataDir);
  cpSync(join(dataDir, 'do'), join(dataDir, 'store.new/do'), { recursive: true });
  for (const file of globSync(join(dataDir, 'store.new/do/*/*'))) writeFileSync(file, 'half written');

  const first = await startServe([], { dataDir });
  await first.push('west', [service('shop/web', { ips: ['10.96.0.8'] })]);
  await first.server.stop();
  expect(first.server.stderr).toContain('was migrated');

  const second = await startServe([], { dataDir });
  expect((await second.ask('web.shop.svc.east.fleet.internal')).text).toBe('NOERROR A 10.96.0.7');
  expect((await second.ask('web.shop.svc.west.fleet.internal')).text).toBe('NOERROR A 10.96.0.8');
  expect(second.server.stderr).toBe('');
  expect(before.length).toBeGreaterThan(4);
  expect(oldFilesIn(dataDir)).toEqual(before);
});

test('KV comes over whole, with its large values, and answers on its own', async () => {
  const dataDir = oldDataDir();
  for (const file of globSync(join(dataDir, 'do/*/*'))) writeFileSync(file, Buffer.alloc(40_000, 'garbage'));
  const worker = await startServe([], { dataDir });
  expect(worker.server.stderr).toContain('the Registry is down');
  expect(globSync('store/kv/blobs/*/b/*', { cwd: dataDir })).not.toEqual([]);
  await expect
    .poll(async () => (await worker.ask('web.shop.svc.east.fleet.internal')).text)
    .toBe('NOERROR A 10.96.0.7');
});

test('a damaged KV does not become an empty one', () => {
  const dataDir = oldDataDir();
  const [file] = globSync(join(dataDir, 'kv/*/[0-9a-f]*.sqlite'));
  rmSync(`${file}-wal`, { force: true });
  writeFileSync(file, Buffer.alloc(40_000, 'garbage'));
  migrate(dataDir);
  expect(findFaults(dataDir)).toMatchObject([{ part: 'kv', text: expect.stringContaining('is damaged') }]);
});

test('a bad lock file is named, and nothing is migrated without the lock', async () => {
  const dataDir = oldDataDir();
  mkdirSync(join(dataDir, 'lock'));
  const { code, stderr } = await cli(['serve', '--port', 0, '--data-dir', dataDir]);
  expect(code).toBe(1);
  expect(stderr).toContain(`${join(dataDir, 'lock')} cannot be locked`);
  expect(existsSync(join(dataDir, 'store'))).toBe(false);
});
