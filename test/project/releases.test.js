import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { VERSION } from '../../src/base/version.ts';
import { CONFORMANCE_CASES } from '../support/answers.js';
import { service } from '../support/objects.js';
import { mustRun, root, tempDir } from '../support/processes.js';
import { ADMIN, startServe, startWorker } from '../support/worker.js';

const FOLDER = join(root, 'test/fixtures/releases');
const RELEASES = readdirSync(FOLDER);

test("this release's data is kept", () => expect(RELEASES).toContain(VERSION));

describe.for(RELEASES)('what release %s wrote', (release) => {
  const expected = JSON.parse(readFileSync(join(FOLDER, release, 'expected.json'), 'utf8'));

  async function unpack() {
    const dataDir = tempDir();
    await mustRun('tar', ['-xzf', join(FOLDER, release, 'data.tar.gz'), '-C', dataDir]);
    return dataDir;
  }
  async function expectAnswers(worker, token = expected.token) {
    const own = CONFORMANCE_CASES.map(({ name, type, expected: text }) => ({ name, type, text }));
    for (const { name, type, home, text } of [...expected.answers, ...own])
      expect((await worker.ask(name, type, { home, token })).text, `${name} ${type}`).toBe(text);
  }

  test('opens as a data directory, and takes the next push', async () => {
    const worker = await startServe([], { dataDir: await unpack() });
    await expectAnswers(worker);
    expect(await worker.api('GET', '/v1/clusters')).toMatchObject(expected.clusters);
    await worker.push('east', service('shop/next', { ips: ['10.96.0.9'] }), { force: true });
    expect((await worker.ask('web.shop.lb.fleet.internal')).text).toBe('NOERROR A 192.0.2.2');
  });

  test('answers from KV alone', async () =>
    expectAnswers(await startWorker({ dataDir: await unpack(), registryDown: true })));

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
