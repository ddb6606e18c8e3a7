// The `kubedoh` binary. It is built for old versions of Node too, so that it can tell them what is wrong.
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
const main = new URL('./cli.js', import.meta.url);
/** Where a checkout's set-up puts a newer Node. */
const ownNode = fileURLToPath(new URL('../.tools/node/bin/node', import.meta.url));

if (major > 22 || (major === 22 && minor >= 19)) {
  void import(main.href);
} else if (existsSync(ownNode)) {
  // The channel lets the child notice if this process is killed outright.
  const child = spawn(ownNode, [fileURLToPath(main), ...process.argv.slice(2)], { stdio: [0, 1, 2, 'ipc'] });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => child.kill(signal));
  child.on('exit', (code) => process.exit(code ?? 1));
} else {
  console.error(`kubedoh needs Node 22.19 or later, and this is ${process.versions.node}: install a newer Node.`);
  process.exitCode = 1;
}
