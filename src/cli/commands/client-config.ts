import { resolve } from 'node:path';
import { Argument, type Command } from 'commander';
import type { ClientInfo } from '../../api/admin.ts';
import { Problem } from '../../api/problem.ts';
import { UsageError } from '../../base/errors.ts';
import {
  CLIENTS,
  type Client,
  clientSetup,
  FORWARDER_ADDRESS,
  PROXY_ADDRESS,
  PROXY_CLIENTS,
  TOKEN_PLACEHOLDER,
  TOKENLESS_CLIENTS,
} from '../../client-setups/index.ts';
import type { SetupRequest } from '../../client-setups/setup.ts';
import { forwarderIn } from '../../client-setups/setup.ts';
import { label, webUrl } from '../../config/fields.ts';
import { asUsageError, readText } from '../../node/files.ts';
import { tell } from '../../node/terminal.ts';
import { type WorkerAccess, WorkerClient } from '../../node/worker-client.ts';
import {
  caFileOf,
  checkedBy,
  checkedToken,
  command,
  type OutputOption,
  outputOption,
  type WorkerOptions,
  withWorkerOptions,
  workerAccess,
} from '../options.ts';
import { print } from '../output.ts';

interface ClientConfigOptions extends WorkerOptions, OutputOption {
  cluster?: string;
  namespace?: string;
  publicUrl?: string;
  queryTokenFile?: string;
  forwarder?: string;
  clusterset: boolean;
}

function parseForwarder(text: string): string {
  const forwarder = forwarderIn(text);
  if (!forwarder) throw new UsageError('--forwarder: must be an IP address, with or without :PORT');
  return forwarder;
}

/** Finds or makes the token for the client's URL. Only a query token may stand there, and the caller's may be another. */
async function queryToken(
  client: Client,
  info: ClientInfo,
  access: WorkerAccess,
  file?: string,
): Promise<string | undefined> {
  if (file) {
    const text = await readText(file).catch(asUsageError);
    return checkedToken(text, file);
  }
  if (info.role === 'query') return access.token();
  if (info.anonymousQueries || TOKENLESS_CLIENTS.includes(client)) return undefined;
  if (info.role !== 'admin') return TOKEN_PLACEHOLDER;
  const request = { role: 'query', name: `client-config ${client}` } as const;
  const { id, token } = await new WorkerClient(access).call('createToken', request);
  tell(`Made a query token for this client. To revoke it: kubedoh tokens revoke ${id}`);
  return token;
}

/** Asks the Worker what a token is for. The token goes in a header, because it may be one that no URL should hold. */
async function rightsOf(
  token: string,
  access: WorkerAccess,
): Promise<Pick<SetupRequest, 'tokenRole' | 'tokenNamespaces'>> {
  try {
    const client = new WorkerClient({ ...access, token: async () => token });
    const { role, namespaces } = await client.call('clientInfo');
    return { tokenRole: role, tokenNamespaces: namespaces };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    if (error.document.code === 'forbidden') return { tokenRole: 'push or metrics' };
    tell(`warning: the Worker refuses the token of --query-token-file: ${error.document.detail}`);
    return {};
  }
}

async function clientConfig(client: Client, options: ClientConfigOptions): Promise<void> {
  const { cluster, namespace, forwarder, clusterset } = options;
  if (namespace && PROXY_CLIENTS.includes(client)) {
    throw new UsageError(`--namespace: ${client} asks kubedoh proxy, which applies no search path; leave it out`);
  }
  if (namespace && !cluster) throw new UsageError('--namespace needs --cluster');
  const access = await workerAccess(options);
  const info = await new WorkerClient(access).call('clientInfo');
  const ids = info.clusters.map(({ id }) => id);
  if (cluster && !ids.includes(cluster)) {
    throw new UsageError(`--cluster: there is no cluster ${cluster}; there are: ${ids.join(', ') || 'none'}`);
  }

  const home = cluster ?? info.home;
  const caFile = caFileOf(options);
  const token = await queryToken(client, info, access, options.queryTokenFile);
  const { obstacles, ...setup } = clientSetup(client, {
    // A URL that the user names is taken as it is.
    info: { ...info, home, tls: options.publicUrl ? undefined : info.tls },
    workerUrl: options.publicUrl ?? access.url,
    // A query token brings its own home cluster, so the URL then names only one that was asked for.
    cluster: info.role === 'query' ? cluster : (home ?? undefined),
    namespace,
    token,
    tokenNamespaces: info.role === 'query' ? info.namespaces : undefined,
    ...(token && options.queryTokenFile && (await rightsOf(token, access))),
    caFile: caFile && resolve(caFile),
    forwarder,
    clusterset,
  });
  const warnings = [...obstacles, ...setup.warnings];
  print(options, { client, ...setup, warnings }, ({ text }) => text);
  for (const warning of warnings) tell(`note: ${warning}`);
  if (setup.preparation) tell(`note: First save the server's self-signed certificate:\n${setup.preparation}`);
}

export function addClientConfig(program: Command): void {
  withWorkerOptions(
    command(
      program,
      'client-config',
      'Print a set-up ready to paste. Called with an admin token, it makes a query token to put in it.',
      'kubedoh client-config dig --cluster east',
      'kubedoh client-config coredns --cluster east --forwarder 10.96.0.53',
      'kubedoh client-config systemd-resolved --cluster east > kubedoh-setup.sh',
    ),
  )
    .addArgument(new Argument('<client>').choices(CLIENTS))
    .option('--cluster <id>', "the client's home cluster", checkedBy(label, '--cluster'))
    .option('--namespace <name>', 'apply the search path of a pod in this namespace', checkedBy(label, '--namespace'))
    .option('--public-url <url>', 'the URL that the client uses, if not --url', checkedBy(webUrl, '--public-url'))
    .option('--query-token-file <file>', 'a file that holds the query token to put in')
    .option(
      '--forwarder <address:port>',
      `where the proxy or forwarder listens (default: ${PROXY_ADDRESS} for ${PROXY_CLIENTS.join(', ')}; otherwise ${FORWARDER_ADDRESS})`,
      parseForwarder,
    )
    .option('--no-clusterset', 'leave clusterset.local out of the zones, for another system such as Submariner')
    .addOption(outputOption())
    .action(clientConfig);
}
