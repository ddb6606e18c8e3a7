import { cpSync, existsSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { later, mustRun, root, run, start, tempDir } from '../support/processes.js';
import { ADMIN } from '../support/worker.js';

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

test.for([
  ['the tarball', tarball],
  ['a git URL', gitUrl],
])(
  'installed from %s in an empty folder, it serves, exports and resolves',
  { timeout: 600_000 },
  async ([, source]) => {
    const cwd = tempDir();
    writeFileSync(join(cwd, 'package.json'), '{}');
    await mustRun('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', await source()], { cwd, env });
    const bin = join(cwd, 'node_modules/.bin/kubedoh');

    const server = start(bin, ['serve', '--demo', '--port', 0], { cwd, env: { ...env, KUBEDOH_ADMIN_TOKEN: ADMIN } });
    later(() => server.stop());
    const [, url] = await server.output(/serving on (http:[^,]+)/);
    const kubedoh = (...args) => mustRun(bin, args, { cwd, env: { ...env, KUBEDOH_URL: url, KUBEDOH_TOKEN: ADMIN } });
    await kubedoh('export', '--cluster', 'mine', '--from-file', 'node_modules/kubedoh/examples/eu.yaml');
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
