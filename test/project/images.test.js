import { mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { describeInContainers, standInBase, startContainer } from '../support/containers.js';
import { later, mustRun, root, run, tempDir } from '../support/processes.js';

/** The build has no network, so `npm ci` links to the packages that this checkout already has. */
const NPM = '#!/bin/sh\n[ "$1" = ci ] && [ -f package-lock.json ] && ln -s /checkout/node_modules node_modules\n';

describeInContainers(['buildah'], 'the Dockerfile, built with buildah on a stand-in base', () => {
  let storage;
  let runtime;
  let builder;

  const buildah = async (...args) =>
    (await mustRun('buildah', [...storage, ...args], { env: { BUILDAH_ISOLATION: 'chroot' } })).trim();

  async function commitBase(name, { rootfs }) {
    const container = await buildah('from', 'scratch');
    await buildah('copy', container, rootfs, '/');
    await buildah('config', '--env', 'PATH=/bin:/nodejs/bin', '--env', 'LD_LIBRARY_PATH=/usr/lib', container);
    await buildah('commit', '--rm', container, `localhost/${name}`);
  }

  /** Builds an image, and gives what `startContainer` needs to run it as its own settings say. */
  async function build(name, ...flags) {
    const mounts = { ...builder.mounts, '/checkout/node_modules': realpathSync(join(root, 'node_modules')) };
    await buildah(
      ...['build', '--pull-never', '--file', 'deploy/Dockerfile', '--tag', name, ...flags],
      ...['--build-arg', 'BUILD_IMAGE=localhost/builder', '--build-arg', 'BASE_IMAGE=localhost/runtime'],
      ...Object.entries(mounts).map(([inside, outside]) => `--volume=${outside}:${inside}:ro`),
      '.',
    );
    const { config } = JSON.parse(await buildah('inspect', '--type', 'image', name)).OCIv1;
    const rootfs = await buildah('mount', await buildah('from', '--pull-never', name));
    const [uid, gid] = config.User.split(':').map(Number);
    const args = [...config.Entrypoint, ...config.Cmd];
    return {
      rootfs,
      args,
      entrypoint: config.Entrypoint,
      user: { uid, gid },
      mounts: runtime.mounts,
      ownNetwork: true,
    };
  }

  beforeAll(async () => {
    storage = ['--root', tempDir(), '--runroot', tempDir(), '--storage-driver', 'vfs'];
    later(() => run('buildah', [...storage, 'rm', '--all']));
    builder = standInBase(['sh', 'cp', 'ln', 'mkdir']);
    writeFileSync(join(builder.rootfs, 'bin/npm'), NPM, { mode: 0o755 });
    mkdirSync(join(builder.rootfs, 'tmp'));
    runtime = standInBase();
    await commitBase('builder', builder);
    await commitBase('runtime', runtime);
  });

  test('with no target, it gives the exporter and the proxy, and does not run as root', async () => {
    const image = await build('exporter');
    expect(image.user).toEqual({ uid: 65532, gid: 65532 });
    expect(await startContainer(image).done).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^Commands:\n +export .*\n +proxy /ms),
    });
  });
});
