import { UsageError } from '../base/errors.ts';
import { shortList, unique } from '../base/lists.ts';
import { type ClusterEntry, type KubeconfigFile, readKubeconfigFile, type UserEntry } from './kubeconfig-file.ts';

/** This is one context of the merged kubeconfigs, with the entries that it names. */
export interface KubeContext {
  name: string;
  server: URL;
  cluster: ClusterEntry;
  user: UserEntry;
  /** This is where the user's entry is written, unless the context has no user. */
  userSource: { path: string; name: string } | undefined;
}

const MAX_CONTEXTS_SHOWN = 20;

/** kubectl takes a server with no scheme for plain HTTP, whatever certificates its entry has. */
function serverOf({ server = '' }: ClusterEntry): URL | null {
  const url = URL.parse(server.includes('://') ? server : `http://${server}`);
  if (!url || !['http:', 'https:'].includes(url.protocol)) return null;
  url.search = '';
  url.hash = '';
  return url;
}

/** Finds settings that contradict each other. kubectl refuses the same ones. */
function contradictionIn({ server, cluster, user }: KubeContext): string | undefined {
  const settings: Record<string, unknown> = { ...cluster, ...user };
  const exclusivePairs: [string, string][] = [
    ['certificate-authority', 'certificate-authority-data'],
    ['client-certificate', 'client-certificate-data'],
    ['client-key', 'client-key-data'],
    ['token', 'username'],
    ['exec', 'auth-provider'],
  ];
  if (server.protocol === 'https:') {
    exclusivePairs.push(
      ['insecure-skip-tls-verify', 'certificate-authority'],
      ['insecure-skip-tls-verify', 'certificate-authority-data'],
    );
  }
  const clash = exclusivePairs.find(([first, second]) => settings[first] && settings[second]);
  if (clash) return `has both ${clash.join(' and ')}: remove one`;

  const hasCertificate = user['client-certificate'] || user['client-certificate-data'];
  const hasKey = user['client-key'] || user['client-key-data'];
  if (hasCertificate && !hasKey) return 'has a client certificate but no key: add client-key';

  const describesOtherUser =
    user['as-uid'] || user['as-groups']?.length || Object.keys(user['as-user-extra'] ?? {}).length;
  if (describesOtherUser && !user.as) return 'has as-uid, as-groups or as-user-extra but impersonates nobody: add as';
  return undefined;
}

function noSuchContext(files: KubeconfigFile[], source: string, name: string | undefined): UsageError {
  const names = unique(files.flatMap((file) => file.contexts.map((context) => context.name)));
  const wanted = name ? `context ${name}` : 'current context';
  return new UsageError(
    `${source} has no usable ${wanted}: choose with --context (it has ${shortList(names, MAX_CONTEXTS_SHOWN) || 'none'})`,
  );
}

/**
 * Reads the context called `wanted`, or else the current one. Files merge as they do for kubectl: the first to set the
 * current context wins, and so does the first to have an entry of some name, whose fields are never mixed with another's.
 */
export async function loadContext(paths: string[], wanted: string | undefined): Promise<KubeContext> {
  const files = await Promise.all(paths.map(readKubeconfigFile));
  const source = paths.join(', ');
  const name = wanted || files.map((file) => file['current-context']).find(Boolean);
  const context = files.flatMap((file) => file.contexts).find((entry) => entry.name === name)?.context;
  if (!name || !context) throw noSuchContext(files, source, name);
  const refusal = (fault: string): UsageError =>
    new UsageError(`context ${name} of ${source} ${fault}, or choose another with --context`);

  const cluster = files.flatMap((file) => file.clusters).find((entry) => entry.name === context.cluster)?.cluster;
  if (!cluster) throw refusal(`needs the cluster ${context.cluster ?? 'field'}, which is missing: add it`);
  const server = serverOf(cluster);
  if (!server) throw refusal('has no usable server: give a URL such as https://192.0.2.1:6443');

  const users = files.flatMap((file) => file.users.map((entry) => ({ ...entry, path: file.path })));
  const userEntry = users.find((entry) => entry.name === context.user);
  if (context.user && !userEntry && server.protocol === 'https:') {
    throw refusal(`needs the user ${context.user}, which is missing: add it`);
  }

  const userSource = userEntry && { path: userEntry.path, name: userEntry.name };
  const chosen = { name, server, cluster, user: userEntry?.user ?? {}, userSource };
  const contradiction = contradictionIn(chosen);
  if (contradiction) throw refusal(contradiction);
  return chosen;
}
