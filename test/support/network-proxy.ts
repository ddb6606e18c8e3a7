import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect, createServer as createTcpServer } from 'node:net';
import { pipeline } from 'node:stream';
import { later, serveOnLoopback } from './processes.ts';

function splice(client, port) {
  const server = connect(port, '127.0.0.1');
  later(() => client.destroy());
  pipeline(client, server, client, () => {});
}

/**
 * An HTTP proxy that knows only the made-up `host:port` names in `routes`, each of which leads to a port on loopback.
 * It notes every request in `seen`.
 */
export async function startNetworkProxy(routes, { credentials, certificate } = {}) {
  const seen = [];
  function statusFor({ method, headers }, target) {
    seen.push(`${method} ${target}`);
    if (credentials && headers['proxy-authorization'] !== `Basic ${btoa(credentials)}`) return 407;
    return routes[target] ? 200 : 403;
  }

  const server = certificate ? createTlsServer(certificate) : createServer();
  server.on('connect', (incoming, client) => {
    const status = statusFor(incoming, incoming.url);
    client.on('error', () => {}).write(`HTTP/1.1 ${status} Status\r\n\r\n`);
    if (status === 200) splice(client, routes[incoming.url]);
    else client.end();
  });
  server.on('request', (incoming, reply) => {
    const { host, pathname, search } = new URL(incoming.url);
    const status = statusFor(incoming, host);
    if (status !== 200) return reply.writeHead(status).end();
    const { method, headers } = incoming;
    const onward = request({ host: '127.0.0.1', port: routes[host], path: pathname + search, method, headers });
    onward.on('response', (response) => response.pipe(reply.writeHead(response.statusCode, response.headers)));
    onward.on('error', () => reply.writeHead(502).end());
    incoming.pipe(onward);
  });
  const url = await serveOnLoopback(server);
  return { url: certificate ? url.replace('http:', 'https:') : url, seen };
}

/** As much of SOCKS5 (RFC 1928) as it takes to reach the names in `routes`. Gives its URL. */
export async function startSocksProxy(routes) {
  const server = createTcpServer(async (client) => {
    await once(client, 'data');
    client.write(Uint8Array.of(5, 0));
    const [asked] = await once(client, 'data');
    const target = `${asked.subarray(5, -2)}:${asked.readUInt16BE(asked.length - 2)}`;
    client.write(Uint8Array.of(5, routes[target] ? 0 : 2, 0, 1, 0, 0, 0, 0, 0, 0));
    if (routes[target]) splice(client, routes[target]);
    else client.end();
  });
  return (await serveOnLoopback(server)).replace('http:', 'socks5:');
}
