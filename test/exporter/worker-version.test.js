import { beforeAll, expect, test } from 'vitest';
import { VERSION } from '../../src/base/version.ts';
import { isOlderRelease } from '../../src/exporter/push.ts';
import { PUSH_FORMAT } from '../../src/snapshot/formats.ts';
import { CONFORMANCE_FILE } from '../support/answers.ts';
import { startOlderWorker } from '../support/older-worker.ts';
import { startWorker } from '../support/worker.ts';

const OLDER = { version: '0.0.9', format: PUSH_FORMAT };
const ADVICE = `this exporter (${VERSION}) is newer than its Worker (0.0.9): upgrade the Worker`;

let worker;
let clusters = 0;

beforeAll(async () => {
  worker = await startWorker();
});

async function exportThrough(version) {
  const standIn = await startOlderWorker(worker, version);
  const cluster = `cluster-${++clusters}`;
  const args = ['export', '--cluster', cluster, '--domain', 'cluster.local', '--from-file', CONFORMANCE_FILE];
  const { code, stderr } = await worker.cli(args, { env: { KUBEDOH_URL: standIn.url } });
  expect(standIn.versionRequests).toBe(1);
  const { manifest } = await worker.api('GET', `/v1/clusters/${cluster}/head`);
  return { code, stderr, pushed: Boolean(manifest) };
}

test.for([
  ['0.9.0', '0.10.0', true],
  ['0.10.0', '0.9.0', false],
  ['0.2.0', '0.2.1', true],
  ['1.0.0', '0.2.1', false],
  ['0.2.0', '0.2.0-rc.1', false],
])('whether %s is older than %s', ([version, than, isOlder]) => expect(isOlderRelease(version, than)).toBe(isOlder));

test('an older Worker is warned of, and gets the push', async () => {
  expect(await exportThrough(OLDER)).toEqual({ code: 0, pushed: true, stderr: expect.stringContaining(ADVICE) });
});

test.for([
  ['is the same', { version: VERSION, format: PUSH_FORMAT }],
  ['is newer', { version: '99.0.0', format: PUSH_FORMAT + 1 }],
  ['fails', 503],
  ['makes no sense', { version: ['0.0.9'] }],
])('a version that %s neither stops a push nor is spoken of', async ([, version]) => {
  expect(await exportThrough(version)).toEqual({
    code: 0,
    pushed: true,
    stderr: expect.not.stringContaining('Worker'),
  });
});
