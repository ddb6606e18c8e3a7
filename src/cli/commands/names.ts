import type { Command } from 'commander';
import { nameText, type SharedNameSummary, searchText } from '../../api/names.ts';
import type { RequestOf } from '../../api/operations.ts';
import { isProblem } from '../../api/problem.ts';
import { Failure } from '../../base/errors.ts';
import { compareText, shortList } from '../../base/lists.ts';
import { validated } from '../../config/config-file.ts';
import { clusterId } from '../../config/fields.ts';
import { tell } from '../../node/terminal.ts';
import type { WorkerClient } from '../../node/worker-client.ts';
import { type DrainOptions, drainRequestOf, printRehearsal, warnOfFailingOpen, withDrainOptions } from '../drains.ts';
import { nameDetails, nameTable } from '../name-text.ts';
import {
  checkedBy,
  command,
  type OutputOption,
  outputOption,
  type WorkerOptions,
  withWorkerOptions,
  workerClient,
} from '../options.ts';
import { print } from '../output.ts';

const MAX_HOSTNAMES_SHOWN = 100;

function checkedName(text: string): string {
  return validated(nameText, text, 'the name');
}

/** Reads every page. The Worker gives names in the order of their hashes, so they are sorted here. */
export async function allNames(
  client: WorkerClient,
  filter: RequestOf<'listSharedNames'>,
): Promise<SharedNameSummary[]> {
  const pages: SharedNameSummary[][] = [];
  let after: string | undefined;
  do {
    const page = await client.call('listSharedNames', { ...filter, after });
    pages.push(page.names);
    after = page.next ?? undefined;
  } while (after);
  return pages.flat().sort((a, b) => compareText(a.kind, b.kind) || compareText(a.name, b.name));
}

type InCluster = WorkerOptions & { cluster: string };

async function drain(text: string, options: InCluster & DrainOptions): Promise<void> {
  const request = { name: checkedName(text), cluster: options.cluster, ...drainRequestOf(options) };
  const client = await workerClient(options);
  if (options.dryRun)
    return printRehearsal(client, { cluster: request.cluster, action: 'drain', name: request.name }, options);
  const { name, cluster, until, hostnames, ...warnings } = await client.call('drainName', request);
  tell(`${name} is drained in ${cluster}${until ? ` until ${until}` : ''}.`);
  tellHostnames(hostnames);
  warnOfFailingOpen(warnings);
}

function tellHostnames(hostnames: string[]): void {
  if (hostnames.length === 0) return;
  tell(`This covers the hostnames that it is a backend of: ${shortList(hostnames, MAX_HOSTNAMES_SHOWN)}.`);
}

async function undrain(text: string, options: InCluster): Promise<void> {
  const request = { name: checkedName(text), cluster: options.cluster };
  const client = await workerClient(options);
  const { name, cluster, changed, hostnames, fault } = await client.call('undrainName', request);
  tell(changed ? `${name} is no longer drained in ${cluster}.` : `${name} had no drain to undo in ${cluster}.`);
  if (changed) tellHostnames(hostnames);
  if (fault) tell(`warning: ${cluster} is still not healthy for it: ${fault}.`);
}

/** Goes on past a name that cannot be allowed, so that one typo in a long list does not hold up the rest. */
async function allow(texts: string[], options: WorkerOptions): Promise<void> {
  const requests = texts.map((text) => ({ name: checkedName(text) }));
  const client = await workerClient(options);
  const failures: string[] = [];
  for (const request of requests) {
    try {
      const { name, namespaces, owners } = await client.call('allowName', request);
      const outcome =
        namespaces.length > 0 ? `is allowed for namespace ${namespaces.join(', ')}` : 'had no claim waiting';
      const isOthers = owners.length > 0 && namespaces.some((namespace) => !owners.includes(namespace));
      tell(`${name} ${outcome}.${isOthers ? ` It belongs to namespace ${owners.join(', ')}.` : ''}`);
    } catch (error) {
      if (!isProblem(error, 'not-found')) throw error;
      failures.push(error.message);
    }
  }
  if (failures.length > 0) throw new Failure(failures.join('\n'));
}

function addDrains(names: Command): void {
  const inCluster = (subcommand: Command): Command =>
    withWorkerOptions(subcommand).requiredOption(
      '--cluster <id>',
      'in this cluster',
      checkedBy(clusterId, '--cluster'),
    );
  const drainCommand = command(
    names,
    'drain <name>',
    'Leave one cluster out of a hostname, or of the shared names and hostnames of a <service>.<namespace>.',
    "kubedoh names drain web.shop --cluster east --reason 'bad rollout' --for 2h",
  );
  withDrainOptions(inCluster(drainCommand)).action(drain);
  inCluster(
    command(
      names,
      'undrain <name>',
      'Let a cluster back into a name.',
      'kubedoh names undrain web.shop --cluster east',
    ),
  ).action(undrain);
}

export function addNames(program: Command): void {
  const names = command(
    program,
    'names',
    'See who has each hostname and shared service, and drain one.',
    'kubedoh names list',
  );
  withWorkerOptions(
    command(
      names,
      'list [search]',
      'List hostnames, labels and shared services, with their owners and healthy clusters.',
      'kubedoh names list corp.example --cluster east',
    ),
  )
    .option('--cluster <id>', 'list only the names that this cluster claims', checkedBy(clusterId, '--cluster'))
    .addOption(outputOption())
    .action(async (text: string | undefined, options: WorkerOptions & OutputOption & { cluster?: string }) => {
      const search = validated(searchText, text ?? '', 'the search');
      const { cluster } = options;
      const found = await allNames(await workerClient(options), { search, cluster });
      const none = search || cluster ? 'No name matches.' : 'No cluster has a hostname or a shared service yet.';
      print(options, found, () => (found.length > 0 ? nameTable(found) : none));
    });

  withWorkerOptions(
    command(
      names,
      'show <name>',
      'Show every claim to a name, and what others have taken from a wildcard.',
      'kubedoh names show shop.corp.example',
      "kubedoh names show '*.apps.corp.example'",
    ),
  )
    .addOption(outputOption())
    .action(async (name: string, options: WorkerOptions & OutputOption) => {
      const request = { name: checkedName(name) };
      const client = await workerClient(options);
      print(options, await client.call('showSharedName', request), nameDetails);
    });

  withWorkerOptions(
    command(
      names,
      'release <name>',
      'Free a hostname or label that is reserved for an owner whose last claim has gone.',
      'kubedoh names release shop.corp.example',
    ),
  ).action(async (text: string, options: WorkerOptions) => {
    const request = { name: checkedName(text) };
    const client = await workerClient(options);
    const { name, releasedFrom, owners } = await client.call('releaseName', request);
    const outcome = owners.length > 0 ? `It now belongs to namespace ${owners.join(', ')}` : 'It has no owner now';
    tell(`${name} is no longer reserved for namespace ${releasedFrom}. ${outcome}.`);
  });

  withWorkerOptions(
    command(
      names,
      'allow <name...>',
      'Let the claims to a hostname answer, although the real zone points it somewhere else.',
      'kubedoh names allow shop.corp.example www.corp.example',
    ),
  ).action(allow);

  addDrains(names);
}
