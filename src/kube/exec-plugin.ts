import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { isatty } from 'node:tty';
import { parse } from 'yaml';
import { z } from 'zod';
import { readLimited } from '../base/bounded-input.ts';
import { Failure, messageOf, UsageError } from '../base/errors.ts';
import { Transient } from '../node/http.ts';
import type { Log } from '../node/terminal.ts';
import { type CredentialSource, cachedCredential, type KubeCredential } from './credential.ts';
import { type ClusterEntry, readPem, type UserEntry } from './kubeconfig-file.ts';

type Plugin = NonNullable<UserEntry['exec']>;

const API_VERSIONS = ['client.authentication.k8s.io/v1', 'client.authentication.k8s.io/v1beta1'];
const CLUSTER_EXTENSION = 'client.authentication.k8s.io/exec';
/** This leaves a person time to log in with a browser. */
const TIME_LIMIT_MINUTES = 5;
const MAX_OUTPUT_BYTES = 1024 * 1024;
const MAX_COMPLAINT_LENGTH = 1000;

const execCredential = z.object({
  apiVersion: z.string().optional(),
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.iso.datetime({ offset: true }).nullish(),
  }),
});

function pluginFailure({ command }: Plugin, fault: string): Failure {
  return new Failure(`the kubeconfig's credential plugin ${command} ${fault}`);
}

async function clusterInfoOf(cluster: ClusterEntry): Promise<object> {
  const authority = await readPem(cluster['certificate-authority-data'], cluster['certificate-authority']);
  return {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'] || undefined,
    'certificate-authority-data': authority && Buffer.from(authority).toString('base64'),
    'proxy-url': cluster['proxy-url'],
    config: cluster.extensions.find(({ name }) => name === CLUSTER_EXTENSION)?.extension ?? null,
  };
}

async function environmentOf(plugin: Plugin, cluster: ClusterEntry, interactive: boolean): Promise<NodeJS.ProcessEnv> {
  const spec = { cluster: plugin.provideClusterInfo ? await clusterInfoOf(cluster) : undefined, interactive };
  return {
    ...process.env,
    ...Object.fromEntries(plugin.env.map(({ name, value = '' }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion: plugin.apiVersion, spec }),
  };
}

/** Runs the plugin and gives its stdout. What it says on stderr is shown as it comes, since that may be a link to log in. */
async function outputOf(plugin: Plugin, cluster: ClusterEntry, log: Log, stop?: AbortSignal): Promise<string> {
  const interactive = plugin.interactiveMode !== 'Never' && isatty(0);
  if (plugin.interactiveMode === 'Always' && !interactive) {
    throw pluginFailure(plugin, 'needs a terminal, as its interactiveMode is Always: use one, or other credentials');
  }
  const env = await environmentOf(plugin, cluster, interactive);
  const timeLimit = AbortSignal.timeout(TIME_LIMIT_MINUTES * 60_000);
  const signal = AbortSignal.any(stop ? [stop, timeLimit] : [timeLimit]);
  let complaint = '';

  async function run(): Promise<{ output: Uint8Array; status: number | string }> {
    const child = spawn(plugin.command, plugin.args, {
      env,
      signal,
      stdio: interactive ? ['inherit', 'pipe', 'inherit'] : ['ignore', 'pipe', 'pipe'],
    });
    if (child.stderr) {
      createInterface(child.stderr).on('line', (line) => {
        log.info(`${plugin.command}: ${line}`);
        complaint = `${complaint} ${line}`.trim().slice(-MAX_COMPLAINT_LENGTH);
      });
    }
    try {
      const [output, [code, killedBy]] = await Promise.all([
        readOutput(child.stdout as Readable),
        once(child, 'close'),
      ]);
      return { output, status: code ?? killedBy };
    } finally {
      // A plugin that was given up on, or a program that it started, must not keep this process alive.
      child.kill('SIGKILL');
      child.stdout?.destroy();
      child.stderr?.destroy();
    }
  }

  const { output, status } = await run().catch((error) => {
    if (stop?.aborted) throw new Transient(`${plugin.command} was stopped before it gave a credential`);
    if (timeLimit.aborted) throw pluginFailure(plugin, `did not finish within ${TIME_LIMIT_MINUTES} minutes`);
    if (error.code !== 'ENOENT') throw pluginFailure(plugin, `could not be run: ${messageOf(error)}`);
    throw pluginFailure(plugin, `was not found. ${plugin.installHint?.trim() ?? 'Install it, or correct its path'}`);
  });
  if (status !== 0)
    throw pluginFailure(plugin, `ended with status ${status}: ${complaint || 'run it by hand to see why'}`);
  return new TextDecoder().decode(output);
}

async function readOutput(stdout: Readable): Promise<Uint8Array> {
  const output = await readLimited(stdout, MAX_OUTPUT_BYTES);
  if (!output) throw new Failure(`its output is over the limit of ${MAX_OUTPUT_BYTES} bytes`);
  return output;
}

/** No error here quotes the output, which may hold a token. */
function credentialIn(output: string, plugin: Plugin): KubeCredential {
  let printed: z.output<typeof execCredential>;
  try {
    printed = execCredential.parse(parse(output, { logLevel: 'error' }));
  } catch {
    throw pluginFailure(plugin, 'printed something other than an ExecCredential: run it by hand to see what');
  }
  if (printed.apiVersion && printed.apiVersion !== plugin.apiVersion) {
    throw pluginFailure(plugin, `answered in ${printed.apiVersion}, not ${plugin.apiVersion}: correct its apiVersion`);
  }
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = printed.status;
  if (Boolean(cert) !== Boolean(key) || !(token || cert)) {
    throw pluginFailure(plugin, 'must give a token, or a certificate with its key');
  }
  return {
    authorization: token ? `Bearer ${token}` : undefined,
    cert: cert || undefined,
    key: key || undefined,
    expiresAt: expirationTimestamp ? Date.parse(expirationTimestamp) : undefined,
  };
}

/** Gets credentials from the program that a user's `exec` names, such as `aws eks get-token`. */
export function pluginCredentials(plugin: Plugin, cluster: ClusterEntry, log: Log): CredentialSource {
  if (!API_VERSIONS.includes(plugin.apiVersion ?? '')) {
    throw new UsageError(
      `the kubeconfig's credential plugin ${plugin.command} needs the apiVersion ${API_VERSIONS.join(' or ')}`,
    );
  }
  return cachedCredential(async (signal) => credentialIn(await outputOf(plugin, cluster, log, signal), plugin));
}
