import { globSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { describe, expect, test } from 'vitest';
import { MIGRATIONS } from '../../src/registry/migrations.ts';
import { CONFORMANCE_CASES } from '../support/answers.js';
import { service } from '../support/objects.js';
import { mustRun, root, tempDir } from '../support/processes.js';
import { ADMIN, startServe, startWorker } from '../support/worker.js';

const FOLDER = join(root, 'test/fixtures/releases');
const RELEASES = readdirSync(FOLDER);

test("the first release's data is kept", () => expect(RELEASES).toContain('0.1.0'));

/** Reads one of the Registry's documents from a data directory that nothing is using. */
function documentIn(dataDir, kind) {
  const [file] = globSync(join(dataDir, 'do/*/*.sqlite')).filter((path) => !path.endsWith('metadata.sqlite'));
  const database = new DatabaseSync(file);
  const { json } = database.prepare('SELECT json FROM documents WHERE kind = ?').get(kind);
  database.close();
  return JSON.parse(json);
}

describe.for(RELEASES)('what release %s wrote', (release) => {
  const expected = JSON.parse(readFileSync(join(FOLDER, release, 'expected.json'), 'utf8'));

  async function unpack() {
    const dataDir = tempDir();
    await mustRun('tar', ['-xzf', join(FOLDER, release, 'data.tar.gz'), '-C', dataDir]);
    return dataDir;
  }
  async function expectAnswers(worker, token = expected.token, denial = 'NXDOMAIN') {
    const own = CONFORMANCE_CASES.map(({ name, type, expected: text }) => ({ name, type, text }));
    for (const { name, type, home, text } of [...expected.answers, ...own])
      expect((await worker.ask(name, type, { home, token })).text, `${name} ${type}`).toBe(
        text.startsWith('NXDOMAIN') && denial === 'SERVFAIL' ? 'SERVFAIL -' : text,
      );
  }

  test('opens as a data directory, and takes the next push', async () => {
    const worker = await startServe([], { dataDir: await unpack() });
    await expectAnswers(worker);
    expect(await worker.api('GET', '/v1/clusters')).toMatchObject(expected.clusters);
    await worker.push('east', service('shop/next', { ips: ['10.96.0.9'] }), { force: true });
    expect((await worker.ask('web.shop.lb.fleet.internal')).text).toBe('NOERROR A 192.0.2.2');
  });

  test('is migrated to the newest format, and opens again after that', async () => {
    const dataDir = await unpack();
    const { epoch } = documentIn(dataDir, 'meta');
    const worker = await startWorker({ dataDir });
    await worker.api('GET', '/v1/clusters');
    await worker.stop();
    // The same epoch shows that the Registry was opened, and not recovered from KV.
    expect(documentIn(dataDir, 'status').meta.epoch).toBe(epoch);
    // 0.1.0 looks here, and so refuses what it could not read.
    expect(documentIn(dataDir, 'meta').format).toBe(MIGRATIONS.length);
    await expectAnswers(await startWorker({ dataDir }));
  });

  test('has its config as revision 1, which a rollback brings back', async () => {
    const worker = await startWorker({ dataDir: await unpack() });
    const stored = await worker.api('GET', '/v1/config');
    expect(await worker.configure({})).toEqual({ changed: true, revision: 2 });
    await worker.api('POST', '/v1/config/rollback', {});
    expect(await worker.api('GET', '/v1/config')).toEqual(stored);
  });

  test('answers every name that exists from KV alone', async () =>
    expectAnswers(await startWorker({ dataDir: await unpack(), registryDown: true }), expected.token, 'SERVFAIL'));

  test('is adopted from KV by an empty Registry', async () => {
    const dataDir = await unpack();
    rmSync(join(dataDir, 'do'), { recursive: true });
    const worker = await startServe([], { dataDir });
    expect(await worker.api('GET', '/v1/clusters')).toMatchObject(expected.clusters);
    await expectAnswers(worker);
  });

  test('is taken as pushes, request for request', async () => {
    const worker = await startWorker();
    for (const { method, path, body } of JSON.parse(readFileSync(join(await unpack(), 'requests.json'), 'utf8')))
      await worker.api(method, path, body);
    await expectAnswers(worker, ADMIN);
  });
});

test("the default config has only fields that 0.1.0's strict schema knows", async () => {
  expect(Object.keys(await (await startWorker()).api('GET', '/v1/config')).join(' ')).toBe(
    'apiVersion kind fleetDomain freshnessSeconds negativeTTL sharedTTL kvWritesPerDay anonymousQueries federations upstreams clusterIdentities',
  );
});
