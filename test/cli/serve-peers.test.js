import { globSync, mkdirSync, rmSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { DataDir } from '../../src/server/data-dir.ts';
import { checkDataDirSuits, peersOf, sharedAdminToken } from '../../src/server/peers.ts';
import { startBucket } from '../support/bucket.ts';
import { manyServices, service } from '../support/objects.ts';
import { sleep, tempDir } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';
import { ADMIN, startServe } from '../support/worker.ts';

const PEER_KEY = 'a key that the servers of this test share';
/** This is the default freshnessSeconds, for which a server may not know of a push that another took. */
const FRESHNESS_MS = 5000;
const pushApp = (worker, number) => worker.push(`c${number}`, [service('app/web', { ips: [`10.97.0.${number}`] })]);
const askApp = async (worker, number) => (await worker.ask(`web.app.svc.c${number}.fleet.internal`)).text;
const askOld = async (worker, cluster) => (await worker.ask(`old.shop.svc.${cluster}.fleet.internal`)).text;

describeWith(['weed'], 'servers that share a bucket', () => {
  test('lose no name and no push with the Registry’s server, or with every disk', { timeout: 240_000 }, async () => {
    const bucket = await startBucket();
    const startPeer = (flags = []) =>
      startServe(['--bucket', bucket.url, '--peer-address', '127.0.0.1:0', ...flags], {
        env: { ...bucket.env, KUBEDOH_PEER_KEY: PEER_KEY, KUBEDOH_ADMIN_TOKEN: ADMIN },
      });

    // The first server to be asked gets both the Registry and KV, so its loss is the worst case.
    const leader = await startPeer(['--federations', 'fed=example.com']);
    const others = await Promise.all([startPeer(), startPeer()]);
    const hasRegistry = ({ dataDir }) =>
      globSync('cluster/do/kubedoh-Registry/**/*.sqlite', { cwd: dataDir }).some(
        (file) => !file.endsWith('metadata.sqlite'),
      );
    expect([leader, ...others].map(hasRegistry)).toEqual([true, false, false]);
    const old = service('shop/old', { ips: ['10.96.0.7'] });
    // Nobody asks about west until the Registry's server is dead.
    await leader.push('west', service('shop/old', { ips: ['10.96.0.8'] }));
    await others[0].push('east', [manyServices(1500), old]);
    await leader.checkpointed();

    const seen = { acknowledged: [], lastPushAt: 0, answers: 0, wrong: [], running: true };
    const write = async () => {
      for (let number = 1; seen.running; number++) {
        const isTaken = await pushApp(others[number % 2], number).catch(() => false);
        if (isTaken) {
          seen.acknowledged.push(number);
          seen.lastPushAt = Date.now();
        }
        await sleep(500);
      }
    };
    const read = async (worker) => {
      for (; seen.running; await sleep(100)) {
        const number = seen.acknowledged.at(-1);
        const mayBeUnknown = worker !== others[number % 2] && Date.now() - seen.lastPushAt <= FRESHNESS_MS;
        const allowed = [`NOERROR A 10.97.0.${number}`, 'SERVFAIL -', ...(mayBeUnknown ? ['NXDOMAIN -'] : [])];
        const [fixed, pushed] = await Promise.all([
          askOld(worker, 'east').catch(String),
          askApp(worker, number).catch(String),
        ]);
        if (fixed !== 'NOERROR A 10.96.0.7') seen.wrong.push(`old: ${fixed}`);
        if (!allowed.includes(pushed)) seen.wrong.push(`c${number}: ${pushed}`);
        seen.answers++;
      }
    };
    const writing = write();
    await expect.poll(() => seen.acknowledged.length).toBeGreaterThan(0);
    const loops = [writing, ...others.map(read)];
    await expect.poll(() => seen.acknowledged.length).toBeGreaterThan(7);

    await leader.server.stop('SIGKILL');
    const killedAt = Date.now();
    await leader.server.done;
    for (const other of others) expect(await askOld(other, 'west')).toBe('NOERROR A 10.96.0.8');
    const answersBefore = seen.answers;
    await expect.poll(() => pushApp(others[0], 250).then(() => 'pushed', String)).toBe('pushed');
    expect(Date.now() - killedAt).toBeLessThan(30_000);
    seen.running = false;
    await Promise.all(loops);
    expect(seen.wrong).toEqual([]);
    expect(seen.answers).toBeGreaterThan(answersBefore);

    // A server that is stopped gives up its lease, so the next need not wait for that to run out.
    expect(await Promise.all(others.map(({ server }) => server.stop()))).toEqual([0, 0]);
    for (const { dataDir } of [leader, ...others]) rmSync(dataDir, { recursive: true });
    const fresh = await startPeer();
    expect(await askOld(fresh, 'west')).toBe('NOERROR A 10.96.0.8');
    for (const number of [...seen.acknowledged, 250])
      expect(await askApp(fresh, number)).toBe(`NOERROR A 10.97.0.${number}`);
    expect(await fresh.api('GET', '/v1/config')).toMatchObject({ federations: [{ name: 'fed' }] });
    await fresh.server.stop('SIGKILL');
  });
});

test('flags that cannot make a deployment are refused, with the way out', () => {
  const flags = { bucket: 's3://dns', peerAddress: '127.0.0.1:7000' };
  vi.stubEnv('KUBEDOH_PEER_KEY', 'short');
  expect(() => peersOf(flags)).toThrow(/KUBEDOH_PEER_KEY, of at least 32 bytes/);
  vi.stubEnv('KUBEDOH_PEER_KEY', PEER_KEY);
  expect(() => peersOf({ bucket: 's3://dns' })).toThrow(/together/);
  expect(() => peersOf({ ...flags, bucket: 'dns' })).toThrow(/must be s3:/);
  expect(() => peersOf({ ...flags, peerAddress: '127.0.0.1' })).toThrow(/must be HOST:PORT/);
  expect(() => peersOf({ ...flags, peerAddress: '0.0.0.0:7000' })).toThrow(/--peer-advertise/);
  vi.unstubAllEnvs();
});

test('the admin token follows from the peer key alone', () => {
  const token = sharedAdminToken({ key: PEER_KEY, address: '127.0.0.1:1' });
  expect(token).toMatch(/^kdh_[-\w]{32}$/);
  expect(sharedAdminToken({ key: PEER_KEY, address: '127.0.0.1:2' })).toBe(token);
  expect(sharedAdminToken({ key: `${PEER_KEY}!` })).not.toBe(token);
});

test.each([
  ['store', {}, /kubedoh backup/],
  ['do', {}, /kubedoh backup/],
  ['cluster', undefined, /give --bucket/],
])('a data directory with %s/ does not start empty in the other mode', (folder, peers, wayOut) => {
  const dataDir = new DataDir(tempDir());
  mkdirSync(dataDir.file(folder));
  expect(() => checkDataDirSuits(dataDir, peers)).toThrow(wayOut);
});
