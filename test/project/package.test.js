import { cpSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { startCloudflare } from '../support/cloudflare.ts';
import { service } from '../support/objects.ts';
import { later, mustRun, root, run, serveOnLoopback, start, tempDir } from '../support/processes.ts';
import { ADMIN, workerAt } from '../support/worker.ts';

const env = { PATH: `${dirname(process.execPath)}:${process.env.PATH}` };

async function tarball() {
  const dir = tempDir();
  const printed = await mustRun('npm', ['pack', '--silent', '--pack-destination', dir], { env });
  return join(dir, printed.trim().split('\n').at(-1));
}

/** A repository of the working tree as it stands, committed or not. */
async function gitUrl() {
  const cwd = tempDir();
  const files = await mustRun('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const file of files.split('\0')) {
    if (file && existsSync(join(root, file))) cpSync(join(root, file), join(cwd, file));
  }
  const git = (...args) =>
    mustRun(
      'git',
      ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false', ...args],
      { cwd },
    );
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'All']]) await git(...args);
  return `git+file://${cwd}`;
}

const installs = new Map();

/** Installs the package in an empty folder, once for each source. A git URL is installed as with --global. */
async function installed(source) {
  if (!installs.has(source)) {
    const cwd = tempDir();
    writeFileSync(join(cwd, 'package.json'), '{}');
    const isGlobal = source === gitUrl;
    const flags = ['--prefer-offline', '--no-audit', '--no-fund', ...(isGlobal ? ['--global', '--prefix', cwd] : [])];
    await mustRun('npm', ['install', ...flags, await source()], { cwd, env });
    const [bin, modules] = isGlobal ? ['bin', 'lib/node_modules'] : ['node_modules/.bin', 'node_modules'];
    installs.set(source, { cwd, bin: join(cwd, bin, 'kubedoh'), folder: join(cwd, modules, 'kubedoh') });
  }
  return installs.get(source);
}

test.for([
  ['the tarball', tarball],
  ['a git URL', gitUrl],
])(
  'installed from %s in an empty folder, it serves, exports and resolves',
  { timeout: 600_000 },
  async ([, source]) => {
    const { cwd, bin, folder } = await installed(source);
    const server = start(bin, ['serve', '--demo', '--port', 0], { cwd, env: { ...env, KUBEDOH_ADMIN_TOKEN: ADMIN } });
    later(() => server.stop());
    const [, url] = await server.output(/serving on (http:[^,]+)/);
    const kubedoh = (...args) => mustRun(bin, args, { cwd, env: { ...env, KUBEDOH_URL: url, KUBEDOH_TOKEN: ADMIN } });
    await kubedoh('export', '--cluster', 'mine', '--from-file', join(folder, 'examples/eu.yaml'));
    expect(await kubedoh('query', 'web.shop.svc.mine.fleet.internal')).toContain('10.103.0.20');
    expect(await kubedoh('query', 'web.shop.svc.west.fleet.internal')).toContain('10.102.0.20');
    expect(await (await fetch(`${url}/console/main.js`)).text()).toContain('Sign in');

    const oldNode = "data:text/javascript,Object.defineProperty(process.versions,'node',{value:'20.11.0'})";
    expect(await run(process.execPath, ['--import', oldNode, bin, 'serve'], { cwd })).toMatchObject({
      code: 1,
      stderr: 'kubedoh needs Node 22.19 or later, and this is 20.11.0: install a newer Node.\n',
    });
  },
);

