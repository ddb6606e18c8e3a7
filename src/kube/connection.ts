import { existsSync, statSync } from 'node:fs';
import { devNull, homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { UsageError } from '../base/errors.ts';
import { unique } from '../base/lists.ts';
import { withoutFinalSlash } from '../config/fields.ts';
import { bracketed } from '../dns/address.ts';
import { readText } from '../node/files.ts';
import type { Log } from '../node/terminal.ts';
import { plainLog } from '../node/terminal.ts';
import { type Authenticator, authenticatorFor } from './authentication.ts';
import { loadContext } from './context.ts';

const RELOAD_MS = 2000;

export interface Connection {
  server: string;
  /** This is called for every request, so that rotated and expired credentials are replaced. */
  authenticate: Authenticator;
}

export interface Where {
  kubeconfig?: string | undefined;
  context?: string | undefined;
}

function serviceAccountFile(name: string): string {
  return join(process.env.KUBEDOH_SERVICE_ACCOUNT_DIR ?? '/var/run/secrets/kubernetes.io/serviceaccount', name);
}

function isRegularFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}

/** Lists the files that kubectl would read, which passes over those that are missing or empty. */
function usualKubeconfigs(): string[] {
  const paths = process.env.KUBECONFIG ? process.env.KUBECONFIG.split(delimiter) : [join(homedir(), '.kube', 'config')];
  const isEmpty = (path: string): boolean => path === devNull || (isRegularFile(path) && statSync(path).size === 0);
  return unique(paths).filter((path) => existsSync(path) && !isEmpty(path));
}

/** Whether this process is in a pod of the cluster that it is asked about. As for kubectl, any kubeconfig comes first. */
export function isInOwnPod({ kubeconfig, context }: Where): boolean {
  if (kubeconfig || context || !process.env.KUBERNETES_SERVICE_HOST) return false;
  return usualKubeconfigs().length === 0;
}

function podConnection(log: Log): Connection {
  const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  const server = `https://${bracketed(host)}:${port}`;
  log.info(`using the pod's service account, at ${server}`, { server });
  return {
    server,
    async authenticate() {
      const ca = await readText(serviceAccountFile('ca.crt'));
      const token = await readText(serviceAccountFile('token'));
      return { options: { ca, headers: { authorization: `Bearer ${token.trim()}` } } };
    },
  };
}

async function kubeconfigConnection(paths: string[], wanted: string | undefined, log: Log): Promise<Connection> {
  let context = await loadContext(paths, wanted);
  // The whole URL is not shown, because it may hold a password.
  const shownServer = context.server.origin + withoutFinalSlash(context.server.pathname);
  log.info(`using context ${context.name}, at ${shownServer}`, { context: context.name, server: shownServer });
  let authenticate = authenticatorFor(context, log);
  let loadedAt = performance.now();

  /** Takes up credentials that were rotated in the files, but never those that are meant for another server. */
  async function reload(): Promise<void> {
    loadedAt = performance.now();
    // A pipe can be read only once.
    if (!paths.every(isRegularFile)) return;
    // A file that is being rewritten may be unusable for a moment, and the last good one serves until then.
    const latest = await loadContext(paths, context.name).catch(() => context);
    const isChanged = !isDeepStrictEqual([latest.cluster, latest.user], [context.cluster, context.user]);
    if (!isChanged || latest.server.href !== context.server.href) return;
    authenticate = authenticatorFor(latest, log);
    context = latest;
  }

  return {
    server: context.server.href,
    async authenticate(signal) {
      if (performance.now() - loadedAt > RELOAD_MS) await reload();
      return authenticate(signal);
    },
  };
}

/** Uses the given kubeconfig, else the usual ones, else the pod's service account, and logs which cluster that is. */
export async function findConnection(where: Where, log: Log = plainLog()): Promise<Connection | undefined> {
  if (isInOwnPod(where)) return existsSync(serviceAccountFile('token')) ? podConnection(log) : undefined;
  const paths = where.kubeconfig ? [where.kubeconfig] : usualKubeconfigs();
  if (paths.length > 0) return kubeconfigConnection(paths, where.context, log);
  if (where.context)
    throw new UsageError(`there is no kubeconfig to find context ${where.context} in: give --kubeconfig`);
  return undefined;
}

export async function requireConnection(where: Where, log?: Log): Promise<Connection> {
  const connection = await findConnection(where, log);
  if (!connection) {
    throw new UsageError('there is no cluster to read: give --kubeconfig, or run in a pod with a service account');
  }
  return connection;
}
