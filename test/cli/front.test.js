import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect as connectHttp2 } from 'node:http2';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { beforeAll, expect, test } from 'vitest';
import { generateCertificate } from '../../src/node/certificate.ts';
import { Front } from '../../src/server/front/front.ts';
import { queryBytes, readReply } from '../support/answers.ts';
import { service } from '../support/objects.ts';
import { later, serveOnLoopback, until } from '../support/processes.ts';
import { ADMIN, startServe } from '../support/worker.ts';

const DNS_POST = { ':method': 'POST', ':path': '/dns-query', 'content-type': 'application/dns-message' };
const ignore = () => {};

function sessionTo(url) {
  const session = connectHttp2(url, { rejectUnauthorized: false }).on('error', ignore);
  later(() => session.destroy());
  return session;
}

async function exchange(session, headers, body) {
  const stream = session.request(headers, { endStream: body === undefined });
  if (body !== undefined) stream.end(body);
  const [response] = await once(stream, 'response');
  return { status: response[':status'], body: Buffer.concat(await stream.toArray()) };
}

test('thousands of unfinished POSTs with no token leave serve answering', async () => {
  const serve = await startServe(['--tls-port', 0]);
  await serve.push('one', service('shop/web', { ips: ['10.96.0.1'] }));
  let cutOff = 0;
  for (const count of [1500, ...Array(20).fill(128)]) {
    const session = sessionTo(serve.tlsUrl);
    await once(session, 'remoteSettings');
    for (let at = 0; at < count; at++) {
      session
        .request(DNS_POST)
        .on('error', () => cutOff++)
        .write('x');
    }
  }
  await until(() => cutOff > 500, 'the oldest to be cut off');
  const headers = { ...DNS_POST, authorization: `Bearer ${ADMIN}` };
  const { body } = await exchange(sessionTo(serve.tlsUrl), headers, queryBytes('web.shop.svc.cluster.local'));
  expect(readReply(body).text).toBe('NOERROR A 10.96.0.1');
  expect(serve.server.stderr).toBe('');
});

let certificate;

beforeAll(async () => {
  certificate = await generateCertificate([]);
});

/** A front whose requests must be whole within half a second, before a server that notes what reaches it. */
async function startFront() {
  const reached = [];
  const held = [];
  const behind = createServer(async (request, response) => {
    reached.push(`${request.method} ${request.url} ${await text(request)}`);
    if (request.url === '/held') held.push(response);
    else response.writeHead(request.url === '/empty' ? 204 : 200).end('ok');
  });
  await serveOnLoopback(behind);
  const front = new Front(`http://127.0.0.1:${behind.address().port}`, 500);
  const servers = [front.tlsServer(certificate), front.plainServer()];
  await Promise.all(servers.map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
  later(() => front.drain());
  const [tlsPort, plainPort] = servers.map((server) => server.address().port);
  return { front, reached, held, plainPort, session: sessionTo(`https://127.0.0.1:${tlsPort}`) };
}

test('a slow or abandoned request is cut off, and never passed on', async () => {
  const { reached, plainPort, session } = await startFront();
  const slow = session.request(DNS_POST).on('error', ignore);
  const abandoned = session.request(DNS_POST).on('error', ignore);
  slow.write('x');
  abandoned.write('x', () => abandoned.destroy());
  const sockets = ['POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nx', 'GET / HTTP/1.1\r\nHo'].map((start) => {
    const socket = connect(plainPort, '127.0.0.1').on('error', ignore).resume();
    socket.write(start);
    return socket;
  });
  await until(() => [slow, ...sockets].every(({ destroyed }) => destroyed), 'all to be closed', 20_000);
  expect(reached).toEqual([]);
});

test('what cannot be passed on gets an error of its own, and the connection goes on', async () => {
  const { reached, session } = await startFront();
  expect((await exchange(session, DNS_POST, Buffer.alloc(1_100_000))).status).toBe(413);
  expect((await exchange(session, { ':method': 'OPTIONS', ':path': '*' })).status).toBe(400);
  expect((await exchange(session, { ':path': '/empty' })).status).toBe(204);
  expect((await exchange(session, { ':method': 'HEAD', ':path': '/' })).status).toBe(200);
  expect(reached).toEqual(['GET /empty ', 'HEAD / ']);
});

test('a drain answers the requests under way, and takes no new connection', async () => {
  const { front, held, plainPort, session } = await startFront();
  const url = `http://127.0.0.1:${plainPort}/held`;
  const replies = [
    exchange(session, { ':path': '/held' }).then(({ body }) => `${body}`),
    fetch(url).then((each) => each.text()),
  ];
  await until(() => held.length === 2, 'both requests');
  const drained = front.drain();
  await expect(fetch(url)).rejects.toThrow();
  for (const response of held) response.end('late');
  expect(await Promise.all(replies)).toEqual(['late', 'late']);
  await drained;
});
