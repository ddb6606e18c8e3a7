import { execFileSync, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chmodSync, copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { describe } from 'vitest';
// biome-ignore lint/correctness/noUnresolvedImports: The linter cannot find this module, but Node can.
import workerd from 'workerd';
import { findProgram, later, mustRun, run, start, tempDir } from './processes.ts';
import { describeWith } from './programs.ts';

/** Makes a folder that a container's user may read. */
export function openDir(files = {}) {
  const dir = tempDir();
  chmodSync(dir, 0o755);
  for (const [name, content] of Object.entries(files)) writeFileSync(join(dir, name), content);
  return dir;
}

export function copyInto(folder, file, name = file) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  copyFileSync(file, join(folder, name));
}

/**
 * No image can be pulled, so this stands in for the distroless one. It has Node at /nodejs/bin/node, any `programs` that
 * are named, and the libraries that they and workerd need.
 * The large files are in `mounts` and not in `rootfs`, so that builds need not copy them.
 */
export function standInBase(programs = []) {
  const [rootfs, nodejs, libraries] = [openDir(), openDir(), openDir()];
  copyInto(nodejs, process.execPath, 'bin/node');
  const paths = programs.map(findProgram);
  for (const path of paths) copyInto(rootfs, path, `bin/${basename(path)}`);
  const linked = execFileSync('ldd', [process.execPath, workerd, ...paths], { encoding: 'utf8' });
  for (const path of new Set(linked.match(/\/\S+(?= \(0x)/g))) {
    if (basename(path).startsWith('ld-')) copyInto(rootfs, path);
    else copyInto(libraries, path, basename(path));
  }
  return { rootfs, mounts: { '/nodejs': nodejs, '/usr/lib': libraries } };
}

/** Writes the config that runc reads. With no `ownNetwork`, the container shares this machine's loopback. */
function runtimeConfig({
  rootfs,
  args,
  env = {},
  user,
  readOnly = true,
  memory,
  mounts = {},
  writable = [],
  ownNetwork,
}) {
  const namespaces = ['pid', 'ipc', 'uts', 'mount', ...(ownNetwork ? ['network'] : [])];
  return {
    ociVersion: '1.0.2',
    root: { path: rootfs, readonly: readOnly },
    process: {
      args,
      env: Object.entries({ LD_LIBRARY_PATH: '/usr/lib', ...env }).map(([name, value]) => `${name}=${value}`),
      cwd: '/',
      user,
      capabilities: {},
      noNewPrivileges: true,
    },
    mounts: [
      { destination: '/proc', type: 'proc', source: 'proc' },
      { destination: '/dev', type: 'tmpfs', source: 'tmpfs', options: ['mode=755'] },
      { destination: '/sys/fs/cgroup', type: 'cgroup', source: 'cgroup', options: ['ro'] },
      ...Object.entries(mounts).map(([destination, source]) => ({
        destination,
        source,
        type: 'bind',
        options: ['bind', writable.includes(destination) ? 'rw' : 'ro'],
      })),
    ],
    linux: { namespaces: namespaces.map((type) => ({ type })), resources: { memory: { limit: memory } } },
  };
}

/** Starts a container under runc. It is what `start` gives, and `exec` runs another program inside. */
export function startContainer(settings) {
  const id = `kubedoh-${randomUUID()}`;
  const bundle = openDir({ 'config.json': JSON.stringify(runtimeConfig(settings)) });
  const state = ['--root', tempDir()];
  const container = start('runc', [...state, 'run', '--bundle', bundle, id]);
  later(() => run('runc', [...state, 'delete', '--force', id]));
  container.exec = (...args) => mustRun('runc', [...state, 'exec', id, ...args]);
  return container;
}

/** Running a container as another user, with a memory limit, takes root, namespaces and a cgroup tree that is writable. */
function canRunContainers() {
  const probe = `
    mount -t proc proc /proc &&
    { [ -w /sys/fs/cgroup/cgroup.procs ] || [ -w /sys/fs/cgroup/memory/cgroup.procs ]; }`;
  const namespaces = ['--mount', '--pid', '--net', '--ipc', '--uts', '--fork'];
  return process.getuid?.() === 0 && spawnSync('unshare', [...namespaces, 'sh', '-c', probe]).status === 0;
}

/** A suite that runs containers. Where the machine does not allow that, it is skipped by name, even in CI. */
export function describeInContainers(programs, title, body) {
  if (canRunContainers()) return describeWith(['runc', ...programs], title, body);
  console.warn(`Skipped, since this machine cannot run containers: ${title}`);
  return describe.skip(`${title} (needs root, namespaces and cgroups)`, body);
}
