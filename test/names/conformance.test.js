import { beforeAll, describe, expect, test } from 'vitest';
import { CONFORMANCE_CASES, CONFORMANCE_FILE } from '../support/answers.ts';
import { startWorker } from '../support/worker.ts';

let worker;
let token;

beforeAll(async () => {
  worker = await startWorker();
  expect(await worker.cli(['export', '--cluster', 'one', '--from-file', CONFORMANCE_FILE])).toMatchObject({ code: 0 });
  token = await worker.token('query');
});

async function check({ name, type, expected }) {
  const reply = await worker.ask(name, type, { token });
  expect(reply.text).toBe(expected);
  const isNegative = reply.rcode === 'NXDOMAIN' || reply.text === 'NOERROR -';
  if (isNegative) expect(reply.authorities).toMatchObject([{ type: 'SOA', ttl: 5, data: { minimum: 5 } }]);
}

test('there are 96 cases', () => expect(CONFORMANCE_CASES).toHaveLength(96));

describe('through the real bundle on workerd', () => {
  test.for(CONFORMANCE_CASES)('$about: $name $type', check);
});

describe('from KV alone, in a cold Worker whose Registry is unreachable', () => {
  beforeAll(async () => {
    await worker.checkpointed();
    await worker.stop();
    worker = await startWorker({ dataDir: worker.dataDir, registryDown: true });
  });

  // A checkpoint may lag, so KV alone cannot know that a name does not exist.
  test.for(CONFORMANCE_CASES)('$about: $name $type', (each) =>
    check(each.expected.startsWith('NXDOMAIN') ? { ...each, expected: 'SERVFAIL -' } : each),
  );

  test('answers say that they may be stale, writes are refused, and the log holds no token', async () => {
    expect((await worker.ask('web.shop.svc.cluster.local')).errors).toMatch(/^3 the Registry is not answering/);
    expect((await worker.request(`/dns-query/${token}?name=web.shop.svc.cluster.local`, { token: null })).status).toBe(
      200,
    );
    expect((await worker.request('/v1/clusters/one/head')).status).toBe(503);
    expect(await (await worker.request('/metrics')).text()).toContain('kubedoh_registry_up 0');
    expect(worker.logs.join('\n')).toContain('{"level":"error"');
    expect(worker.logs.join('\n')).not.toContain(token);
  });

  test('a shard that is gone or corrupt gives SERVFAIL, never NXDOMAIN', async () => {
    const kv = await worker.kv();
    for (const { name } of (await kv.list({ prefix: 'blob/' })).keys) {
      const { family } = await kv.get(name, 'json');
      if (family === 'services') await kv.delete(name);
      if (family === 'pods') await kv.put(name, '{"format":1,"family":"pods","entries":[]}');
    }
    await worker.stop();
    worker = await startWorker({ dataDir: worker.dataDir, registryDown: true });
    for (const name of [
      'web.shop.svc.cluster.local',
      'absent.shop.svc.cluster.local',
      '10-244-1-5.shop.pod.cluster.local',
    ]) {
      const reply = await worker.ask(name);
      expect(reply.rcode).toBe('SERVFAIL');
      expect(reply.errors).toMatch(/the data of one is unreadable/);
      expect(reply.headers.get('cache-control')).toBe('no-store');
    }
  });
});
