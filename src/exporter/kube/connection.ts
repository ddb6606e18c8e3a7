import { existsSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { Failure, messageOf, UsageError } from '../../base/errors.ts';
import { readText } from '../../node/read-file.ts';

const RELOAD_MS = 2000;

export interface Connection {
  server: string;
  /** Called for every request, so that rotated tokens and expired plugin credentials are picked up. */
  options(): Promise<RequestOptions>;
}

export interface Where {
  kubeconfig?: string | undefined;
  context?: string | undefined;
}

function serviceAccountFile(name: string): string {
  return join(process.env.KUBEDOH_SERVICE_ACCOUNT_DIR ?? '/var/run/secrets/kubernetes.io/serviceaccount', name);
}

/** Whether this process is in a pod of the cluster that it is asked about. */
export function isInOwnPod({ kubeconfig, context }: Where): boolean {
  if (kubeconfig || context || !process.env.KUBERNETES_SERVICE_HOST) return false;
  return existsSync(serviceAccountFile('token')) || !hasUsualKubeconfig();
}

function hasUsualKubeconfig(): boolean {
  return (process.env.KUBECONFIG || join(homedir(), '.kube', 'config'))
    .split(delimiter)
    .some((path) => existsSync(path));
}

function podConnection(): Connection {
  const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    options: async () => ({
      ca: await readText(serviceAccountFile('ca.crt')),
      headers: { authorization: `Bearer ${(await readText(serviceAccountFile('token'))).trim()}` },
    }),
  };
}

async function kubeconfigConnection({ kubeconfig, context }: Where): Promise<Connection> {
  // The package's index would load a class for every API type, at 75 MB.
  const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
  const name = kubeconfig ?? 'the kubeconfig';
  const load = (): InstanceType<typeof KubeConfig> => {
    const config = new KubeConfig();
    try {
      if (kubeconfig) config.loadFromFile(kubeconfig);
      else config.loadFromDefault();
    } catch (error) {
      throw new UsageError(`cannot use ${name} as a kubeconfig: ${messageOf(error).split('\n')[0]}`);
    }
    if (context) config.setCurrentContext(context);
    return config;
  };
  let config = load();
  const server = config.getCurrentCluster()?.server;
  if (!server || !URL.canParse(server)) {
    const contexts =
      config
        .getContexts()
        .map((each) => each.name)
        .join(', ') || 'none';
    throw new UsageError(
      `${name} has no usable ${context ? `context ${context}` : 'current context'}: choose with --context (it has ${contexts})`,
    );
  }
  const pinned = config.getCurrentContext();
  let loadedAt = Date.now();
  return {
    server,
    async options() {
      // Credentials may be rotated in the file. Plugins keep their own cache, which reloading would empty.
      const user = config.getCurrentUser();
      if (!user?.exec && !user?.authProvider && Date.now() - loadedAt > RELOAD_MS)
        [config, loadedAt] = [load(), Date.now()];
      config.setCurrentContext(pinned);
      const options: RequestOptions = {};
      await config.applyToHTTPSOptions(options).catch((error) => {
        throw new Failure(`cannot get credentials from ${name}: ${messageOf(error).split('\n')[0]}`);
      });
      return options;
    },
  };
}

/** The given kubeconfig, else the pod's service account, else the usual kubeconfig; nothing if there is none. */
export async function findConnection(where: Where): Promise<Connection | undefined> {
  if (isInOwnPod(where)) return existsSync(serviceAccountFile('token')) ? podConnection() : undefined;
  return where.kubeconfig || hasUsualKubeconfig() ? kubeconfigConnection(where) : undefined;
}

export async function requireConnection(where: Where): Promise<Connection> {
  const connection = await findConnection(where);
  if (!connection)
    throw new UsageError('there is no cluster to read: give --kubeconfig, or run in a pod with a service account');
  return connection;
}
