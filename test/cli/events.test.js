import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { service } from '../support/objects.ts';
import { later, startCli, tempDir } from '../support/processes.ts';
import { RESOLVER, startServe } from '../support/worker.ts';

const web = (endpoint) => [
  service('shop/web', { ips: ['10.96.0.1'], endpoints: [endpoint], balancer: ['192.0.2.1'] }),
  service('shop/cart', { ips: ['10.96.0.2'], endpoints: [endpoint], balancer: ['192.0.2.2'] }),
];

let worker;
const eventsOf = async (cluster) => (await worker.api('GET', `/v1/events?cluster=${cluster}`)).events;

beforeAll(async () => {
  worker = await startServe();
  for (const cluster of ['east', 'west']) await worker.push(cluster, web('10.0.0.1'));
});

test('an incident is read back after a restart, and --follow carries on through it', async () => {
  const onCall = await worker.api('POST', '/v1/tokens', { role: 'admin', name: 'on-call' });
  const act = async (...args) =>
    expect(await worker.cli(args, { env: { KUBEDOH_TOKEN: onCall.token } })).toMatchObject({ code: 0 });
  const file = join(tempDir(), 'config.json');
  writeFileSync(file, JSON.stringify({ ...RESOLVER, anonymousQueries: true }));
  const follower = startCli(['events', '--follow', '--cluster', 'east', '-o', 'json'], { env: worker.env });
  later(() => follower.stop());
  await follower.output(/cluster.joined/);

  await worker.push('east', web('!10.0.0.2'));
  await act('names', 'drain', 'web.shop', '--cluster', 'east', '--reason', 'bad rollout');
  await act('config', 'apply', '-f', file);
  await act('config', 'rollback');
  await worker.server.stop();
  await follower.output(/Trying again/);
  worker = await startServe([], { dataDir: worker.dataDir, port: new URL(worker.url).port });
  await worker.push('east', web('10.0.0.3'));

  const { stdout } = await worker.cli(['events', '--since', '2h', '--name', 'web.shop', '-o', 'json']);
  const story = JSON.parse(stdout);
  const actor = `on-call (${onCall.id})`;
  expect(story).toMatchObject([
    { type: 'name.added', cluster: 'east', name: 'web.shop' },
    { type: 'name.added', cluster: 'west', name: 'web.shop' },
    { type: 'name.unhealthy', cluster: 'east', name: 'web.shop' },
    { type: 'name.drained', cluster: 'east', name: 'web.shop', actor, message: expect.stringContaining('bad rollout') },
    { type: 'config.applied', actor, message: expect.stringContaining('anonymousQueries') },
    { type: 'config.rolledBack', actor },
    { type: 'name.healthy', cluster: 'east', name: 'web.shop' },
  ]);
  expect(Object.keys(story[0])).toEqual(['time', 'type', 'actor', 'cluster', 'name', 'message']);
  expect(stdout).not.toContain(onCall.token);

  await follower.output(/name.healthy.*web.shop.*\n/);
  expect(follower.stdout.trim().split('\n').map(JSON.parse)).toEqual(await eventsOf('east'));
});

test('refused pushes are folded into one event, and a stranger leaves only fixed words', async () => {
  const heartbeat = (token) => worker.request('/v1/clusters/west/heartbeat', { method: 'POST', token, body: '{}' });
  const before = (await eventsOf('west')).length;
  const pushToken = await worker.token('push', 'west');
  for (let attempt = 0; attempt < 3; attempt++) await heartbeat(pushToken);
  await heartbeat(await worker.token('push', 'east'));
  expect((await heartbeat('made-up')).status).toBe(401);

  expect((await eventsOf('west')).slice(before)).toMatchObject([
    { type: 'token.created', actor: 'KUBEDOH_ADMIN_TOKEN' },
    { type: 'push.refused', actor: expect.stringMatching(/^push token/), message: expect.stringContaining('(3 times') },
    { type: 'push.refused', message: 'the token may not push this cluster' },
  ]);
  const { stdout } = await worker.cli(['clusters', 'show', 'west']);
  expect(stdout).toMatch(/Last refusal: +\d+s ago: the token is unknown, expired or revoked/);
});

test('tokens list gives the creator, and the last use of a token that only asks DNS', async () => {
  const [used] = await Promise.all(
    ['used', 'idle'].map((name) => worker.api('POST', '/v1/tokens', { role: 'query', name })),
  );
  await worker.ask('web.shop.lb.fleet.internal', 'A', { token: used.token });
  const { stdout } = await worker.cli(['tokens', 'list']);
  expect(stdout).toMatch(/ used .* KUBEDOH_ADMIN_TOKEN +\d+s ago$/m);
  expect(stdout).toMatch(/ idle .* KUBEDOH_ADMIN_TOKEN +-$/m);
});
