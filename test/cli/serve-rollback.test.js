import { cpSync, globSync, rmSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { service } from '../support/objects.ts';
import { tempDir } from '../support/processes.ts';
import { startServe } from '../support/worker.ts';

const NAME = 'web.shop.svc.cluster.local';

/** Each of these notes how an idle Registry stands, and gives a function that later takes it back there. */
function oldCopy(dataDir) {
  const registry = join(dataDir, 'store/do');
  const copy = tempDir();
  cpSync(registry, copy, { recursive: true });
  return () => {
    rmSync(registry, { recursive: true });
    cpSync(copy, registry, { recursive: true });
  };
}

function cutOffLog(dataDir) {
  const [log] = globSync(join(dataDir, 'store/do/*/[0-9a-f]*.sqlite-wal'));
  const { size } = statSync(log);
  return () => {
    expect(statSync(log).size).toBeGreaterThan(size);
    truncateSync(log, size);
  };
}

test.each([
  ['an old copy of the Registry', oldCopy],
  ['a cut-off log', cutOffLog],
])('%s revives no revoked token, and denies no newer cluster', async (_, mark) => {
  const first = await startServe();
  await first.push('east', [service('shop/web', { ips: ['10.96.0.7'] })]);
  const revoked = await first.api('POST', '/v1/tokens', { role: 'admin' });
  await first.checkpointed();
  const goBack = mark(first.dataDir);

  await first.api('DELETE', `/v1/tokens/${revoked.id}`);
  await first.push('west', [service('shop/web', { ips: ['10.96.0.8'] })]);
  await first.checkpointed();
  await first.server.stop('SIGKILL');
  await first.server.done;
  goBack();

  const second = await startServe([], { dataDir: first.dataDir });
  expect((await second.request('/v1/tokens', { token: revoked.token })).status).toBe(401);
  expect((await second.ask(NAME, 'A', { home: 'west' })).text).toBe('NOERROR A 10.96.0.8');
  expect(await second.show('west')).toMatchObject({ id: 'west' });
});
