import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import { pipeline } from 'node:stream';
import { TOKENS } from './kubernetes.ts';
import { serveOnLoopback } from './processes.ts';

/**
 * Stands in front of a real API server, to cause what it will not do on demand.
 * `proxy.fault(url, response)` returns true if it has dealt with a request; `proxy.freeze()` silences open ones.
 * `proxy.switchTo(other)` puts another API server behind it, and `proxy.cut()` breaks the open requests.
 */
export async function startFaultyProxy(cluster) {
  const cert = readFileSync(cluster.caFile);
  const key = readFileSync(cluster.caFile.replace(/crt$/, 'key'));
  const open = new Set();
  const proxy = { fault: () => false, requests: [] };
  proxy.freeze = () => {
    for (const upstream of open) upstream.unpipe();
  };
  let behind = cluster;
  proxy.switchTo = (other) => {
    behind = other;
  };
  proxy.cut = () => {
    for (const upstream of open) upstream.destroy(new Error('cut'));
  };
  /** Counts the listings of a resource whose first page was let through. */
  proxy.listings = (plural) =>
    proxy.requests.filter(({ url, isFaulted }) => {
      const { pathname, searchParams } = url;
      const isFirstPage = Number(searchParams.get('limit')) > 1 && !searchParams.has('continue');
      return pathname.endsWith(`/${plural}`) && isFirstPage && !isFaulted;
    }).length;
  const server = createServer({ cert, key }, (incoming, response) => {
    const url = new URL(behind.url + incoming.url);
    const record = { url, at: Date.now() };
    proxy.requests.push(record);
    record.isFaulted = proxy.fault(url, response);
    if (record.isFaulted) return;
    const ca = readFileSync(behind.caFile);
    const forwarded = request(url, { method: incoming.method, headers: incoming.headers, ca }, (upstream) => {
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
