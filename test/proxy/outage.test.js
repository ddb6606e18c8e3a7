import { expect, test } from 'vitest';
import { opt } from '../support/answers.ts';
import { service } from '../support/objects.ts';
import { freePort, until } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';
import { startWorker } from '../support/worker.ts';

const NAMES = 100;
const CLIENTS = 16;
const nameOf = (index) => `svc-${index}.shop.svc.cluster.local`;
const addressOf = (index) => `10.96.0.${index + 1}`;

test('the Worker is killed under load, and no cached name fails', async () => {
  const port = await freePort();
  const worker = await startWorker({ port });
  const indexes = Array.from({ length: NAMES }, (_, index) => index);
  const services = indexes.map((index) => service(`shop/svc-${index}`, { ips: [addressOf(index)] }));
  // With so short a TTL, the kill meets requests in flight, and every answer expires during the outage.
  await worker.push('east', services.flat(), { ttl: 1 });
  const proxy = await startProxy(worker, ['--cluster', 'east']);
  const ask = (name) => proxy.ask(name, 'A', { additionals: [opt()] });
  for (const index of indexes) await until(async () => (await ask(nameOf(index))).rcode === 'NOERROR', 'an answer');

  const wrong = [];
  const stale = new Set();
  let answered = 0;
  let isLoading = true;
  async function keepAsking(first) {
    for (let index = first; isLoading; index = (index + 1) % NAMES) {
      const { text, errors = '' } = await ask(nameOf(index)).catch((error) => ({ text: error.message }));
      if (text !== `NOERROR A ${addressOf(index)}`) wrong.push(`${nameOf(index)}: ${text} ${errors}`);
      if (errors.startsWith('3 ')) stale.add(index);
      else stale.delete(index);
      answered++;
    }
  }
  const clients = Array.from({ length: CLIENTS }, (_, client) => keepAsking(client * 6));

  try {
    await until(() => answered > 1000, 'the load to build up');
    // Miniflare stops workerd with SIGKILL.
    await worker.stop();
    await until(() => stale.size === NAMES, 'every name to be served stale');
    expect((await ask('never-asked.shop.svc.cluster.local')).rcode).toBe('SERVFAIL');
    expect(await proxy.isReady()).toBe(true);

    await startWorker({ port, dataDir: worker.dataDir });
    await until(() => stale.size === 0, 'every name to be fresh again');
  } finally {
    isLoading = false;
    await Promise.all(clients);
  }
  expect(wrong).toEqual([]);
  expect(proxy.server.stderr).toContain('the Worker is answering');
});
