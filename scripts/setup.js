// Makes a fresh clone runnable: a recent Node, then the dependencies. This file itself must run on Node 20.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { installFromCondaForge, root } from './conda.js';

// The installed package has this file so that its npm scripts, which all need the source, can say so.
if (!existsSync(join(root, 'src'))) {
  console.error('npm scripts need a checkout of kubedoh. Here, run kubedoh deploy, kubedoh serve or kubedoh --help.');
  process.exit(1);
}

const [major, minor] = process.versions.node.split('.').map(Number);
const ownNode = join(root, '.tools', 'node', 'bin', 'node');
const needsOwnNode = major < 22 || (major === 22 && minor < 19) || process.execPath === ownNode;

const bin = needsOwnNode ? installFromCondaForge('node', ['nodejs=24']) : undefined;
if (needsOwnNode && !bin) {
  console.error(`kubedoh needs Node 22.19 or later, not ${process.versions.node}: install that, or micromamba.`);
  process.exit(1);
}

const stamp = join(root, 'node_modules', '.lockfile-sha256');
const wanted = createHash('sha256')
  .update(readFileSync(join(root, 'package-lock.json')))
  .digest('hex');
if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== wanted) {
  const { status } = spawnSync(
    'npm',
    ['ci', '--global=false', '--ignore-scripts', '--include=dev', '--loglevel=error'],
    {
      cwd: root,
      env: bin ? { ...process.env, PATH: bin + delimiter + process.env.PATH } : process.env,
      stdio: ['ignore', 2, 2],
      shell: process.platform === 'win32',
    },
  );
  if (status !== 0) process.exit(1);
  writeFileSync(stamp, wanted);
}

// npm scripts look in node_modules/.bin first, so this link moves all of them to the newer Node.
if (bin && process.execPath !== ownNode) {
  const link = join(root, 'node_modules', '.bin', 'node');
  rmSync(link, { force: true });
  symlinkSync(join('..', '..', '.tools', 'node', 'bin', 'node'), link);
}
