import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root, start, tempDir } from './processes.js';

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

/** No kubelet runs here, so this does its part: it lays out a pod's volume and environment, and starts the process. */
export async function runPod(cluster, namespace, { serviceAccountName, containers: [container], volumes: [volume] }) {
  const read = async (kind, name) =>
    (await cluster.request('GET', `/api/v1/namespaces/${namespace}/${kind}/${name}`)).data;
  const readSecret = async (name, key) => Buffer.from((await read('secrets', name))[key], 'base64').toString();

  const mount = tempDir();
  for (const { configMap, secret, serviceAccountToken } of volume.projected.sources) {
    const files = configMap ? await read('configmaps', configMap.name) : {};
    for (const { key, path } of secret?.items ?? []) files[path] = await readSecret(secret.name, key);
    if (serviceAccountToken)
      files[serviceAccountToken.path] = await cluster.serviceAccountToken(namespace, serviceAccountName, [
        serviceAccountToken.audience,
      ]);
    for (const [path, text] of Object.entries(files))
      writeFileSync(join(mount, path), text.replaceAll(container.volumeMounts[0].mountPath, mount));
  }

  const env = podEnvironment(
    cluster,
    serviceAccountName && (await cluster.serviceAccountToken(namespace, serviceAccountName)),
  );
  for (const {
    name,
    valueFrom: { secretKeyRef },
  } of container.env ?? []) {
    env[name] = secretKeyRef ? await readSecret(secretKeyRef.name, secretKeyRef.key) : '127.0.0.1';
  }
  const args = container.args.map((arg) =>
    arg.replace(container.volumeMounts[0].mountPath, mount).replace(/\$\((\w+)\)/g, (_, name) => env[name]),
  );
  const [program, ...entry] = container.command ?? [process.execPath, join(root, 'dist/image/kubedoh.mjs')];
  return start(program, [...entry, ...args], { env });
}
