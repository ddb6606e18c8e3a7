import { spawnSync } from 'node:child_process';
import {
  chmodSync,
  cpSync,
  globSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
// biome-ignore lint/correctness/noUnresolvedImports: The linter cannot find this module, but Node can.
import { DatabaseSync } from 'node:sqlite';
import { beforeAll, describe, expect, test } from 'vitest';
import { service } from '../support/objects.ts';
import { BIN, cli, later, mustRun, start, tempDir, tempFile } from '../support/processes.ts';
import { ADMIN, RESOLVER, startServe, workerAt } from '../support/worker.ts';

const NAME = 'web.shop.svc.cluster.local';
const ANSWER = 'NOERROR A 10.96.0.7';
const STACK_TRACE = /^stack: |^\s+at |\.c\+\+:/m;
const FILES = {
  registry: 'store/do/*/[0-9a-f]*.sqlite',
  alarms: 'store/do/*/metadata.sqlite',
  kv: 'store/kv/*/[0-9a-f]*.sqlite',
  kvAlarms: 'store/kv/*/metadata.sqlite',
};

const fileOf = (dataDir, which) => join(dataDir, globSync(FILES[which], { cwd: dataDir })[0]);
const garbage = (file) => writeFileSync(file, Buffer.alloc(40_000, 'garbage'));
const zero = (file) => writeFileSync(file, Buffer.alloc(statSync(file).size));
const withoutLog = (damage) => (file) => {
  rmSync(`${file}-wal`, { force: true });
  damage(file);
};
const pushWeb = (worker, cluster = 'east') => worker.push(cluster, [service('shop/web', { ips: ['10.96.0.7'] })]);
const answerOf = (worker) => worker.ask(NAME, 'A', { home: 'east' }).then(({ text }) => text, String);

/** Gives the bytes of every database and log. SQLite's shared-memory files hold no data, nor does an empty log. */
function contentsOf(dataDir) {
  const files = globSync('store/{do,kv}/**/*.sqlite{,-wal}', { cwd: dataDir });
  const contents = files.map((file) => [file, readFileSync(join(dataDir, file), 'base64')]);
  return Object.fromEntries(contents.filter(([, bytes]) => bytes));
}

/** These are data directories as a stop and a kill leave them. Each test damages a copy. */
const left = {};
function copyOf(how, dataDir = tempDir()) {
  cpSync(left[how], dataDir, { recursive: true });
  return dataDir;
}

beforeAll(async () => {
  const killed = await startServe(['--tls-port', 0]);
  await pushWeb(killed);
  await killed.checkpointed();
  await killed.server.stop('SIGKILL');
  await killed.server.done;
  left.kill = killed.dataDir;

  const stopped = await startServe([], { dataDir: copyOf('kill') });
  await stopped.server.stop();
  // workerd folds a log into its database only when the object has been idle for 10 s, so the test does that for it.
  for (const which of ['registry', 'kv']) {
    const database = new DatabaseSync(fileOf(stopped.dataDir, which));
    database.exec('PRAGMA wal_checkpoint(TRUNCATE)');
    database.close();
  }
  left.stop = stopped.dataDir;
});

describe('damaged files', () => {
  test.each([
    ['registry', 'cut short', 'stop', (file) => truncateSync(file, 10_000)],
    ['registry', 'zeroed', 'stop', zero],
    ['registry', 'emptied', 'kill', (file) => truncateSync(file)],
    ['alarms', 'overwritten', 'kill', withoutLog(garbage)],
    ['kvAlarms', 'zeroed', 'stop', withoutLog(zero)],
  ])(
    'with the %s file %s after a %s, KV answers, the file is named and nothing is changed',
    async (which, _, how, damage) => {
      const dataDir = copyOf(how);
      const file = fileOf(dataDir, which);
      damage(file);
      const before = contentsOf(dataDir);
      const temp = tempDir();

      const worker = await startServe([], { dataDir, env: { KUBEDOH_ADMIN_TOKEN: ADMIN, TMPDIR: temp } });
      await expect.poll(() => answerOf(worker)).toBe(ANSWER);
      await expect(pushWeb(worker, 'west')).rejects.toThrow(/503.*the log of kubedoh serve says why/);
      expect(await worker.server.stop()).toBe(0);
      expect(worker.server.stderr).toContain(`${file} is damaged`);
      expect(worker.server.stderr).not.toMatch(STACK_TRACE);
      expect(contentsOf(dataDir)).toEqual(before);
      expect(readdirSync(temp)).toEqual([]);
    },
  );

  test('flags that need the Registry are put off, TLS still answers, and the way out that is given works', async () => {
    const dataDir = copyOf('stop');
    garbage(fileOf(dataDir, 'registry'));
    const config = tempFile('config.json', RESOLVER);
    const flags = ['--config', config, '--federations', 'fed=example.com', '--tls-port', 0];
    const broken = await startServe(flags, { dataDir });
    expect(broken.server.stderr).toContain('--config and --federations could not be applied');
    const query = ['query', NAME, '--cluster', 'east', '--url', broken.tlsUrl, '--ca-file', broken.caFile];
    expect((await broken.cli(query)).stdout).toContain('10.96.0.7');
    await broken.server.stop();

    await mustRun('sh', ['-c', /run `(mv .*)`/.exec(broken.server.stderr)[1]]);
    const mended = await startServe(flags, { dataDir });
    expect(await answerOf(mended)).toBe(ANSWER);
    expect(await mended.api('GET', '/v1/config')).toMatchObject({ federations: [{ name: 'fed' }] });
  });

  test('broken shared-memory files and a broken log of alarms do no harm', async () => {
    const dataDir = copyOf('kill');
    for (const file of globSync(join(dataDir, 'store/*/*/*-shm'))) garbage(file);
    garbage(`${fileOf(dataDir, 'alarms')}-wal`);
    const worker = await startServe([], { dataDir });
    await pushWeb(worker, 'west');
    await worker.checkpointed();
    expect(await answerOf(worker)).toBe(ANSWER);
  });

  test('with KV damaged the Registry answers, and with both damaged it says so and stops', async () => {
    const dataDir = copyOf('stop');
    const kv = fileOf(dataDir, 'kv');
    garbage(kv);
    const worker = await startServe([], { dataDir });
    await expect.poll(() => answerOf(worker)).toBe(ANSWER);
    await worker.server.stop();
    expect(worker.server.stderr).toContain(`${kv} is damaged`);

    withoutLog(garbage)(fileOf(dataDir, 'registry'));
    const { code, stderr } = await cli(['serve', '--port', 0, '--data-dir', dataDir]);
    expect(code).toBe(1);
    expect(stderr).toContain(`${kv} is damaged`);
    expect(stderr).toContain('neither the Registry nor KV can be used');
    expect(worker.server.stderr + stderr).not.toMatch(STACK_TRACE);
  });

  test('an emptied KV does not pass for a new one', async () => {
    const dataDir = copyOf('stop');
    const kv = fileOf(dataDir, 'kv');
    truncateSync(kv);
    const { server } = await startServe([], { dataDir });
    await expect.poll(() => server.stderr).toContain(`${kv} is damaged (it is empty)`);
  });

  test('a damaged certificate is named', async () => {
    const dataDir = copyOf('stop');
    garbage(join(dataDir, 'tls.key'));
    const { stderr } = await cli(['serve', '--port', 0, '--tls-port', 0, '--data-dir', dataDir]);
    expect(stderr).toMatch(/tls\.crt or its key is damaged: move it aside/);
  });
});

const mayMount = spawnSync('unshare', ['-Urm', 'mount', '-t', 'tmpfs', 'tmpfs', tempDir()]).status === 0;

describe.skipIf(!mayMount)('in a namespace of its own (needs unshare, and leave to mount)', () => {
  async function serveUnder(unshareArgs, dataDir, env) {
    const command = [process.execPath, BIN, 'serve', '--port', 0, '--data-dir', dataDir];
    const server = start('unshare', [...unshareArgs, ...command], { env: { KUBEDOH_ADMIN_TOKEN: ADMIN, ...env } });
    later(() => server.stop());
    const [, url] = await server.output(/serving on (http:[^,]+)/);
    return { ...workerAt(url), server };
  }

  test('a Registry that may not be read is named, and KV answers', async () => {
    const dataDir = copyOf('stop');
    const file = fileOf(dataDir, 'registry');
    chmodSync(file, 0);
    // With no user mapped, even root must keep to a file's permissions.
    const worker = await serveUnder(['-U'], dataDir);
    await expect.poll(() => answerOf(worker)).toBe(ANSWER);
    expect(worker.server.stderr).toContain(`${file} cannot be opened`);
  });

  test('on a full disk KV answers, at the start and later, and pushes resume when there is room', async () => {
    const disk = tempDir();
    const dataDir = join(disk, 'data');
    const prepare =
      'mount -t tmpfs -o size=8m tmpfs "$DISK" && cp -a "$FROM" "$DISK/data" && ! cp /dev/zero "$DISK/fill" 2>&- && exec "$@"';
    // The temporary folder is on the full disk too, as it is on most small machines.
    const env = { DISK: disk, FROM: left.stop, TMPDIR: disk };
    const worker = await serveUnder(['-Urm', 'sh', '-c', prepare, 'sh'], dataDir, env);
    const fill = `/proc/${worker.server.pid}/root${disk}/fill`;
    const times = (text) => worker.server.stderr.split(text).length - 1;
    const pushes = (cluster) => pushWeb(worker, cluster).then(() => 'pushed', String);

    await expect.poll(() => answerOf(worker)).toBe(ANSWER);
    expect(times(`the disk that holds ${dataDir} is full`)).toBe(1);
    expect(await pushes('west')).toMatch(/503/);
    rmSync(fill);
    await expect.poll(() => pushes('west')).toBe('pushed');
    await worker.checkpointed();

    // With no budget, no later change reaches KV before the disk fills.
    const { id, token } = await worker.api('POST', '/v1/tokens', { role: 'query' });
    await worker.checkpointed();
    await worker.configure({ ...(await worker.api('GET', '/v1/config')), kvWritesPerDay: 0 });
    await worker.api('DELETE', `/v1/tokens/${id}`);

    expect(() => writeFileSync(fill, Buffer.alloc(8 * 1024 * 1024))).toThrow(/ENOSPC/);
    await expect.poll(() => pushes('north')).toMatch(/the log of kubedoh serve says why/);
    expect(times(`the disk that holds ${dataDir} is full`)).toBe(2);
    await expect.poll(async () => (await worker.ask(NAME, 'A', { home: 'west' })).text).toBe(ANSWER);
    await expect(worker.ask(NAME, 'A', { token })).rejects.toThrow('HTTP 401');
    rmSync(fill);
    await expect.poll(() => pushes('north')).toBe('pushed');
    expect(worker.server.stderr).not.toMatch(STACK_TRACE);
  });
});
