import { chmodSync, copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openDir, startContainer } from './containers.ts';
import { root, start, tempDir, tempFile } from './processes.ts';

/** How a pod finds its API server. With no token, no service account is mounted. */
export function podEnvironment(cluster, token) {
  const dir = tempDir();
  if (token) {
    copyFileSync(cluster.caFile, join(dir, 'ca.crt'));
    writeFileSync(join(dir, 'token'), token);
  }
  return {
    KUBERNETES_SERVICE_HOST: '127.0.0.1',
    KUBERNETES_SERVICE_PORT: cluster.port,
    KUBEDOH_SERVICE_ACCOUNT_DIR: dir,
  };
}

const read = (cluster, namespace, kind, name) =>
  cluster.request('GET', `/api/v1/namespaces/${namespace}/${kind}/${name}`);

async function readSecret(cluster, namespace, name, key) {
  const { data } = await read(cluster, namespace, 'secrets', name);
  return Buffer.from(data[key], 'base64').toString();
}

/** Gives the contents of a projected volume, by file name. */
async function volumeFiles(cluster, namespace, account, volume) {
  const files = {};
  for (const { configMap, secret, serviceAccountToken: token } of volume.projected.sources) {
    const { data, binaryData = {} } = configMap ? await read(cluster, namespace, 'configmaps', configMap.name) : {};
    Object.assign(files, data);
    for (const [name, text] of Object.entries(binaryData)) files[name] = Buffer.from(text, 'base64');
    for (const { key, path } of secret?.items ?? [])
      files[path] = await readSecret(cluster, namespace, secret.name, key);
    if (token) files[token.path] = await cluster.serviceAccountToken(namespace, account, [token.audience]);
  }
  return files;
}

/** Gives a container's own variables, and its arguments with those filled in. A pod's address is loopback. */
async function invocation(cluster, namespace, container) {
  const env = {};
  for (const { name, valueFrom } of container.env ?? []) {
    const secret = valueFrom.secretKeyRef;
    env[name] = secret ? await readSecret(cluster, namespace, secret.name, secret.key) : '127.0.0.1';
  }
  return { env, args: container.args.map((arg) => arg.replace(/\$\((\w+)\)/g, (_, name) => env[name])) };
}

/** No kubelet runs here, so this does its part: it lays out a pod's volume and environment, and starts the process. */
export async function runPod(cluster, namespace, { serviceAccountName, containers: [container], volumes }) {
  const [mount, scratch] = [tempDir(), tempDir()];
  const volume = volumes.find(({ projected }) => projected);
  const moved = (text) =>
    text.replaceAll(container.volumeMounts[0].mountPath, mount).replace('/var/lib/kubedoh', scratch);
  for (const [path, text] of Object.entries(await volumeFiles(cluster, namespace, serviceAccountName, volume)))
    writeFileSync(join(mount, path), moved(text));

  const token = serviceAccountName && (await cluster.serviceAccountToken(namespace, serviceAccountName));
  const { env, args } = await invocation(cluster, namespace, container);
  const [program, ...entry] = container.command ?? [process.execPath, join(root, 'dist/image/kubedoh.mjs')];
  // A process cannot be given a resolv.conf of its own, so the exporter is told where the pod's is.
  const search = `search ${namespace}.svc.cluster.local svc.cluster.local cluster.local\n`;
  const ofPod = args.includes('export') ? ['--resolv-conf', tempFile('resolv.conf', search)] : [];
  return start(program, [...entry, ...args.map(moved), ...ofPod], {
    env: { ...podEnvironment(cluster, token), ...env },
  });
}

/** Does the kubelet's part with a real container, on the given `base`. Paths, user and limits are the pod's own. */
export async function runPodInContainer(cluster, namespace, spec, { base, resolvConf }) {
  const { serviceAccountName: account, securityContext } = spec;
  const [container] = spec.containers;
  const mounts = { ...base.mounts, '/etc/resolv.conf': join(openDir({ conf: resolvConf }), 'conf') };
  const writable = [];
  for (const { name, mountPath } of container.volumeMounts) {
    const volume = spec.volumes.find((each) => each.name === name);
    mounts[mountPath] = openDir(volume.emptyDir ? {} : await volumeFiles(cluster, namespace, account, volume));
    if (!volume.emptyDir) continue;
    chmodSync(mounts[mountPath], 0o777);
    writable.push(mountPath);
  }
  if (spec.automountServiceAccountToken !== false) {
    const token = await cluster.serviceAccountToken(namespace, account);
    const files = { token, namespace, 'ca.crt': readFileSync(cluster.caFile) };
    mounts['/var/run/secrets/kubernetes.io/serviceaccount'] = openDir(files);
  }
  const { env, args } = await invocation(cluster, namespace, container);
  const [, mebibytes] = /^(\d+)Mi$/.exec(container.resources.limits.memory);
  return startContainer({
    rootfs: base.rootfs,
    args: [...container.command, ...args],
    env: { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: cluster.port, ...env },
    // This is the user of the stock image.
    user: { uid: securityContext.runAsUser ?? 65532, gid: securityContext.runAsGroup ?? 65532 },
    readOnly: container.securityContext.readOnlyRootFilesystem === true,
    memory: mebibytes * 2 ** 20,
    mounts,
    writable,
  });
}
