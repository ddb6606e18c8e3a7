import { expect, test } from 'vitest';
import { service } from '../support/objects.ts';
import { ADMIN, startWorker } from '../support/worker.ts';

/** This changes the secret under a running isolate, while the Registry keeps the `env` that it started with. */
const ROTATING = `
  import worker from './bundle.js';
  export { Registry } from './bundle.js';
  let changes = {};
  export default {
    async fetch(request, env, ctx) {
      if (!request.url.endsWith('/change-env')) return worker.fetch(request, { ...env, ...changes }, ctx);
      changes = await request.json();
      return new Response();
    },
  };`;

test('a rotated admin token stops working at once, and the new one starts', async () => {
  const worker = await startWorker({ wrapper: ROTATING });
  await worker.push('east', service('shop/web', { ips: ['10.96.0.1'] }));
  const created = await worker.token('admin');
  const rotate = (token) =>
    worker.request('/change-env', { method: 'POST', body: JSON.stringify({ KUBEDOH_ADMIN_TOKEN: token }) });
  const statuses = async (token) => [
    (await worker.request('/dns-query?name=web.shop.svc.cluster.local', { token })).status,
    (await worker.request('/v1/tokens', { token })).status,
  ];

  expect(await statuses(ADMIN)).toEqual([200, 200]);
  await rotate('the-new-token');
  expect(await statuses(ADMIN)).toEqual([401, 401]);
  expect(await statuses('the-new-token')).toEqual([200, 200]);
  expect(await statuses(created)).toEqual([200, 200]);
  await rotate('');
  expect(await statuses('the-new-token')).toEqual([503, 503]);
});
