import { globSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { generateCertificate } from '../../src/node/certificate.ts';
import { askPlain, startBehindCoreDns, startCoreDns } from '../support/coredns.ts';
import { ingress } from '../support/hostnames.ts';
import { startNetworkProxy } from '../support/network-proxy.ts';
import { service } from '../support/objects.ts';
import { freePort, tempDir, tempFile } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';
import { startProxy } from '../support/proxy.ts';
import { startServe, startWorker } from '../support/worker.ts';

const SHARED = 'web.shop.lb.fleet.internal';
const HOSTNAME = 'shop.corp.example';
const OFFICE = `
$TTL 300
. SOA ns.office. admin.office. 1 7200 1800 86400 60
shop.corp.example.  A     203.0.113.66
wiki.corp.example.  A     10.9.0.1
lb.cloud.example.   A     198.51.100.7
link.office.        CNAME shop.corp.example.
`;

const app = (balancer) => [
  service('shop/web', { ips: ['10.96.0.1'], endpoints: ['10.0.0.1'], balancer: [balancer], exported: true }),
  ingress('shop/site', { [HOSTNAME]: ['web'] }, { balancer: [balancer] }),
];

async function fleetOn(worker) {
  await worker.configure({ hostZones: [{ domain: 'corp.example' }] });
  await worker.push('east', app('192.0.2.1'));
  const pods = service('shop/db', { endpoints: ['10.0.0.5'], exported: true });
  await worker.push('west', [app('lb.cloud.example'), pods]);
  return { KUBEDOH_TOKEN: await worker.token('replica', 'east') };
}

const onSocket = (proxy) => expect.poll(() => proxy.metric('replica_socket')).toBe(1);

describeWith(['coredns'], 'behind CoreDNS', () => {
  test('with the server killed, a restarted replica resolves shared names that were never asked for', async () => {
    const worker = await startServe();
    const env = await fleetOn(worker);
    const [officePort, proxyPort, port] = [await freePort(), await freePort(), await freePort()];
    await startCoreDns(`.:${officePort} {\n bind 127.0.0.1\n file ${tempFile('zone', OFFICE)} .\n}`);
    await startCoreDns(`.:${port} {\n bind 127.0.0.1\n forward . 127.0.0.1:${proxyPort}\n}`);
    const args = [
      '--replica',
      tempDir(),
      '--listen',
      `127.0.0.1:${proxyPort}`,
      '--fallback',
      `127.0.0.1:${officePort}`,
    ];
    const first = await startProxy(worker, args, { env });
    const ask = async (name) => (await askPlain(port, name, 'A')).text;

    // An outside name that leads into the fleet follows a drain as quickly as the fleet's own names do.
    expect(await ask('link.office')).toBe(`NOERROR A 192.0.2.1 | CNAME ${HOSTNAME}`);
    await worker.api('POST', '/v1/clusters/east/drain');
    await expect.poll(() => ask('link.office'), { timeout: 5000 }).toMatch(/A 198.51.100.7/);
    const saved = join(args[1], 'kubedoh-copy.json');
    await expect.poll(() => readFileSync(saved, 'utf8')).toContain('drained\\":true');

    await worker.server.stop('SIGKILL');
    await expect.poll(() => first.metric('worker_up')).toBe(0);
    await first.server.stop('SIGKILL');
    const second = await startProxy(worker, args, { env, ready: false });
    expect(await second.isReady()).toBe(true);
    expect(await ask(HOSTNAME)).toBe('NOERROR A 198.51.100.7 | CNAME lb.cloud.example');
    expect(await ask(SHARED)).toBe('NOERROR A 198.51.100.7 | CNAME lb.cloud.example');
    expect(await ask('db.shop.svc.clusterset.local')).toBe('NOERROR A 10.0.0.5');
    expect(await ask('wiki.corp.example')).toBe('NOERROR A 10.9.0.1');
    expect(await ask('none.corp.example')).toBe('NXDOMAIN -');
    expect(await ask('none.shop.lb.fleet.internal')).toBe('SERVFAIL -');
    expect((await second.ask(SHARED)).errors).toMatch(/^3 /);
  });
});

test('a socket passes the TLS port and an HTTPS_PROXY, is listed everywhere, and does not hold up a stop', async () => {
  const { cert, key } = await generateCertificate(['dns.corp.test']);
  const caFile = tempFile('cert', cert);
  const worker = await startServe(['--tls-port', 0, '--tls-cert', caFile, '--tls-key', tempFile('key', key)]);
  const env = await fleetOn(worker);
  const network = await startNetworkProxy({ 'dns.corp.test:443': new URL(worker.tlsUrl).port });
  const args = ['--replica', tempDir(), '--url', 'https://dns.corp.test', '--ca-file', caFile];
  const far = await startProxy(worker, args, { env: { ...env, HTTPS_PROXY: network.url, NO_PROXY: '' } });
  const near = await startProxy(worker, ['--replica', tempDir()], { env });
  await Promise.all([far, near].map(onSocket));

  await worker.push('east', app('192.0.2.9'));
  for (const proxy of [far, near])
    await expect.poll(async () => (await proxy.ask(SHARED)).text).toBe('NOERROR A 192.0.2.9');
  const upToDate = { site: 'east', transport: 'socket', behindSeconds: 0 };
  await expect.poll(() => worker.api('GET', '/v1/replicas')).toMatchObject([upToDate, upToDate]);
  expect((await worker.cli(['check'])).stdout.match(/^ok +replica \S+ +up to date, at east$/gm)).toHaveLength(2);
  expect(await (await worker.request('/metrics')).text()).toMatch(
    /^kubedoh_replica_behind_seconds\{.*site="east".*\} /m,
  );
  expect((await worker.api('GET', '/v1/overview')).replicas).toHaveLength(2);

  expect(await worker.server.stop()).toBe(0);
  await expect.poll(() => near.metric('replica_socket')).toBe(0);
});

test('a query token gets no feed, and its proxy works as a plain one', async () => {
  const worker = await startWorker();
  await fleetOn(worker);
  const folder = tempDir();
  const env = { KUBEDOH_TOKEN: await worker.token('query', 'east') };
  const proxy = await startProxy(worker, ['--replica', folder], { env });
  expect((await proxy.ask(SHARED)).text).toBe('NOERROR A 192.0.2.1');
  await proxy.server.output(/no copy is kept.*role replica/);
  expect(readdirSync(join(folder, 'kubedoh-blobs'))).toEqual([]);
  expect(await proxy.metric('worker_up')).toBe(1);
  const limited = await worker.cli(['tokens', 'create', '--role', 'replica', '--namespace', 'shop']);
  expect(limited).toMatchObject({ code: 2, stderr: expect.stringMatching(/only a query or view token/) });
});

test('the folder is private and takes one replica, a damaged one is filled again, and a refusal is a metric', async () => {
  const worker = await startWorker();
  const env = await fleetOn(worker);
  const folder = join(tempDir(), 'new', 'copy');
  const args = ['--replica', folder, '--listen', '127.0.0.1:0'];
  const first = await startProxy(worker, args, { env });
  const second = await worker.cli(['proxy', ...args], { env });
  expect(second).toMatchObject({ code: 2, stderr: expect.stringMatching(/another kubedoh is using/) });
  expect([folder, join(folder, 'kubedoh-copy.json')].map((path) => statSync(path).mode & 0o777)).toEqual([
    0o700, 0o600,
  ]);

  await first.server.stop('SIGKILL');
  for (const name of readdirSync(folder, { recursive: true })) {
    if (name !== 'kubedoh-blobs') writeFileSync(join(folder, name), 'damaged'.repeat(1000));
  }
  const third = await startProxy(worker, args, { env });
  await onSocket(third);
  const [{ id }] = await worker.api('GET', '/v1/tokens');
  await worker.api('DELETE', `/v1/tokens/${id}`);
  await expect.poll(() => third.metric('token_refused')).toBe(1);
  expect((await third.ask(SHARED)).text).toBe('NOERROR A 192.0.2.1');
  expect(await third.isReady()).toBe(true);
});

test('a replica whose home does not exist says so, and is not ready until it does', async () => {
  const worker = await startWorker();
  const env = await fleetOn(worker);
  const proxy = await startProxy(worker, ['--replica', tempDir(), '--cluster', 'north'], { env, ready: false });
  await onSocket(proxy);
  expect(await (await fetch(`${proxy.metricsUrl}/readyz`)).text()).toMatch(/no cluster north/);
  await worker.push('north', app('192.0.2.3'));
  await expect.poll(proxy.isReady).toBe(true);
});

describeWith(['coredns'], 'with upstreams and no fallback', () => {
  test("outside names and load balancers' hostnames are resolved by way of the Worker", async () => {
    const zone =
      '$ORIGIN example.org.\n$TTL 300\n@ SOA ns admin 1 7200 1800 86400 60\na A 198.51.100.1\nb A 198.51.100.2\n';
    const { worker, upstream } = await startBehindCoreDns(zone);
    await worker.configure({ upstreams: [upstream] });
    await worker.push('east', app('a.example.org'));
    await worker.push('west', app('b.example.org'));
    const proxy = await startProxy(worker, ['--replica', tempDir()]);
    for (const name of [SHARED, 'a.example.org', 'none.example.org', '_dns.resolver.arpa']) {
      expect((await proxy.ask(name)).text).toBe((await worker.ask(name)).text);
    }
    expect((await proxy.ask(SHARED)).text).toBe('NOERROR A 198.51.100.1 | A 198.51.100.2');
    expect((await worker.ask('_dns.resolver.arpa')).text).toBe('NOERROR -');
  });
});

test('a replica whose folder is deleted fills it again, and follows a new token at once', async () => {
  const worker = await startWorker();
  const tokenFile = tempFile('token', (await fleetOn(worker)).KUBEDOH_TOKEN);
  const folder = tempDir();
  const proxy = await startProxy(worker, ['--replica', folder, '--token-file', tokenFile], { env: {} });
  await onSocket(proxy);
  const files = () => globSync('**', { cwd: folder }).sort();
  await expect.poll(files).toContain('kubedoh-copy.json');
  const before = files();
  rmSync(folder, { recursive: true });
  await expect.poll(files).toEqual(before);

  writeFileSync(tokenFile, await worker.token('replica', 'west'));
  const sites = async () => (await worker.api('GET', '/v1/replicas')).map(({ site }) => site);
  await expect.poll(sites, { timeout: 15_000 }).toContain('west');
});
