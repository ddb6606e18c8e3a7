import { type Command, Option } from 'commander';
import { type TokenInfo, tokenRequest } from '../../api/admin.ts';
import { UsageError } from '../../base/errors.ts';
import { parseDuration } from '../../base/time.ts';
import { validated } from '../../config/config-file.ts';
import { clusterId, duration } from '../../config/fields.ts';
import { tell } from '../../node/terminal.ts';
import { ROLES, type Role } from '../../snapshot/catalog.ts';
import { splitList } from '../cluster-options.ts';
import {
  checkedBy,
  command,
  noteIfUnknown,
  type OutputOption,
  outputOption,
  type WorkerOptions,
  withWorkerOptions,
  workerClient,
} from '../options.ts';
import { ago, columns, print } from '../output.ts';

interface CreateOptions extends WorkerOptions, OutputOption {
  role: Role;
  cluster?: string;
  namespace?: string[];
  name?: string;
  expires?: string;
}

async function create(options: CreateOptions): Promise<void> {
  const { role, cluster, name, expires } = options;
  if (role === 'push' && !cluster) throw new UsageError('a push token is bound to one cluster: give --cluster');
  const expiresInSeconds = expires ? parseDuration(expires) / 1000 : undefined;
  const namespaces = splitList(options.namespace);
  const request = validated(tokenRequest, { role, cluster, namespaces, name, expiresInSeconds }, 'tokens create');
  const client = await workerClient(options);
  if (role !== 'push') await noteIfUnknown(client, cluster);
  print(options, await client.call('createToken', request), ({ token }) => token);
}

function expiryText(time: string | null): string {
  if (!time) return 'never';
  return Date.parse(time) <= Date.now() ? `${time} (expired)` : time;
}

function table(tokens: TokenInfo[]): string {
  const rows = tokens.map(({ id, role, cluster, name, createdAt, expiresAt, namespaces, createdBy, lastUsedAt }) => [
    id,
    role,
    cluster,
    name,
    createdAt,
    expiryText(expiresAt),
    namespaces?.join() ?? 'all',
    createdBy,
    lastUsedAt && ago(lastUsedAt),
  ]);
  return columns([
    ['ID', 'ROLE', 'CLUSTER', 'NAME', 'CREATED', 'EXPIRES', 'NAMESPACES', 'CREATED BY', 'LAST USED'],
    ...rows,
  ]);
}

export function addTokens(program: Command): void {
  const tokens = command(program, 'tokens', 'Create, list and revoke tokens.', 'kubedoh tokens create --role query');
  withWorkerOptions(
    command(
      tokens,
      'create',
      'Create a token, and print it this once.',
      'kubedoh tokens create --role push --cluster east --expires 90d',
    ),
  )
    .addOption(new Option('--role <role>', 'what it may do').choices(ROLES).makeOptionMandatory())
    .option('--cluster <id>', 'the cluster that it may push, or its home cluster', checkedBy(clusterId, '--cluster'))
    .option('--namespace <name...>', 'limit a query or view token to these namespaces; * matches anything')
    .option('--name <name>', 'a note of who has it')
    .option('--expires <duration>', 'how long it lasts, such as 90d', checkedBy(duration('1s', '3650d'), '--expires'))
    .addOption(outputOption())
    .action(create);

  withWorkerOptions(command(tokens, 'list', 'List the tokens, without their secrets.', 'kubedoh tokens list -o json'))
    .addOption(outputOption())
    .action(async (options: WorkerOptions & OutputOption) => {
      const client = await workerClient(options);
      print(options, await client.call('listTokens'), table);
    });

  withWorkerOptions(command(tokens, 'revoke <id>', 'Revoke a token.', 'kubedoh tokens revoke 3f9a1c07b2de')).action(
    async (id: string, options: WorkerOptions) => {
      if (id.startsWith('kdh_')) throw new UsageError("give the token's id, not the token: see kubedoh tokens list");
      const client = await workerClient(options);
      await client.call('revokeToken', { id });
      tell(`Revoked ${id}.`);
    },
  );
}
