import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { createServer as createTcpServer } from 'node:net';
import { afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { generateCertificate } from '../../src/node/certificate.ts';
import { bodyOf, send, Transient } from '../../src/node/http.ts';
import { proxyFromEnvironment } from '../../src/node/network-proxy.ts';
import { startNetworkProxy, startSocksProxy } from '../support/network-proxy.ts';
import { freePort, serveOnLoopback, sleep, tempFile } from '../support/processes.ts';
import { startWorker } from '../support/worker.ts';

const portIn = (url) => Number(new URL(url).port);

describe('which proxy the environment asks for', () => {
  const chosen = (url, env) => proxyFromEnvironment(new URL(url), env)?.description;

  test.for([
    ['https://a.test', { HTTPS_PROXY: 'http://p:1', https_proxy: 'http://q:1' }, 'http://p:1 (HTTPS_PROXY)'],
    ['https://a.test', { HTTPS_PROXY: '', https_proxy: 'user:secret@q:1' }, 'http://q:1 (https_proxy)'],
    ['http://a.test', { HTTPS_PROXY: 'p', http_proxy: 'https://q' }, 'https://q (http_proxy)'],
    ['http://a.test', { HTTPS_PROXY: 'p' }],
    ['https://a.test', { HTTP_PROXY: 'p' }],
    ['https://a.test', { HTTPS_PROXY: 'p', no_proxy: 'a.test' }],
    ['https://localhost', { HTTPS_PROXY: 'p' }],
    ['https://127.8.0.1', { HTTPS_PROXY: 'p' }],
    ['https://[::1]', { HTTPS_PROXY: 'p' }],
  ])('%s with %j', ([url, env, expected]) => {
    expect(chosen(url, env)).toBe(expected && `the proxy ${expected}`);
  });

  test.for([
    ['*', ['a.test', '10.0.0.1'], []],
    ['a.test', ['a.test', 'x.a.test:6443'], ['xa.test', 'test']],
    ['.a.test', ['x.a.test'], ['a.test']],
    ['*.a.test', ['x.a.test'], ['a.test']],
    [' b.test , A.Test:443,,', ['a.test', 'b.test'], ['a.test:6443', 'c.test.']],
    ['10.96.0.0/12,fd00::/8', ['10.96.0.1', '[fd00::1]'], ['10.112.0.1', '[fe00::1]', 'a.test']],
    ['10.0.0.1:6443,0.2', ['10.0.0.1:6443'], ['10.0.0.1', '10.0.0.2']],
    ['fd00:0::1,[fd00::2]:6443', ['[fd00::1]', '[fd00::2]:6443'], ['[fd00::2]']],
    ['10.0.0.0/99,:443', [], ['10.0.0.1', 'a.test']],
  ])('NO_PROXY=%s', ([NO_PROXY, exempt, proxied]) => {
    const isExempt = (host) => !chosen(`https://${host}`, { HTTPS_PROXY: 'p', NO_PROXY });
    expect([...exempt, ...proxied].filter(isExempt)).toEqual(exempt);
  });

  test.for(['ftp://u:secret@p', 'http://u:secret%@p', 'http://u:secret@p:port', 'http://u:12/secret@p'])(
    '%s is refused without being repeated',
    (HTTPS_PROXY) => {
      expect(() => chosen('https://a.test', { HTTPS_PROXY })).toThrow(/^HTTPS_PROXY must be an http(?!.*secret)/);
    },
  );
});

describe('requests through a proxy', () => {
  let certificate;
  let routes;

  async function get(url, options) {
    const response = await send('the server', new URL(url), { ca: certificate.cert, timeout: 30_000, ...options });
    return String(await bodyOf('the server', response, 1000));
  }

  beforeAll(async () => {
    certificate = await generateCertificate(['api.test', '192.0.2.1', '2001:db8::1']);
    const echo = ({ headers, socket }, reply) =>
      reply.end(`${headers.host} ${socket.getPeerCertificate?.().subject?.CN ?? 'anonymous'}`);
    const tls = createTlsServer({ ...certificate, requestCert: true, rejectUnauthorized: false }, echo);
    const [tlsPort, plainPort] = [await serveOnLoopback(tls), await serveOnLoopback(createServer(echo))].map(portIn);
    routes = { 'plain.test': plainPort, 'plain.test:80': plainPort };
    for (const host of ['api.test', 'other.test', '192.0.2.1', '192.0.2.2']) routes[`${host}:443`] = tlsPort;
    routes['[2001:db8::1]:443'] = tlsPort;
  });
  afterEach(() => vi.unstubAllEnvs());

  test.for(['http', 'https'])('an %s proxy keeps a tunnel alive for each client certificate', async (scheme) => {
    const proxy = await startNetworkProxy(routes, {
      credentials: 'me:p@ss',
      certificate: scheme === 'https' && certificate,
    });
    const proxyUrl = proxy.url.replace('//', '//me:p%40ss@');
    for (let round = 0; round < 3; round++) {
      expect(await get('https://api.test', { proxyUrl })).toBe('api.test anonymous');
      expect(await get('https://api.test', { proxyUrl, ...certificate })).toBe('api.test kubedoh');
    }
    expect(await get('http://plain.test', { proxyUrl })).toBe('plain.test anonymous');
    expect(proxy.seen).toEqual(['CONNECT api.test:443', 'CONNECT api.test:443', 'GET plain.test']);
  });

  test('a SOCKS5 proxy resolves the name', async () => {
    const proxyUrl = await startSocksProxy(routes);
    expect(await get('https://api.test', { proxyUrl })).toBe('api.test anonymous');
    expect(await get('http://plain.test', { proxyUrl })).toBe('plain.test anonymous');
    await expect(get('https://unknown.test', { proxyUrl })).rejects.toThrow(/the proxy socks5:.*NotAllowed/);
  });

  test("the server's certificate is checked against the server's name or address, not the proxy's", async () => {
    const { url: proxyUrl, seen } = await startNetworkProxy(routes);
    expect(await get('https://192.0.2.1', { proxyUrl })).toBe('192.0.2.1 anonymous');
    expect(await get('https://[2001:db8::1]', { proxyUrl, servername: 'api.test' })).toBe('[2001:db8::1] anonymous');
    expect(seen).toEqual(['CONNECT 192.0.2.1:443', 'CONNECT [2001:db8::1]:443']);
    await expect(get('https://192.0.2.2', { proxyUrl })).rejects.toThrow(/does not match/);
    await expect(get('https://other.test', { proxyUrl })).rejects.toThrow(/does not match/);
    await expect(get('https://api.test', { proxyUrl, ca: undefined })).rejects.toThrow(/self.signed/);
  });

  test('proxy-url beats the environment, and a direct request ignores it', async () => {
    const [ofEnvironment, ofKubeconfig] = [await startNetworkProxy(routes), await startNetworkProxy(routes)];
    vi.stubEnv('HTTPS_PROXY', ofEnvironment.url);
    vi.stubEnv('NO_PROXY', 'other.test');
    const lookup = (_host, _options, found) => found(null, [{ address: '127.0.0.1', family: 4 }]);
    await get(`https://api.test:${routes['api.test:443']}`, { direct: true, lookup });
    await get('https://api.test', { proxyUrl: ofKubeconfig.url });
    expect([ofEnvironment.seen, ofKubeconfig.seen]).toEqual([[], ['CONNECT api.test:443']]);
  });

  test('a response may be quiet for longer than an idle tunnel is kept, as a watch is', async () => {
    const slow = createTlsServer(certificate, (_, reply) => {
      reply.flushHeaders();
      sleep(5500).then(() => reply.end('event'));
    });
    const proxy = await startNetworkProxy({ 'api.test:443': portIn(await serveOnLoopback(slow)) });
    expect(await get('https://api.test', { proxyUrl: proxy.url })).toBe('event');
  });

  test.for(['https://unknown.test', 'http://unknown.test'])('a failure to reach %s names the proxy', async (url) => {
    const failure = (proxyUrl, options) => get(url, { proxyUrl, ...options }).catch((error) => error);
    const proxy = await startNetworkProxy(routes, { credentials: 'me:secret' });
    const start = `cannot reach the server at ${url} through the proxy ${proxy.url} (the kubeconfig's proxy-url)`;

    const wrongPassword = await failure(proxy.url.replace('//', '//me:wrong@'));
    expect(wrongPassword.message).toBe(
      `${start}: the proxy answered HTTP 407. Give the right user and password in the proxy's URL`,
    );
    expect(wrongPassword).not.toBeInstanceOf(Transient);
    expect((await failure(proxy.url.replace('//', '//me:secret@'))).message).toBe(
      `${start}: the proxy answered HTTP 403. Have the proxy allow unknown.test, or reach that host without it`,
    );

    const down = await failure(`http://127.0.0.1:${await freePort()}`);
    expect(down).toBeInstanceOf(Transient);
    expect(down.message).toMatch(/through the proxy.*ECONNREFUSED/);

    const silent = await serveOnLoopback(createTcpServer((socket) => socket.resume()));
    expect((await failure(silent, { timeout: 100 })).message).toMatch(/through the proxy.*gone silent/);
    expect((await failure(silent, { signal: AbortSignal.timeout(100) })).message).toMatch(/aborted/);
  });

  test('commands reach the Worker through the proxy, trust its certificate, and leave loopback alone', async () => {
    const worker = await startWorker();
    const proxy = await startNetworkProxy({ 'worker.test': portIn(worker.url) }, { certificate });
    const env = { http_proxy: proxy.url, NO_PROXY: 'other.test' };
    const trust = ['--ca-file', tempFile('ca.crt', certificate.cert)];

    const local = await worker.cli(['tokens', 'list'], { env: { ...env, NODE_USE_ENV_PROXY: '1' } });
    expect([local.code, proxy.seen]).toEqual([0, []]);
    const untrusted = await worker.cli(['tokens', 'list', '--url', 'http://worker.test'], { env });
    expect(untrusted).toMatchObject({ code: 1, stderr: expect.stringMatching(/\(http_proxy\): self.signed/) });
    const proxied = await worker.cli(['tokens', 'list', '--url', 'http://worker.test', ...trust], { env });
    expect([proxied.code, proxy.seen]).toEqual([0, ['GET worker.test']]);
  });
});