describe('from the installed tarball', () => {
  let cwd;
  let bin;
  let cloud;
  beforeAll(async () => {
    ({ cwd, bin } = await installed(tarball));
    cloud = await startCloudflare([
      'dns.example.com',
      'kubedoh.example.workers.dev',
      'staging.example.workers.dev',
      'www.example.com',
    ]);
  }, 600_000);

  const deploy = (args, more) => run(bin, ['deploy', ...args], { cwd, env: { ...env, ...cloud.env, ...more } });
  const tokenFile = (name) => join(cloud.env.XDG_CONFIG_HOME, 'kubedoh', `${name}.admin-token`);
  const adminToken = (name) => cloud.binding(name, 'KUBEDOH_ADMIN_TOKEN').text;
  const succeeded = ({ code, stdout, stderr }) => expect(code, stdout + stderr).toBe(0);

  test('nothing is there that needs a checkout, and the npm scripts say what to run', async () => {
    const folder = join(cwd, 'node_modules/kubedoh');
    expect(readdirSync(join(folder, 'deploy')).filter((name) => /Dockerfile|\.test\./.test(name))).toEqual([]);
    expect(await run('npm', ['run', '-s', 'deploy'], { cwd: folder, env })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^npm scripts need a checkout.*kubedoh deploy.*\n$/),
    });
  });

  test('deploy --dry-run needs no login or network', async () => {
    const result = await deploy(['--dry-run', '--location', 'weur'], { CLOUDFLARE_API_TOKEN: undefined });
    succeeded(result);
    expect(result.stdout).toMatch(/REGISTRY.*SNAPSHOTS.*weur/s);
    expect([cloud.requests, cloud.refusedHosts, existsSync(tokenFile('kubedoh'))]).toEqual([[], [], false]);
  });

  test('a first deploy, then an upgrade that keeps the token, namespace, domain, location and names', async () => {
    const first = await deploy(['--domain', 'dns.example.com', '--location', 'weur']);
    succeeded(first);
    const script = cloud.scripts.get('kubedoh');
    const token = adminToken('kubedoh');
    const { bindings } = script;
    expect(first.stdout).toContain(token);
    expect(first.stdout).toMatch(/ok +DoH by POST.*KUBEDOH_URL=https:\/\/dns.example.com.*clusters join/s);
    expect(readFileSync(tokenFile('kubedoh'), 'utf8')).toBe(`${token}\n`);
    expect(statSync(tokenFile('kubedoh')).mode & 0o777).toBe(0o600);
    expect(script.bundle === readFileSync(join(root, 'dist/worker.js'), 'utf8')).toBe(true);
    expect(new Set(script.worker.logs)).toEqual(new Set(['hint weur']));
    await workerAt(script.worker.url, token).push('east', service('shop/web', { ips: ['10.96.0.1'] }));

    const upgrade = await deploy([], { KUBEDOH_ADMIN_TOKEN: 'another-token' });
    succeeded(upgrade);
    expect(upgrade.stdout).toMatch(/Upgraded kubedoh.*1 reporting.*KUBEDOH_URL=https:\/\/dns.example.com/s);
    expect(upgrade.stdout + upgrade.stderr).not.toContain(token);
    const lasting = (all) => new Set(all.filter(({ name }) => name !== 'KUBEDOH_PROOF_KEY'));
    expect(lasting(script.bindings)).toEqual(lasting(bindings));
    expect([script.domains, cloud.namespaces.length, cloud.refusedHosts]).toEqual([['dns.example.com'], 1, []]);
  });

  test('a DNS record is not taken over unasked, and what runs there gets no token', async () => {
    const authorizations = [];
    const stranger = createServer((request, response) => {
      authorizations.push(request.headers.authorization);
      response.setHeader('content-type', 'application/json').end('{"host":"www.example.com","proof":"0"}');
    });
    cloud.strangerUrl = await serveOnLoopback(stranger);
    cloud.dnsRecords.push('www.example.com');
    const script = cloud.scripts.get('kubedoh');
    expect(await deploy(['--domain', 'www.example.com'])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/www.example.com has a DNS record.*--yes/s),
    });
    expect(script.domains).toEqual(['dns.example.com']);

    const next = await deploy([]);
    succeeded(next);
    expect(next.stdout).toContain('KUBEDOH_URL=https://kubedoh.example.workers.dev');
    expect(new Set(authorizations)).toEqual(new Set([undefined]));

    script.hasWorkersDev = false;
    succeeded(await deploy(['--domain', 'www.example.com', '--yes']));
    expect([script.domains, script.hasWorkersDev]).toEqual([['www.example.com'], false]);
  });

  test("a Worker that is not kubedoh's is left alone", async () => {
    const website = { bindings: [], domains: [], bundle: 'a website' };
    cloud.scripts.set('website', { ...website });
    expect(await deploy(['--name', 'website'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("not kubedoh's"),
    });
    expect(cloud.scripts.get('website')).toEqual(website);
  });

  test('if the secrets cannot be listed, nothing is uploaded', async () => {
    cloud.requests.length = 0;
    cloud.fails = (route) => route.endsWith('/secrets');
    expect(await deploy([])).toMatchObject({ code: 1, stderr: expect.stringContaining('nothing was deployed') });
    expect(cloud.requests.filter((route) => !route.startsWith('GET'))).toEqual([]);
  });

  test('another name gets past a namespace that was left behind, and keeps its token through a failure', async () => {
    const id = 'b'.repeat(32);
    cloud.namespaces.push({ id, title: 'staging-snapshots' });
    cloud.fails = () => false;
    const refused = await deploy(['--name', 'staging']);
    expect([refused.code, refused.stderr]).toEqual([1, expect.stringMatching(`${id}[^]*add --kv-namespace`)]);

    cloud.fails = (route) => route === 'POST /workers/scripts/*/subdomain';
    const halfDone = await deploy(['--name', 'staging', '--kv-namespace', id]);
    expect([halfDone.code, halfDone.stderr]).toEqual([1, expect.stringContaining('The test refuses this.')]);
    expect(readFileSync(tokenFile('staging'), 'utf8')).toBe(`${adminToken('staging')}\n`);
    expect(cloud.binding('staging', 'SNAPSHOTS').namespace_id).toBe(id);
  });
});
