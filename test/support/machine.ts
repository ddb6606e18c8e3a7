import { spawnSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from 'vitest';
import { findProgram, mustRun, start, tempDir } from './processes.ts';
import { describeWith } from './programs.ts';

const UNSHARE = ['--map-root-user', '--net', '--mount'];

/** A suite that needs `startMachine`. It is skipped by name where the system allows no namespaces. */
export function describeOnMachine(programs, title, body) {
  const probe = spawnSync('unshare', [...UNSHARE, 'mount', '-t', 'tmpfs', 'none', '/etc']);
  if (probe.status === 0) return describeWith(['nsenter', 'ip', ...programs], title, body);
  console.warn(`Skipped, for want of namespaces: ${title}`);
  return describe.skip(`${title} (needs network and mount namespaces)`, body);
}

/** Makes a network with nothing but loopback, and a private copy of /etc, in which a test may change DNS settings. */
export async function startMachine() {
  const etc = join(tempDir(), 'etc');
  mkdirSync(etc);
  const prepare = `
    set -e
    "$2" link set lo up
    mount -t tmpfs -o mode=755 none "$1"
    # Some files are not the user's to read, and no test needs those.
    cp -RP /etc/. "$1" 2> /dev/null || true
    rm -rf "$1/resolv.conf" "$1/resolver" "$1/kubedoh"
    echo 'nameserver 127.0.0.1' > "$1/resolv.conf"
    echo 'hosts: files dns' > "$1/nsswitch.conf"
    mount --bind "$1" /etc
    mount -t tmpfs none /run
    echo ready
    exec sleep infinity`;
  const holder = start('unshare', [...UNSHARE, 'sh', '-c', prepare, 'sh', etc, findProgram('ip')]);
  await holder.output(/^ready$/m);

  const enter = ['--target', holder.pid, '--user', '--net', '--mount', '--preserve-credentials', '--'];
  const inside = (program, args) => [...enter, findProgram(program) ?? program, ...args];
  const machine = {
    start: (program, args, options) => start('nsenter', inside(program, args), options),
    run: (...args) => machine.start(...args).done,
    mustRun: (program, args, options) => mustRun('nsenter', inside(program, args), options),
    read: (path) => machine.mustRun('cat', [path]),
    write: (path, input) =>
      machine.mustRun('sh', ['-c', 'mkdir -p "$(dirname "$1")" && cat > "$1"', 'sh', path], { input }),
  };
  return machine;
}
