import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import { pipeline } from 'node:stream';
import { TOKENS } from './kubernetes.js';
import { serveOnLoopback } from './processes.js';

/**
 * Stands in front of a real API server, to cause what it will not do on demand.
 * `proxy.fault(url, response)` returns true if it has dealt with a request; `proxy.freeze()` silences open ones.
 */
export async function startFaultyProxy(cluster) {
  const cert = readFileSync(cluster.caFile);
  const key = readFileSync(cluster.caFile.replace(/crt$/, 'key'));
  const open = new Set();
  const proxy = { fault: () => false, requests: [] };
  proxy.freeze = () => {
    for (const upstream of open) upstream.unpipe();
  };
  const server = createServer({ cert, key }, (incoming, response) => {
    const url = new URL(cluster.url + incoming.url);
    proxy.requests.push({ url, at: Date.now() });
    if (proxy.fault(url, response)) return;
    const forwarded = request(url, { method: incoming.method, headers: incoming.headers, ca: cert }, (upstream) => {
      open.add(upstream);
      response.on('close', () => open.delete(upstream) && upstream.destroy());
      response.writeHead(upstream.statusCode, upstream.headers).flushHeaders();
      upstream.on('error', () => response.destroy()).pipe(response);
    });
    pipeline(incoming, forwarded, (error) => error && response.destroy());
  });
  proxy.kubeconfig = cluster.kubeconfigFor(TOKENS.admin, (await serveOnLoopback(server)).replace('http:', 'https:'));
  return proxy;
}
