// Probes real servers, all on loopback and all started here.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { createServer as createTcpServer } from 'node:net';
import { expect, test } from 'vitest';
import { targetOfProbe } from '../../src/fleet/probes.ts';
import { generateCertificate } from '../../src/node/certificate.ts';
import { dial } from '../../src/prober/dial.ts';
import { startCoreDns } from '../support/coredns.ts';
import { ingress } from '../support/hostnames.ts';
import { service } from '../support/objects.ts';
import { cli, freePort, later, tempDir } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';
import { startProxy } from '../support/proxy.ts';
import { startWorker } from '../support/worker.ts';

async function listen(server, host = '127.0.0.1', port = 0) {
  await once(server.listen(port, host), 'listening');
  later(() => server.unref());
  return server.address().port;
}

const probe = (text) => dial(targetOfProbe(`127.0.0.1 ${text}`));
const failed = (cause) => ({ passed: false, cause });

test('an HTTP probe sends the name as Host, passes on 200 to 399, follows no redirect and waits for no body', async () => {
  const requests = [];
  const port = await listen(
    createServer(({ method, url, headers }, response) => {
      requests.push(`${method} ${headers.host} ${url}`);
      response.writeHead(Number(url.slice(1, 4)), { location: '/500' }).write('this never ends');
    }),
  );
  const outcomes = [];
  for (const status of [200, 302, 399, 400, 503]) outcomes.push(await probe(`http:${port}/${status}?Q=1 shop.example`));
  expect(outcomes).toEqual([...Array(3).fill({ passed: true }), failed('HTTP 400'), failed('HTTP 503')]);
  expect(requests).toEqual([200, 302, 399, 400, 503].map((status) => `GET shop.example /${status}?Q=1`));
});

test('an HTTPS probe sends the name as SNI, and reports a bad certificate without failing', async () => {
  const names = [];
  const server = createHttpsServer(await generateCertificate([]), ({ socket }, response) => {
    names.push(socket.servername);
    response.end();
  });
  const outcome = await probe(`https:${await listen(server)}/ shop.example`);
  expect([outcome, names]).toEqual([{ passed: true, badCertificate: 'DEPTH_ZERO_SELF_SIGNED_CERT' }, ['shop.example']]);
});

test('each failure has a cause in plain words, and none that the server chose', async () => {
  const silent = await listen(createTcpServer((socket) => socket.on('error', () => {})));
  const rude = await listen(createTcpServer((socket) => socket.on('error', () => {}).write('\u001b[31m go away\r\n')));
  const probes = [
    `tcp:${silent}`,
    `tcp:${await freePort()}`,
    `http:${silent}/ a`,
    `http:${rude}/ a`,
    `https:${rude}/ a`,
  ];
  expect(await Promise.all(probes.map(probe))).toEqual([
    { passed: true },
    ...['connection refused', 'timed out', 'the reply is not HTTP', 'the TLS handshake failed'].map(failed),
  ]);
});

test.for([
  [['--probe'], /--probe needs a replica: add --replica DIR/],
  [['--replica', 'unused', '--probe', 'everything'], /--probe: .*CIDR/],
])('proxy %j is refused', async ([args, message]) => {
  expect(await cli(['proxy', ...args])).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

describeWith(['coredns'], 'a replica with --probe', () => {
  test('a load balancer that dies is left out by the replica and the Worker, and all reports say who saw it', async () => {
    const [worker, port, dnsPort] = await Promise.all([startWorker(), freePort(), freePort()]);
    const certificate = await generateCertificate([]);
    const [east, west] = [1, 2].map(() => createHttpsServer(certificate, (_, response) => response.end()));
    await Promise.all([listen(east, '127.0.0.11', port), listen(west, '127.0.0.12', port)]);
    await startCoreDns(`.:${dnsPort} {\n bind 127.0.0.1\n hosts {\n 127.0.0.11 lb.cloud.example\n }\n}`);

    const NAME = 'shop.corp.example';
    const app = (balancer, priority) => {
      const annotations = {
        'kubedoh/probe': `https:${port}/up`,
        'kubedoh/policy': 'failover',
        'kubedoh/priority': priority,
      };
      return [
        service('shop/web', { ips: ['10.96.0.1'], endpoints: ['10.0.0.1'] }),
        ingress('shop/site', { [NAME]: ['web'] }, { balancer, annotations }),
      ];
    };
    await worker.configure({ hostZones: [{ domain: 'corp.example' }] });
    await worker.push('east', app(['lb.cloud.example'], '1'));
    await worker.push('west', app(['127.0.0.12'], '2'));
    await worker.push('north', app(['127.0.0.13'], '3'));
    const args = ['--replica', tempDir(), '--probe', '127.0.0.0/8', '--fallback', `127.0.0.1:${dnsPort}`];
    const proxy = await startProxy(worker, args, { env: { KUBEDOH_TOKEN: await worker.token('replica', 'west') } });
    const printed = async (...words) => (await worker.cli(words)).stdout;
    await expect
      .poll(() => printed('names', 'show', NAME))
      .toMatch(/lb.cloud.example https:\S+ \S+ +up +west: passing, bad certificate/);
    expect((await proxy.ask(NAME)).text).toBe('NOERROR A 127.0.0.11 | CNAME lb.cloud.example');

    east.close();
    await expect.poll(async () => (await worker.ask(NAME)).text, { timeout: 20_000 }).toBe('NOERROR A 127.0.0.12');
    expect((await proxy.ask(NAME)).text).toBe('NOERROR A 127.0.0.12');
    expect(await printed('query', NAME, '--explain')).toMatch(
      /has failed since \S+ \(connection refused\), as seen from west/,
    );
    expect(await printed('names', 'show', NAME)).toMatch(/down +west: failing since \S+ \(connection refused\)/);
    expect(await printed('clusters', 'show', 'west')).toMatch(/Bad certificate: +127.0.0.12 https/);
    await expect.poll(() => printed('clusters', 'show', 'north')).toMatch(/Never reached: +127.0.0.13 https/);
    const metrics = await (await worker.request('/metrics')).text();
    expect(metrics).toMatch(/^kubedoh_probe_down\{probe="lb.cloud.example https:.*",cluster="east"\} 1$/m);
    expect(metrics).toMatch(
      /^kubedoh_probe_failing_since_timestamp_seconds\{.*site="west",cause="connection refused"\} \d{10}/m,
    );
    expect([await proxy.metric('probes'), await proxy.metric('probes_down')]).toEqual([3, 1]);
  });
});
