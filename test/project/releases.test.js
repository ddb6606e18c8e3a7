import { existsSync, globSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
// biome-ignore lint/correctness/noUnresolvedImports: The linter cannot find this module, but Node can.
import { DatabaseSync } from 'node:sqlite';
import { describe, expect, test } from 'vitest';
import { MIGRATIONS } from '../../src/registry/store/migrations.ts';
import { CONFORMANCE_CASES } from '../support/answers.ts';
import { service } from '../support/objects.ts';
import { mustRun, root, tempDir } from '../support/processes.ts';
import { ADMIN, startServe, startWorker } from '../support/worker.ts';

const FOLDER = join(root, 'test/fixtures/releases');
const RELEASES = readdirSync(FOLDER);

test("each release's data is kept", () =>
  expect(RELEASES).toEqual(expect.arrayContaining(['0.1.0', '0.2.0', '0.3.0'])));

/** 0.1.0 kept its stores at the top of the data directory, and later releases keep them in `store`. */
const registryIn = (dataDir) => join(dataDir, existsSync(join(dataDir, 'store')) ? 'store/do' : 'do');
const databaseIn = (dataDir) =>
  globSync(join(registryIn(dataDir), '*/*.sqlite')).find((path) => !path.endsWith('metadata.sqlite'));

/** Reads from the Registry in a data directory that nothing is using. */
function rowsIn(dataDir, query, ...values) {
  const database = new DatabaseSync(databaseIn(dataDir));
  const rows = database.prepare(query).all(...values);
  database.close();
  return rows;
}

function documentIn(dataDir, kind) {
  const [row] = rowsIn(dataDir, 'SELECT json FROM documents WHERE kind = ?', kind);
  return row && JSON.parse(row.json);
}

describe.for(RELEASES)('what release %s wrote', (release) => {
  const expected = JSON.parse(readFileSync(join(FOLDER, release, 'expected.json'), 'utf8'));

  const isFirst = release === '0.1.0';

  /** The Worker opens 0.1.0's files in place, as it does on Cloudflare. Only `serve` reads the later layout. */
  async function open(dataDir, { registryDown = false } = {}) {
    if (isFirst) return startWorker({ dataDir, registryDown });
    if (registryDown) writeFileSync(databaseIn(dataDir), 'damaged'.repeat(1000));
    const worker = await startServe([], { dataDir });
    return { ...worker, stop: () => worker.server.stop() };
  }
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
    const { epoch } = documentIn(dataDir, 'status')?.meta ?? documentIn(dataDir, 'meta');
    const worker = await open(dataDir);
    await worker.api('GET', '/v1/clusters');
    await worker.stop();
    // The same epoch shows that the Registry was opened, and not recovered from KV.
    expect(documentIn(dataDir, 'status').meta.epoch).toBe(epoch);
    // 0.1.0 looks here, and so refuses what it could not read.
    expect(documentIn(dataDir, 'meta').format).toBe(MIGRATIONS.length);
    await expectAnswers(await open(dataDir));
  });

  if (isFirst)
    test('has its config as revision 1, which a rollback brings back', async () => {
      const worker = await startWorker({ dataDir: await unpack() });
      const stored = await worker.api('GET', '/v1/config');
      expect(await worker.configure({})).toEqual({ changed: true, revision: 2 });
      await worker.api('POST', '/v1/config/rollback', {});
      expect(await worker.api('GET', '/v1/config')).toEqual(stored);
    });

  if (!isFirst)
    test('keeps its history, identities, events and kinds of token', async () => {
      const dataDir = await unpack();
      // Events are read from the database, because the API stops showing them after 30 days.
      const events = rowsIn(dataDir, 'SELECT json FROM events');
      const worker = await open(dataDir);
      for (const [path, page] of Object.entries(expected.pages))
        expect(await worker.api('GET', path)).toMatchObject(page);
      const askAs = (token, name) => worker.ask(`${name}.svc.east.fleet.internal`, 'A', { token });
      expect((await askAs(expected.tokens.limited, 'web.shop')).text).toBe('NOERROR A 10.96.1.1');
      expect((await askAs(expected.tokens.limited, 'svc-599.bulk')).text).toBe('REFUSED -');
      await expect(askAs(expected.tokens.revoked, 'web.shop')).rejects.toThrow('HTTP 401');
      await worker.stop();
      expect(JSON.stringify(events)).toContain('bad rollout');
      // A name that is down at the upgrade gets its name.down then.
      expect(rowsIn(dataDir, 'SELECT json FROM events')).toEqual(expect.arrayContaining(events));
    });

  if (release >= '0.3.0')
    test('is restored from its backup', async () => {
      const worker = await startWorker();
      expect(await worker.cli(['restore', join(await unpack(), 'fleet.backup')])).toMatchObject({ code: 0 });
      await expectAnswers(worker);
    });

  test('answers every name that exists from KV alone', async () =>
    expectAnswers(await open(await unpack(), { registryDown: true }), expected.token, 'SERVFAIL'));

  test('is adopted from KV by an empty Registry', async () => {
    const dataDir = await unpack();
    rmSync(registryIn(dataDir), { recursive: true });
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
