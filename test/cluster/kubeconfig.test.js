import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { UnsecuredJWT } from 'jose';
import { beforeAll, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { KubeClient } from '../../src/kube/client.ts';
import { findConnection } from '../../src/kube/connection.ts';
import { startKubernetes, TOKENS } from '../support/kubernetes.ts';
import { startNetworkProxy } from '../support/network-proxy.ts';
import { cli, mustRun, run, serveOnLoopback, start, startCli, tempDir, until } from '../support/processes.ts';
import { describeWith, KUBERNETES } from '../support/programs.ts';

const V1 = 'client.authentication.k8s.io/v1';
const WHO_AM_I = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
const REVIEW = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
const base64 = (value) => Buffer.from(value).toString('base64');
const jwt = (expiry) => new UnsecuredJWT({}).setExpirationTime(expiry).encode();

describeWith([...KUBERNETES, 'kubectl', 'openssl'], 'kubeconfigs', () => {
  const certificates = {};
  const renewedJwt = jwt('2h');
  let api;
  let ca;
  let front;
  let kubectlProxy;
  let networkProxy;

  /** Serves the API under /prefix. It also stands in for an OIDC issuer, and for logins that the API server lacks. */
  async function startFront() {
    const logins = [`Basic ${base64('ann:pass:word')}`, `Bearer ${renewedJwt}`];
    const key = readFileSync(api.caFile.replace(/crt$/, 'key'));
    const server = createServer({ cert: ca, key }, async (incoming, response) => {
      const { url, method, headers } = incoming;
      const reply = (status, body) =>
        response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
      if (url === '/.well-known/openid-configuration') return reply(200, { token_endpoint: `${front}/token` });
      if (url === '/token') {
        const form = new URLSearchParams(await text(incoming));
        const isKnown =
          form.get('refresh_token') === 'first' && headers.authorization === `Basic ${base64('id:secret')}`;
        if (!isKnown) return reply(400, { error: 'invalid_grant' });
        return reply(200, { access_token: 'unused', id_token: renewedJwt, refresh_token: 'second' });
      }
      if (!url.startsWith('/prefix/')) return reply(404, {});
      if (logins.includes(headers.authorization)) headers.authorization = `Bearer ${TOKENS.admin}`;
      const forwarded = request(api.url + url.slice('/prefix'.length), { method, headers, ca }, (upstream) =>
        upstream.pipe(response.writeHead(upstream.statusCode, upstream.headers)),
      );
      incoming.pipe(forwarded.on('error', () => response.destroy()));
    });
    return (await serveOnLoopback(server)).replace('http:', 'https:');
  }

  beforeAll(async () => {
    const dir = tempDir();
    for (const name of ['ann', 'bob']) {
      const [cert, key] = [join(dir, `${name}.crt`), join(dir, `${name}.key`)];
      const args = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'.split(' ');
      await mustRun('openssl', [...args, '-subj', `/CN=${name}`, '-out', cert, '-keyout', key]);
      certificates[name] = { cert: readFileSync(cert, 'utf8'), key: readFileSync(key, 'utf8') };
    }
    writeFileSync(join(dir, 'clients.crt'), certificates.ann.cert + certificates.bob.cert);
    api = await startKubernetes({ flags: [`--client-ca-file=${dir}/clients.crt`] });
    ca = readFileSync(api.caFile, 'utf8');
    front = await startFront();
    networkProxy = await startNetworkProxy({ 'api.test:443': api.port });
    const proxy = start('kubectl', ['proxy', '--port=0', '--kubeconfig', api.kubeconfig], { env: { HOME: dir } });
    [kubectlProxy] = await proxy.output(/127\.0\.0\.1:\d+/);
  }, 180_000);

  function config({ name = 'east', cluster, user = { token: TOKENS.admin }, userName = name, ...rest } = {}) {
    return {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': name,
      clusters: [{ name, cluster: { server: api.url, 'certificate-authority': api.caFile, ...cluster } }],
      contexts: [{ name, context: { cluster: name, user: userName } }],
      users: [{ name: userName, user }],
      ...rest,
    };
  }

  /** Writes files into a new folder. Those whose names end in `config` make up KUBECONFIG, in order. */
  function layOut(files) {
    const dir = tempDir();
    for (const [name, content] of Object.entries(files)) {
      if (content === null) continue;
      mkdirSync(dirname(join(dir, name)), { recursive: true });
      writeFileSync(join(dir, name), typeof content === 'string' ? content : stringify(content));
      chmodSync(join(dir, name), 0o700);
    }
    const paths = Object.keys(files)
      .filter((name) => name.endsWith('config'))
      .map((name) => join(dir, name));
    return { dir, path: paths[0], env: { KUBECONFIG: paths.join(':'), HOME: dir } };
  }

  const nobody = { token: TOKENS.nobody };
  const asUser = (user, files) => ({ config: config({ user }), ...files });
  const atCluster = (cluster, files) => ({ config: config({ cluster }), ...files });
  const prints = (status, apiVersion = V1) =>
    `printf '%s' '${JSON.stringify({ apiVersion, kind: 'ExecCredential', status })}'`;
  const printsAdmin = prints({ token: TOKENS.admin });
  const printsCertificate = (name, more) =>
    prints({ clientCertificateData: certificates[name].cert, clientKeyData: certificates[name].key, ...more });
  const withPlugin = (script, exec, user) =>
    asUser(
      { exec: { apiVersion: V1, command: './bin/plugin', interactiveMode: 'Never', ...exec }, ...user },
      { 'bin/plugin': `#!/bin/sh\ncd "$(dirname "$0")"\necho >> runs\n${script}\n` },
    );
  const runsIn = (dir) => readFileSync(join(dir, 'bin/runs'), 'utf8').length;
  const behindFront = (user) => ({ config: config({ cluster: { server: `${front}/prefix` }, user }) });
  const withOidc = (settings) => {
    const issuer = {
      'idp-issuer-url': front,
      'idp-certificate-authority': api.caFile,
      'client-id': 'id',
      'client-secret': 'secret',
    };
    return behindFront({ 'auth-provider': { name: 'oidc', config: { ...issuer, ...settings } } });
  };
  const noAuthority = { 'certificate-authority': undefined };

  async function clientFor({ env }, context) {
    const before = process.env.KUBECONFIG;
    process.env.KUBECONFIG = env.KUBECONFIG;
    try {
      return new KubeClient(await findConnection({ context }, { info() {}, warn() {} }));
    } finally {
      if (before === undefined) delete process.env.KUBECONFIG;
      else process.env.KUBECONFIG = before;
    }
  }
  const userOf = async (client) => (await client.json(WHO_AM_I, REVIEW)).status.userInfo;
  const nameOf = async (client) => (await userOf(client)).username;

  // Each row ends with the user that the API server must see, or with kubedoh's reason where both must refuse.
  test.each([
    [
      'two current contexts',
      () => ({ aconfig: config(), bconfig: config({ name: 'staging', user: nobody }) }),
      'admin',
    ],
    [
      '--context',
      () => ({ aconfig: config(), bconfig: config({ name: 'staging', user: nobody }) }),
      'nobody',
      'staging',
    ],
    [
      'a current context in the second file only',
      () => ({ aconfig: config({ 'current-context': '' }), bconfig: config({ name: 'west', user: nobody }) }),
      'nobody',
    ],
    [
      'one user in two files',
      () => ({
        aconfig: config({ userName: 'u' }),
        bconfig: config({ name: 'west', userName: 'u', user: { ...nobody, as: 'x' } }),
      }),
      'admin',
      'west',
    ],
    [
      'missing and empty files',
      () => ({ aconfig: null, bconfig: '', cconfig: '# Nothing.\n', dconfig: config() }),
      'admin',
    ],
    ['null lists', () => ({ aconfig: { clusters: null, users: null, contexts: null }, bconfig: config() }), 'admin'],
    [
      'two files joined by cat',
      () => ({ config: stringify(config()) + stringify(config({ user: nobody })) }),
      'nobody',
    ],
    [
      'a path relative to the second file',
      () => ({
        aconfig: config({ users: [] }),
        'b/config': config({ user: { tokenFile: 'token' } }),
        'b/token': `${TOKENS.admin}\n`,
      }),
      'admin',
    ],
    ['a relative authority', () => atCluster({ 'certificate-authority': 'ca.crt' }, { 'ca.crt': ca }), 'admin'],
    ['an inline authority', () => atCluster({ ...noAuthority, 'certificate-authority-data': base64(ca) }), 'admin'],
    ['a token and a tokenFile', () => asUser({ ...nobody, tokenFile: 'token' }, { token: TOKENS.admin }), 'admin'],
    ['a token and a missing tokenFile', () => asUser({ ...nobody, tokenFile: 'token' }), 'nobody'],
    ['certificate files', () => asUser({ 'client-certificate': 'cert', 'client-key': 'key' }, certificates.ann), 'ann'],
    [
      'an inline certificate',
      () =>
        asUser({
          'client-certificate-data': base64(certificates.bob.cert),
          'client-key-data': base64(certificates.bob.key),
        }),
      'bob',
    ],
    ['a password, and a server with a path', () => behindFront({ username: 'ann', password: 'pass:word' }), 'admin'],
    [
      'impersonation',
      () =>
        asUser({
          token: TOKENS.admin,
          as: 'zoë',
          'as-uid': '7',
          'as-groups': ['a', 'b'],
          'as-user-extra': { 'example.com/team': ['red', 'blue'] },
        }),
      'zoë',
    ],
    [
      'kubectl proxy',
      () => ({
        config: config({ cluster: { server: `http://${kubectlProxy}`, ...noAuthority }, userName: '', users: [] }),
      }),
      'admin',
    ],
    [
      'no scheme, so no token',
      () => ({ config: config({ cluster: { server: kubectlProxy }, user: nobody }) }),
      'admin',
    ],
    [
      'plain HTTP that is marked insecure, so no token',
      () => {
        const cluster = { server: `http://${kubectlProxy}`, ...noAuthority, 'insecure-skip-tls-verify': true };
        return { config: config({ cluster, user: nobody }) };
      },
      'admin',
    ],
    ['a trailing slash', () => atCluster({ server: `${api.url}/` }), 'admin'],
    ['tls-server-name', () => atCluster({ 'tls-server-name': 'kubernetes.default' }), 'admin'],
    ['an address as tls-server-name', () => atCluster({ 'tls-server-name': '127.0.0.1' }), 'admin'],
    [
      'a server that only its proxy-url can reach',
      () => atCluster({ server: 'https://api.test', 'tls-server-name': 'kubernetes', 'proxy-url': networkProxy.url }),
      'admin',
    ],
    ['insecure-skip-tls-verify', () => atCluster({ ...noAuthority, 'insecure-skip-tls-verify': true }), 'admin'],
    ['a plugin at a relative path', () => withPlugin(printsAdmin), 'admin'],
    [
      'a v1beta1 plugin',
      () => withPlugin(prints(nobody, `${V1}beta1`), { apiVersion: `${V1}beta1`, interactiveMode: undefined }),
      'nobody',
    ],
    [
      'a plugin with args and env',
      () =>
        withPlugin(`[ "$1/$TEAM" = "a b/c" ] && ${printsAdmin}`, {
          args: ['a b'],
          env: [{ name: 'TEAM', value: 'c' }],
        }),
      'admin',
    ],
    ['a plugin that gives a certificate', () => withPlugin(printsCertificate('ann')), 'ann'],
    ['a token beside a plugin', () => withPlugin('exit 1', {}, nobody), 'nobody'],
    ['a live OIDC token', () => withOidc({ 'id-token': renewedJwt }), 'admin'],
    ['an expired OIDC token', () => withOidc({ 'id-token': jwt(1), 'refresh-token': 'first' }), 'admin'],

    [
      'a spent refresh token',
      () => withOidc({ 'id-token': jwt(1), 'refresh-token': 'spent' }),
      /HTTP 400.*log in again/,
    ],
    ['a removed auth-provider', () => asUser({ 'auth-provider': { name: 'gcp' } }), /use an exec plugin/],
    ['an unknown context', () => asUser(), /no usable context west.*it has east/, 'west'],
    ['a missing user', () => ({ config: config({ users: [] }) }), /user east, which is missing/],
    [
      'one name twice in a file',
      () => ({ config: config({ users: [...config().users, ...config().users] }) }),
      /two of its users/,
    ],
    [
      'a broken second file',
      () => ({ aconfig: config(), bconfig: 'users: [' }),
      /bconfig.*not valid JSON or YAML at line 1$/,
    ],
    [
      'an authority given twice',
      () => atCluster({ 'certificate-authority-data': base64(ca) }),
      /has both certificate-authority and/,
    ],
    [
      'an authority that is not to be checked',
      () => atCluster({ 'insecure-skip-tls-verify': true }),
      /has both insecure/,
    ],
    ['a proxy-url that refuses', () => atCluster({ 'proxy-url': networkProxy.url }), /proxy-url.*HTTP 403/],
    ['a bare y, which is a boolean', () => asUser({ token: TOKENS.admin, as: 'y' }), /expected string/],
    ['no authority', () => atCluster(noAuthority), /Give the certificate that signed it/],
    ['a wrong tls-server-name', () => atCluster({ 'tls-server-name': 'other.example' }), /does not match/],
    ['a wrong address as tls-server-name', () => atCluster({ 'tls-server-name': '192.0.2.1' }), /does not match/],
    ['no scheme for a TLS port', () => atCluster({ server: new URL(api.url).host }), /HTTP 400|use https/],
    ['a missing tokenFile', () => asUser({ tokenFile: 'token' }), /token: there is no such file/],
    ['a token of two lines', () => asUser({ token: 'one\ntwo' }), /line break/],
    [
      'a token and a password',
      () => asUser({ ...nobody, username: 'ann', password: 'x' }),
      /has both token and username/,
    ],
    [
      'the wrong key',
      () =>
        asUser(
          { 'client-certificate': 'cert', 'client-key': 'key' },
          { ...certificates.ann, key: certificates.bob.key },
        ),
      /the key that goes with it/,
    ],
    ['groups of no user', () => asUser({ token: TOKENS.admin, 'as-groups': ['a'] }), /impersonates nobody/],
    ['a failing plugin', () => withPlugin('echo >&2; echo session expired >&2; exit 3'), /status 3: session expired/],
    [
      'a missing plugin',
      () => withPlugin('', { command: 'no-such-plugin', installHint: 'Ask for it' }),
      /not found. Ask for it/,
    ],
    [
      'a plugin that prints a bare token',
      () => withPlugin('echo hush'),
      /something other than an ExecCredential: run it by hand to see what$/,
    ],
    ['a plugin of another version', () => withPlugin(prints(nobody, `${V1}beta1`)), /correct its apiVersion/],
    [
      'a plugin that needs a terminal',
      () => withPlugin(printsAdmin, { interactiveMode: 'Always' }),
      /needs a terminal/,
    ],
  ])('agrees with kubectl on %s', async (_, files, expected, context = '') => {
    const args = ['auth', 'whoami', '-o', 'json', `--context=${context}`];
    const kubectl = await run('kubectl', args, { env: layOut(files()).env });
    const ours = clientFor(layOut(files()), context).then(userOf);
    if (expected instanceof RegExp) {
      await expect(ours).rejects.toThrow(expected);
      expect(kubectl.code).toBe(1);
      return;
    }
    expect((await ours).username).toBe(expected);
    expect(kubectl.code, kubectl.stderr).toBe(0);
    expect(await ours).toEqual(JSON.parse(kubectl.stdout).status.userInfo);
  });

  test.each([true, false])(
    'tells a plugin what kubectl does, with provideClusterInfo %s',
    async (provideClusterInfo) => {
      const files = withPlugin(`printf '%s' "$KUBERNETES_EXEC_INFO" > info; ${printsAdmin}`, { provideClusterInfo });
      files.config.clusters[0].cluster.extensions = [
        { name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } },
      ];
      const [theirs, ours] = [layOut(files), layOut(files)];
      await mustRun('kubectl', ['get', '--raw', '/version'], { env: theirs.env });
      await userOf(await clientFor(ours));
      const infoIn = ({ dir }) => JSON.parse(readFileSync(join(dir, 'bin/info'), 'utf8'));
      expect(infoIn(ours)).toEqual(infoIn(theirs));
      expect(infoIn(ours).spec.cluster?.server).toBe(provideClusterInfo ? api.url : undefined);
    },
  );

  test('requests share one run of a plugin, and one more after a 401', async () => {
    const files = layOut(
      withPlugin(`[ -e renewed ] && ${printsAdmin} || ${prints({ token: 'lapsed' })}; touch renewed`),
    );
    const client = await clientFor(files);
    expect(await Promise.all(Array.from({ length: 7 }, () => nameOf(client)))).toEqual(Array(7).fill('admin'));
    await nameOf(client);
    expect(runsIn(files.dir)).toBe(2);
  });

  test('a plugin whose tokens are refused is tried again by each request, until it gives a good one', async () => {
    const files = layOut(withPlugin(`[ -e renewed ] && ${printsAdmin} || ${prints({ token: 'lapsed' })}`));
    const client = await clientFor(files);
    await expect(nameOf(client)).rejects.toThrow(/HTTP 401/);
    writeFileSync(join(files.dir, 'bin/renewed'), '');
    expect(await nameOf(client)).toBe('admin');
  });

  test("a plugin's expired certificate is replaced, though its connection is still open", async () => {
    const expired = printsCertificate('ann', { expirationTimestamp: '2001-01-01T00:00:00Z' });
    const lasting = printsCertificate('bob', { expirationTimestamp: '2999-01-01T00:00:00+01:00' });
    const files = layOut(withPlugin(`[ -e renewed ] && ${lasting} || ${expired}; touch renewed`));
    const client = await clientFor(files);
    expect([await nameOf(client), await nameOf(client), await nameOf(client)]).toEqual(['ann', 'bob', 'bob']);
    expect(runsIn(files.dir)).toBe(2);
  });

  test('takes up a rotated tokenFile and a rewritten kubeconfig, but keeps its context', async () => {
    const files = layOut(asUser({ tokenFile: 'token' }, { token: TOKENS.admin }));
    const client = await clientFor(files);
    expect(await nameOf(client)).toBe('admin');
    writeFileSync(join(files.dir, 'token'), TOKENS.nobody);
    expect(await nameOf(client)).toBe('nobody');
    writeFileSync(
      files.path,
      stringify(config({ user: { token: TOKENS.admin, as: 'ann' }, 'current-context': 'west' })),
    );
    await until(async () => (await nameOf(client)) === 'ann', 'the rewritten user');
  });

  test('saves renewed OIDC tokens where kubectl finds them', async () => {
    const files = layOut(withOidc({ 'id-token': jwt(1), 'refresh-token': 'first' }));
    await userOf(await clientFor(files));
    const saved = parse(readFileSync(files.path, 'utf8')).users[0].user['auth-provider'].config;
    expect(saved).toMatchObject({ 'id-token': renewedJwt, 'refresh-token': 'second', 'client-id': 'id' });
    expect(await mustRun('kubectl', ['auth', 'whoami'], { env: files.env })).toMatch(/admin/);
  });

  test.each(['export --cluster east --dry-run', 'identity --cluster east', 'domain'])(
    '%s names its context and server once, and prefers a kubeconfig to the pod that it runs in',
    async (command) => {
      const server = api.url.replace('//', '//ann:hush@');
      const { dir, env } = layOut({
        aconfig: config({ cluster: { server } }),
        bconfig: config({ name: 'staging' }),
        token: 'x',
      });
      const pod = {
        KUBERNETES_SERVICE_HOST: '127.0.0.1',
        KUBERNETES_SERVICE_PORT: api.port,
        KUBEDOH_SERVICE_ACCOUNT_DIR: dir,
      };
      const { code, stderr } = await cli(command.split(' '), { env: { ...env, ...pod } });
      expect(code, stderr).toBe(0);
      expect(stderr.match(/using context .*/g)).toEqual([`using context east, at ${api.url}`]);
      expect(stderr).not.toMatch(/hush|admin-token/);
    },
  );

  test("shows a plugin's prompt while it waits, and a signal still ends the export", async () => {
    const { env } = layOut(withPlugin('echo open the link >&2; exec sleep 200'));
    const exporter = startCli(['export', '--cluster', 'east', '--dry-run'], { env });
    await exporter.output(/open the link/);
    expect(await exporter.stop()).toBe(1);
  });
});
