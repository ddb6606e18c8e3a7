import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { manyServices, seededRandom, service } from '../support/objects.ts';
import { cli, freePort, sleep, tempDir } from '../support/processes.ts';
import { startServe } from '../support/worker.ts';

test('it makes an admin token and keeps it, with the config, from run to run', async () => {
  const first = await startServe(['--federations', 'fed=example.com'], { env: {} });
  const file = join(first.dataDir, 'admin-token');
  const token = readFileSync(file, 'utf8').trim();
  expect(statSync(file).mode & 0o077).toBe(0);
  expect(first.server.stdout + first.server.stderr).not.toContain(token);
  expect(await first.server.stop()).toBe(0);

  const second = await startServe([], { env: {}, dataDir: first.dataDir });
  expect(await (await second.request('/v1/config', { token })).json()).toMatchObject({
    federations: [{ name: 'fed' }],
  });
});

test('the wrong scheme or certificate for a port is explained', async () => {
  const { url, tlsUrl, dataDir, cli: call } = await startServe(['--tls-port', 0]);
  for (const [args, cause] of [
    [[tlsUrl], /self-signed.*--ca-file/],
    [[tlsUrl, '--ca-file', join(dataDir, 'tls.key')], /holds no PEM certificate/],
    [[url.replace('http:', 'https:')], /does not speak TLS/],
    [[tlsUrl.replace('https:', 'http:')], /use https:/],
  ]) {
    expect((await call(['clusters', 'list', '--url', ...args])).stderr).toMatch(cause);
  }
});

test('a port or a data directory that is in use is refused, with the way out', async () => {
  const { url, dataDir } = await startServe();
  for (const [args, cause] of [
    [['--port', new URL(url).port, '--data-dir', tempDir()], /in use: choose another with --port/],
    [['--port', 0, '--data-dir', dataDir], /another kubedoh serve is using/],
  ]) {
    expect(await cli(['serve', ...args])).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
  }
});

test('under queries, pushes and SIGKILLs at once, no answer is wrong and nothing acknowledged is lost', async () => {
  const random = seededRandom(7);
  const place = { dataDir: tempDir(), port: await freePort() };
  let worker = await startServe([], place);
  const filler = [manyServices(600), service('app/fixed', { ips: ['10.96.9.9'] })];
  const push = (state) =>
    worker.push('east', [filler, service('app/counter', { ips: [`10.200.${state >> 8}.${state & 255}`] })]);
  const counter = ({ answers }) =>
    answers[0]?.data
      .split('.')
      .slice(2)
      .reduce((high, low) => high * 256 + Number(low));
  await push(0);

  const state = { sent: 0, acknowledged: 0, tokens: [], answers: 0, wrong: [], running: true };
  const repeat = async (work) => {
    while (state.running) await work().catch(() => sleep(50));
  };
  const write = async () => {
    await push(++state.sent);
    state.acknowledged = state.sent;
    state.tokens.push(await worker.token('query'));
  };
  const read = async () => {
    const least = state.acknowledged;
    const [fixed, moving] = await Promise.all(
      ['fixed', 'counter'].map((name) => worker.ask(`${name}.app.svc.cluster.local`)),
    );
    if (!['NOERROR A 10.96.9.9', 'SERVFAIL -'].includes(fixed.text)) state.wrong.push(fixed.text);
    // An answer that says that it may be stale may be behind.
    const isInRange = counter(moving) <= state.sent && (counter(moving) >= least || moving.errors);
    if (moving.rcode !== 'SERVFAIL' && !isInRange) state.wrong.push(`${moving.text}, after push ${least}`);
    state.answers++;
  };
  const loops = [repeat(write), repeat(read), repeat(read)];

  for (let kills = 0; kills < 5; kills++) {
    const before = state.acknowledged;
    await expect.poll(() => state.acknowledged).toBeGreaterThan(before);
    await sleep(random.below(1500));
    if (kills === 4) state.running = false;
    await worker.server.stop('SIGKILL');
    worker = await startServe([], place);
  }
  await Promise.all(loops);

  expect(state.wrong).toEqual([]);
  expect(Math.min(state.answers, state.tokens.length)).toBeGreaterThan(0);
  for (const token of state.tokens) {
    expect(counter(await worker.ask('counter.app.svc.cluster.local', 'A', { token }))).toBeGreaterThanOrEqual(
      state.acknowledged,
    );
  }
});
