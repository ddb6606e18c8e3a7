// No command changes or loses more than it was asked to.
import { createServer } from 'node:http';
import { beforeEach, expect, test } from 'vitest';
import { ingress } from '../support/hostnames.ts';
import { list, node, service } from '../support/objects.ts';
import { BIN, run, serveOnLoopback, tempFile } from '../support/processes.ts';
import { RESOLVER, startServe, startWorker } from '../support/worker.ts';

let worker;
beforeEach(async () => {
  await worker?.stop();
  worker = await startWorker();
});

const web = service('shop/web', { ips: ['10.96.0.1'], endpoints: ['10.1.0.1'], balancer: ['192.0.2.1'] });
const site = ingress('shop/site', { 'shop.corp.example': ['web'] });
const exportTo = (cluster, objects, ...flags) =>
  worker.cli(['export', '--cluster', cluster, '--from-file', tempFile('objects.json', list(objects)), ...flags]);

test('a single export keeps the settings that it was not given, and says so in prose', async () => {
  const settings = ['--network', 'eu', '--routable', 'services', '--interval', '90s', '--domain', 'east.local'];
  await exportTo('east', [web, node('n', 'eu', 'eu-1')], ...settings);
  const { code, stderr } = await exportTo('east', [web, site]);
  expect(code).toBe(0);
  expect(stderr).toContain('east: network eu, routable services, interval 1m30s, zone eu-1, region eu');
  expect(stderr).not.toMatch(/^\{/m);
  const kept = {
    network: 'eu',
    routable: 'services',
    intervalSeconds: 90,
    domains: ['east.local'],
    zone: 'eu-1',
    region: 'eu',
  };
  expect(await worker.show('east')).toMatchObject({ ...kept, revision: 2 });
  await exportTo('east', [web, site], '--routable', 'pods', '--zone', 'eu-2');
  expect(await worker.show('east')).toMatchObject({ ...kept, routable: 'pods', zone: 'eu-2' });
});

test('a new cluster is on a network that no other has, unless it is given one', async () => {
  await exportTo('east', [web], '--network', 'west');
  for (const cluster of ['west', 'north']) await exportTo(cluster, [web]);
  await exportTo('south', [web], '--network', 'default');
  const networks = (await worker.api('GET', '/v1/clusters')).map(({ id, network }) => `${id} ${network}`);
  expect(networks).toEqual(['east west', 'north north', 'south default', 'west west-own']);
});

test('a single export needs --force to be narrower than the watcher', async () => {
  const objects = [web, site, service('bank/vault')];
  await exportTo('east', objects);
  await worker.api('PUT', '/v1/clusters/east/lease', { format: 1, uid: null, intervalSeconds: 600, holder: 'watcher' });
  const narrower = ['--namespaces', 'shop', '--sources', 'service,gateway,dnsendpoint'];
  expect(await exportTo('east', objects, ...narrower)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/the namespace bank, the source ingress.*--force/),
  });
  expect((await worker.show('east')).revision).toBe(1);
  expect((await exportTo('east', objects, ...narrower, '--force')).code).toBe(0);
});

test('with no terminal, a config that drops names in use says which, and needs --yes', async () => {
  const records = [{ name: 'mail.corp.example', type: 'A', values: ['192.0.2.25'] }];
  await worker.configure({ hostZones: [{ domain: 'corp.example' }, { domain: 'idle.example' }], records });
  await worker.push('east', [web, site]);
  const apply = (config, ...flags) =>
    worker.cli(['config', 'apply', '-f', tempFile('config.json', { ...RESOLVER, ...config }), ...flags]);
  expect((await apply({ hostZones: [{ domain: 'corp.example' }], records })).code).toBe(0);
  const refusal = { code: 1, stderr: expect.stringMatching(/shop.corp.example.*mail.corp.example A.*--yes/s) };
  expect(await apply({})).toMatchObject(refusal);
  expect(await worker.cli(['config', 'rollback', '1'])).toMatchObject(refusal);
  expect((await worker.ask('shop.corp.example')).text).toBe('NOERROR A 192.0.2.1');
  expect((await apply({}, '--yes')).code).toBe(0);
  expect((await worker.api('GET', '/v1/config')).hostZones).toEqual([]);
});

test('with no terminal, removing a cluster that is reporting needs --yes', async () => {
  await worker.push('east', web);
  expect(await worker.cli(['clusters', 'remove', 'east'])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/still reporting.*web.shop.lb.fleet.internal.*--yes/s),
  });
  expect((await worker.cli(['clusters', 'remove', 'east', '--yes'])).code).toBe(0);
  expect(await worker.api('GET', '/v1/clusters')).toEqual([]);
});

test.for(['config get', 'clusters list -o json', '--help'])(
  '%s fails if its output cannot be written',
  async (words) => {
    const args = ['-c', '"$@" > /dev/full', 'sh', process.execPath, BIN, ...words.split(' ')];
    expect(await run('sh', args, { env: worker.env })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^kubedoh: the output could not be written.*\n$/),
    });
  },
);

test('a command fails if only the start of its output can be written', async () => {
  const script = `ulimit -f 1; "$@" > ${tempFile('schema.json', '')}`;
  expect(await run('sh', ['-c', script, 'sh', process.execPath, BIN, 'config', 'schema'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('the output could not be written'),
  });
});

test('config apply --federations does not undo a change that is made meanwhile', async () => {
  const relay = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const body = method === 'GET' ? undefined : Buffer.concat(await request.toArray());
    if (method === 'PUT') await worker.configure({ sharedTTL: 7 });
    const { 'content-encoding': encoding, 'content-type': type } = headers;
    const passed = { ...(encoding && { 'content-encoding': encoding }), ...(type && { 'content-type': type }) };
    const reply = await worker.request(url, { method, body, headers: passed });
    response.writeHead(reply.status, { 'content-type': reply.headers.get('content-type') }).end(await reply.text());
  });
  const url = await serveOnLoopback(relay);
  expect((await worker.cli(['config', 'apply', '--federations', 'f=example.com', '--url', url])).code).toBe(0);
  expect(await worker.api('GET', '/v1/config')).toMatchObject({ sharedTTL: 7, federations: [{ name: 'f' }] });
});

test('away from Cloudflare, a fetch has no cf-connecting-ip, which Cloudflare would refuse', async () => {
  const seen = [];
  const upstream = createServer((request, response) => {
    seen.push(request.headers);
    response.writeHead(403).end();
  });
  const server = await startServe();
  await server.configure({ upstreams: [`${await serveOnLoopback(upstream)}/dns-query`] });
  await server.ask('outside.example');
  expect(seen[0]['user-agent']).toMatch(/^kubedoh/);
  expect(Object.keys(seen[0])).not.toContain('cf-connecting-ip');
});
