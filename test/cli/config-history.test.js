import { beforeAll, expect, test } from 'vitest';
import { shellCommand } from '../../src/base/quoting.ts';
import { service } from '../support/objects.ts';
import { BIN, run, tempFile } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';
import { RESOLVER, startServe, startWorker } from '../support/worker.ts';

const identity = (cluster) => ({ cluster, issuer: 'i', subject: 's', jwksUri: 'https://keys.example/?key=hush' });
const GOOD = { sharedTTL: 7, clusterIdentities: [identity('east'), identity('not-installed')] };
const snippet = () => tempFile('snippet.json', { ...RESOLVER, defaultCluster: 'east' });
const live = () => worker.api('GET', '/v1/config');
let worker;

beforeAll(async () => {
  worker = await startWorker();
  await worker.push('east', service('shop/web', { ips: ['10.96.0.1'] }));
});

test('a snippet that locks a cluster out needs --yes, and names the way back, which works', async () => {
  const { revision } = await worker.configure(GOOD);
  const refusal = { code: 1, stderr: expect.stringMatching(/lock out.*--yes/s) };
  expect(await worker.cli(['config', 'apply', '-f', snippet()])).toMatchObject(refusal);
  expect(await live()).toMatchObject(GOOD);
  const { code, stderr } = await worker.cli(['config', 'apply', '-f', snippet(), '--yes']);
  expect([code, ...stderr.trim().split('\n')]).toEqual([
    0,
    'warning: this can lock out the exporter of cluster east: its entry in clusterIdentities is removed',
    'Applied.',
    `To undo this, run: kubedoh config rollback ${revision}`,
  ]);
  expect((await worker.cli(['config', 'rollback'])).stderr).toBe(`Rolled back to revision ${revision}.\n`);
  expect(await live()).toMatchObject(GOOD);
  expect((await worker.cli(['config', 'history'])).stdout).toMatch(
    /\(live\) +20\S+ +KUBEDOH_ADMIN_TOKEN +back to \d+: defaultCluster, sharedTTL, clusterIdentities\n$/,
  );
  expect(await worker.cli(['config', 'rollback', 999])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/no revision 999.*config history/),
  });
});

describeWith(['script'], 'on a terminal', () => {
  test('apply asks first, and only a yes applies it', async () => {
    await worker.configure(GOOD);
    const line = shellCommand([process.execPath, BIN, 'config', 'apply', '-f', snippet()]);
    const answer = (input) => run('script', ['-qec', line, '/dev/null'], { env: worker.env, input });
    expect(await answer('\n')).toMatchObject({ code: 1, stdout: expect.stringMatching(/cluster east.*\[y\/N\]/s) });
    expect(await live()).toMatchObject(GOOD);
    expect((await answer('y\n')).code).toBe(0);
    expect((await live()).clusterIdentities).toEqual([]);
  });
});

test('diff --exit-code tells drift from none, in merged files and for a view token', async () => {
  await worker.configure(GOOD);
  const env = { KUBEDOH_TOKEN: await worker.token('view') };
  const diff = ['config', 'diff', '--exit-code', '-f', tempFile('base.json', { ...RESOLVER, sharedTTL: 7 })];
  const input = JSON.stringify({ clusterIdentities: GOOD.clusterIdentities });
  expect(await worker.cli([...diff, '-f', '-'], { env, input })).toMatchObject({ code: 0, stderr: 'No changes.\n' });
  expect(await worker.cli(diff, { env })).toMatchObject({ code: 1, stderr: expect.stringContaining('lock out') });
});

test('a view token reads a revision masked, and what it reads cannot be applied', async () => {
  const { revision } = await worker.configure(GOOD);
  const token = await worker.token('view');
  const masked = await (await worker.request(`/v1/config/history/${revision}`, { token })).json();
  expect(masked.clusterIdentities[0].jwksUri).toBe('https://keys.example/?***');
  await expect(worker.configure(masked)).rejects.toThrow(/jwksUri: is masked/);

  const input = JSON.stringify({ ...masked, upstreams: ['https://a.example/***'] });
  const applied = await worker.cli(['config', 'apply', '-f', '-'], { input });
  expect(applied).toMatchObject({ code: 2, stderr: expect.stringMatching(/upstreams\[0\]: is masked/) });
  const compared = await worker.cli(['config', 'diff', '-f', '-'], {
    input: JSON.stringify(masked),
    env: { KUBEDOH_TOKEN: token },
  });
  expect(compared).toMatchObject({ code: 0, stderr: 'No changes.\n' });
});

test('serve --config warns of a lock-out too, and the history outlives a restart', async () => {
  const { revision } = await worker.configure(GOOD);
  await worker.stop();
  const served = await startServe(['--config', snippet()], { dataDir: worker.dataDir });
  await served.server.output(new RegExp(`lock out the exporter of cluster east.*config rollback ${revision}\n`, 's'));
  await served.api('POST', '/v1/config/rollback', { revision });
  expect(await served.api('GET', '/v1/config')).toMatchObject(GOOD);
});
