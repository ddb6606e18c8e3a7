import { chmodSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { describeInContainers, openDir, standInBase, startContainer } from '../support/containers.ts';
import { later, mustRun, root, run, tempDir } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';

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

  test('the target "server" answers over TLS from a read-only root, and stops on SIGTERM', async () => {
    const image = await build('server', '--target', 'server');
    expect(image.user).toEqual({ uid: 65532, gid: 65532 });
    const temp = openDir();
    chmodSync(temp, 0o1777);
    const server = startContainer({
      ...image,
      args: [...image.args, '--demo'],
      env: { KUBEDOH_ADMIN_TOKEN: 'test-admin-token', KUBEDOH_TOKEN: 'test-admin-token' },
      // A new volume starts with the owner that the image gives its folder.
      mounts: { ...image.mounts, '/data': join(image.rootfs, 'data'), '/tmp': temp },
      writable: ['/data', '/tmp'],
    });
    await Promise.race([server.output(/serving on/), server.done]);
    expect(server).toMatchObject({ code: undefined, stdout: expect.stringMatching(/serving on/) });
    const query = ['query', 'dns-version.cluster.local', 'TXT', '--cluster', 'east'];
    const overTls = ['--url', 'https://127.0.0.1:8443', '--ca-file', '/data/tls.crt'];
    expect(await server.exec(...image.entrypoint, ...query, ...overTls)).toMatch(/1\.1\.0/);
    expect(await server.stop()).toBe(0);
  });
});

describeWith(['systemd-analyze'], 'the systemd unit', () => {
  const unit = join(root, 'deploy/kubedoh.service');

  test("systemd's checker finds nothing wrong with it, or with the name server's", async () => {
    expect(
      await run('systemd-analyze', ['verify', unit, join(root, 'deploy/kubedoh-nameserver.service')]),
    ).toMatchObject({ code: 0, stderr: '' });
  });

  test("it runs the server image's command, with its data in the unit's state directory", () => {
    const text = readFileSync(unit, 'utf8');
    const [, flags] = /"KUBEDOH_SERVE_FLAGS=(.*)"/.exec(text);
    const command = /^ExecStart=\S+ kubedoh (.*)/m.exec(text)[1].replace('$KUBEDOH_SERVE_FLAGS', flags);
    const stateDirectory = `/var/lib/${/^StateDirectory=(.*)/m.exec(text)[1]}`;
    const [, imageCommand] = /^CMD (\["serve".*)/m.exec(readFileSync(join(root, 'deploy/Dockerfile'), 'utf8'));
    expect(command.replace(stateDirectory, '/data').split(' ')).toEqual(JSON.parse(imageCommand));
  });
});
