import { expect, test } from 'vitest';
import { blobKey } from '../../src/snapshot/catalog.ts';
import { service } from '../support/objects.ts';
import { until } from '../support/processes.ts';
import { startWorker } from '../support/worker.ts';

/** The Worker as Cloudflare runs it. `/calls` lists its calls to the Registry, and `/cache` reads or damages an entry. */
const ON_CLOUDFLARE = `
  import worker from './bundle.js';
  export { Registry } from './bundle.js';
  const calls = [];
  export default {
    async fetch(request, env, ctx) {
      const { pathname, searchParams } = new URL(request.url);
      if (pathname === '/calls') return Response.json(calls);
      if (pathname === '/cache') {
        const cache = await caches.open('kubedoh-blobs');
        const url = 'https://' + new URL(request.url).hostname + '/' + searchParams.get('key');
        if (request.method === 'PUT') await cache.put(url, new Response('{}', { headers: { 'cache-control': 'max-age=60' } }));
        return (await cache.match(url)) ?? new Response(null, { status: 404 });
      }
      const call = (made) => {
        calls.push(made);
        return env.REGISTRY.getByName('registry').call(made);
      };
      return worker.fetch(request, { ...env, KUBEDOH_LOCAL: undefined, REGISTRY: { getByName: () => ({ call }) } }, ctx);
    },
  };`;

test('a new isolate takes blobs from the Cache API, and asks the Registry only for one that is damaged', async () => {
  let worker = await startWorker({ wrapper: ON_CLOUDFLARE });
  const cached = (blob, method) => worker.request(`/cache?key=${blobKey(blob.dataset, blob.hash)}`, { method });
  async function blobsReadToAnswer() {
    expect((await worker.ask('web.shop.svc.east.fleet.internal')).answers).toEqual([
      expect.objectContaining({ data: '10.96.0.7' }),
    ]);
    const calls = await (await worker.request('/calls')).json();
    return calls.filter(({ operation }) => operation === 'readBlob').map(({ input }) => input);
  }
  async function restart() {
    await worker.stop();
    worker = await startWorker({ wrapper: ON_CLOUDFLARE, dataDir: worker.dataDir });
  }

  // With no checkpoints, KV has none of the blobs.
  await worker.configure({ kvWritesPerDay: 0 });
  await worker.push('east', [service('shop/web', { ips: ['10.96.0.7'] })]);
  const blobs = await blobsReadToAnswer();
  expect(blobs).toHaveLength(2);
  for (const blob of blobs) await until(async () => (await cached(blob, 'GET')).ok, 'the blob to be cached');

  await restart();
  expect(await blobsReadToAnswer()).toEqual([]);

  await cached(blobs[1], 'PUT');
  await restart();
  expect(await blobsReadToAnswer()).toEqual([blobs[1]]);
});
