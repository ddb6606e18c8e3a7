import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { exportJWK, generateKeyPair } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { publicKeysUrl } from '../../src/cli/public-keys-url.ts';
import { generateCertificate } from '../../src/node/certificate.ts';
import { startKubernetes, TOKENS } from '../support/kubernetes.ts';
import { startNetworkProxy } from '../support/network-proxy.ts';
import { service } from '../support/objects.ts';
import { cli, serveOnLoopback, startCli, tempFile } from '../support/processes.ts';
import { describeWith, KUBERNETES } from '../support/programs.ts';
import { startWorker } from '../support/worker.ts';

const ISSUER = 'https://oidc.test/id/east';
const portIn = (url) => Number(new URL(url).port);
const answerWith = (document) => (_, reply) => reply.end(JSON.stringify(document));

describeWith(KUBERNETES, 'a cluster with a public issuer, behind a proxy', () => {
  let cluster;
  let worker;
  let proxy;
  let env;
  const issuerRequests = [];
  const identity = (...args) => cli(['identity', '--cluster', 'east', ...args], { env });

  beforeAll(async () => {
    [cluster, worker] = await Promise.all([startKubernetes({ issuer: ISSUER }), startWorker()]);
    const certificate = await generateCertificate(['oidc.test']);
    const issuer = createTlsServer(certificate, answerWith({ issuer: ISSUER, jwks_uri: `${ISSUER}/keys` }));
    issuer.on('request', ({ url, headers }) => issuerRequests.push([url, headers.authorization]));
    proxy = await startNetworkProxy({
      'api.test:443': cluster.port,
      'oidc.test:443': portIn(await serveOnLoopback(issuer)),
      'worker.test': portIn(worker.url),
    });
    const server = { server: 'https://api.test', 'tls-server-name': 'kubernetes' };
    env = {
      HTTPS_PROXY: proxy.url,
      HTTP_PROXY: proxy.url,
      NODE_EXTRA_CA_CERTS: tempFile('issuer.crt', certificate.cert),
      KUBEDOH_URL: 'http://worker.test',
      KUBECONFIG: tempFile('kubeconfig', {
        'current-context': 'test',
        clusters: [{ name: 'test', cluster: { ...server, 'certificate-authority': cluster.caFile } }],
        users: [{ name: 'test', user: { token: TOKENS.admin } }],
        contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      }),
    };
  });

  test('identity prints the keys, and warns that they rotate', async () => {
    const { stdout, stderr } = await identity();
    const jwks = await cluster.request('GET', '/openid/v1/jwks');
    const subject = 'system:serviceaccount:kubedoh:kubedoh-exporter';
    expect(parse(stdout)).toEqual({ clusterIdentities: [{ cluster: 'east', issuer: ISSUER, subject, jwks }] });
    expect(stderr).toMatch(/warning: .*EKS rotates.*--jwks-uri/);
  });

  test("--jwks-uri asks the issuer, and sends it none of the cluster's credentials", async () => {
    issuerRequests.length = 0;
    const { stdout, stderr } = await identity('--jwks-uri', '-o', 'json');
    expect(JSON.parse(stdout)).toMatchObject({ issuer: ISSUER, jwksUri: `${ISSUER}/keys` });
    expect(JSON.parse(stdout)).not.toHaveProperty('jwks');
    expect(stderr).not.toMatch(/warning/);
    expect(issuerRequests).toEqual([['/id/east/.well-known/openid-configuration', undefined]]);
  });

  test('a push that is refused for its key says so, with the way out', async () => {
    await cluster.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'push', namespace: 'default' } });
    const KUBEDOH_TOKEN = await cluster.serviceAccountToken('default', 'push', ['kubedoh']);
    const entry = { cluster: 'east', issuer: ISSUER, subject: 'system:serviceaccount:default:push' };
    async function pushWith(keys) {
      await worker.configure({ clusterIdentities: [{ ...entry, ...keys }] });
      return cli(['export', '--cluster', 'east', '--domain', 'cluster.local'], { env: { ...env, KUBEDOH_TOKEN } });
    }
    const published = (jwks) => serveOnLoopback(createServer(answerWith(jwks)));
    const old = { keys: [{ ...(await exportJWK((await generateKeyPair('RS256')).publicKey)), kid: 'old' }] };

    expect((await pushWith({ jwks: old })).stderr).toMatch(/rotated its keys.*kubedoh identity --cluster east/);
    expect((await pushWith({ jwksUri: await published(old) })).stderr).toMatch(/keys at the cluster's jwksUri/);
    const current = await cluster.request('GET', '/openid/v1/jwks');
    expect(await pushWith({ jwksUri: await published(current) })).toMatchObject({ code: 0 });
  });

  test.for([
    ['domain', 'CONNECT api.test:443'],
    ['export --cluster east --dry-run', 'CONNECT api.test:443'],
    ['clusters list', 'GET worker.test'],
  ])('%s goes through the proxy', async ([command, request]) => {
    const before = proxy.seen.length;
    const { code, stderr } = await cli(command.split(' '), { env: { ...worker.env, ...env } });
    expect(code, stderr).toBe(0);
    expect(proxy.seen.slice(before)).toContain(request);
  });

  test('a watcher follows changes through the proxy', async () => {
    const args = ['export', '--cluster', 'watched', '--watch', '--domain', 'cluster.local'];
    const watcher = startCli(args, { env: { ...worker.env, ...env } });
    await watcher.output(/pushed revision/);
    await cluster.apply(service('default/late', { ips: ['10.96.0.77'] }));
    const answer = async () => (await worker.ask('late.default.svc.watched.fleet.internal')).text;
    await expect.poll(answer).toBe('NOERROR A 10.96.0.77');
    expect(proxy.seen).toEqual(expect.arrayContaining(['CONNECT api.test:443', 'POST worker.test']));
    await watcher.stop();
  });
});

describe("the public URL of a cluster's keys", () => {
  const OWN_ADDRESS = 'https://10.0.0.1:6443/openid/v1/jwks';
  const urlFor = (issuer, advertised = OWN_ADDRESS) =>
    publicKeysUrl({ issuer, jwks_uri: advertised }, 'https://api.test');

  test('is the one that the API server was told to advertise', async () => {
    expect(await urlFor('east', 'https://keys.test/east.json')).toBe('https://keys.test/east.json');
  });

  test.for([
    ['https://kubernetes.default.svc', /only from inside the cluster/],
    ['https://kubernetes.default.svc.cluster.local', /only from inside the cluster/],
    ['kubernetes/serviceaccount', /not an https URL/],
  ])('does not exist for the issuer %s', async ([issuer, cause]) => {
    await expect(urlFor(issuer)).rejects.toThrow(cause);
  });

  test.for([
    [401, {}, /answered HTTP 401. Leave out --jwks-uri/],
    [200, {}, /is not the OpenID configuration/],
    [200, { issuer: 'https://other.test', jwks_uri: 'https://other.test/keys' }, /is not the OpenID configuration/],
    [200, { jwks_uri: OWN_ADDRESS }, /API server's own address/],
    [200, { jwks_uri: 'https://api.test/openid/v1/jwks' }, /API server's own address/],
  ])('does not exist if the issuer answers %i %j', async ([status, document, cause]) => {
    const issuer = await serveOnLoopback(
      createServer((_, reply) => reply.writeHead(status).end(JSON.stringify({ issuer, ...document }))),
    );
    await expect(urlFor(issuer)).rejects.toThrow(cause);
  });
});
