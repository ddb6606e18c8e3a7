import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect as connectTcp } from 'node:net';
import { connect } from 'node:tls';
import { beforeAll, expect, test } from 'vitest';
import { generateCertificate } from '../../src/node/certificate.ts';
import { queryBytes } from '../support/answers.ts';
import { service } from '../support/objects.ts';
import { mustRun, tempFile } from '../support/processes.ts';
import { ADMIN, startServe } from '../support/worker.ts';

const NAME = 'web.shop.svc.east.fleet.internal';
let worker;
let files;

beforeAll(async () => {
  const { cert, key } = await generateCertificate(['first.example']);
  files = { cert: tempFile('tls.crt', cert), key: tempFile('tls.key', key) };
  // A plain port that is given by name stands behind the front, as one on a network does.
  const flags = ['--host', 'localhost', '--tls-host', '127.0.0.1', '--tls-port', 0];
  worker = await startServe([...flags, '--tls-cert', files.cert, '--tls-key', files.key]);
  await worker.push('east', [service('shop/web', { ips: ['10.96.0.7'] })]);
});

async function namesInCertificate() {
  const socket = connect({ host: '127.0.0.1', port: new URL(worker.tlsUrl).port, rejectUnauthorized: false });
  await once(socket, 'secureConnect');
  const { subjectAltName } = new X509Certificate(socket.getPeerCertificate().raw);
  socket.destroy();
  return subjectAltName;
}

const childOf = async (pid) => Number(await mustRun('pgrep', ['-P', pid]));

test('a certificate is reloaded on SIGHUP and when it changes, and a bad one is named and not used', async () => {
  worker.server.signal('SIGHUP');
  await worker.server.output(/the certificate was reloaded/);

  const { cert, key } = await generateCertificate(['second.example']);
  writeFileSync(files.cert, cert);
  await worker.server.output(/the certificate in use is kept, because \S+tls\.crt and \S+tls\.key must be/);
  expect(await namesInCertificate()).toContain('first.example');
  writeFileSync(files.key, key);
  await expect.poll(namesInCertificate).toContain('second.example');
});

test("Cloudflare's KV budget does not apply, but one that is chosen does", async () => {
  const budget = async () =>
    /^kubedoh_kv_writes_budget (\d+)$/m.exec(await (await worker.request('/metrics')).text())[1];
  expect(await budget()).toBe('10000000');
  await worker.configure({ kvWritesPerDay: 5000 });
  await expect.poll(budget).toBe('5000');
});

test('a workerd that crashes is restarted, and that is logged', async () => {
  process.kill(await childOf(await childOf(worker.server.pid)), 'SIGKILL');
  await worker.server.output(/workerd was killed by SIGKILL, and is being restarted.*workerd is running again/s);
  await expect.poll(async () => (await worker.ask(NAME)).text).toBe('NOERROR A 10.96.0.7');
});

test.each([
  ['the front', () => worker],
  ['workerd’s own port', () => startServe()],
])('on SIGTERM a request that is under way at %s is answered', async (_, serverOf) => {
  const { url, server } = await serverOf();
  const { hostname, port } = new URL(url);
  const body = queryBytes(NAME);
  const headers = {
    authorization: `Bearer ${ADMIN}`,
    'content-type': 'application/dns-message',
    'content-length': body.length,
  };
  // The first request shows that the connection has been accepted.
  const socket = connectTcp(port, hostname).setEncoding('latin1');
  const head = Object.entries(headers)
    .map(([name, value]) => `${name}: ${value}\r\n`)
    .join('');
  let received = '';
  socket.on('data', (text) => {
    received += text;
  });
  socket.write(`GET /healthz HTTP/1.1\r\nhost: x\r\n\r\nPOST /dns-query HTTP/1.1\r\nhost: x\r\n${head}\r\n`);
  await expect.poll(() => received).toContain('200 OK');

  const stopped = server.stop();
  const isRefused = () =>
    fetch(`${url}/healthz`, { signal: AbortSignal.timeout(500) }).then(
      () => false,
      () => true,
    );
  await expect.poll(isRefused).toBe(true);
  socket.write(body);
  await expect.poll(() => received).toMatch(/200 OK.*200 OK.*application\/dns-message/s);
  expect(await stopped).toBe(0);
});
