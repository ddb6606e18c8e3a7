import type { Command } from 'commander';
import type { ReleasedName, SharedNameDetail, SharedNamePage, SharedNameSummary } from '../../api/shared-names.ts';
import { nameText, searchText } from '../../api/shared-names.ts';
import { compareText } from '../../base/lists.ts';
import { validated } from '../../config/config-file.ts';
import { clusterId } from '../../config/fields.ts';
import { tell } from '../../node/terminal.ts';
import type { WorkerClient } from '../../node/worker-client.ts';
import { nameDetails, nameTable } from '../name-text.ts';
import { checkedBy, command, type OutputOption, outputOption } from '../options.ts';
import { print } from '../output.ts';
import { type WorkerOptions, withWorkerOptions, workerClient } from '../worker-options.ts';

const PATH = '/v1/shared-names';

function pathOf(name: string): string {
  return `${PATH}/${validated(nameText, name, 'the name')}`;
}

/** Reads every page. The Worker gives names in the order of their hashes, so they are sorted here. */
async function allNames(client: WorkerClient, filter: Record<string, string>): Promise<SharedNameSummary[]> {
  const pages: SharedNameSummary[][] = [];
  let after: string | null = null;
  do {
    const query: URLSearchParams = new URLSearchParams({ ...filter, ...(after && { after }) });
    const page = await client.json<SharedNamePage>('GET', `${PATH}?${query}`);
    pages.push(page.names);
    after = page.next;
  } while (after);
  return pages.flat().sort((a, b) => compareText(a.kind, b.kind) || compareText(a.name, b.name));
}

export function addNames(program: Command): void {
  const names = command(program, 'names', 'See who has each hostname and shared service.', 'kubedoh names list');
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
      const found = await allNames(await workerClient(options), { search, ...(cluster && { cluster }) });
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
      const path = pathOf(name);
      const client = await workerClient(options);
      print(options, await client.json<SharedNameDetail>('GET', path), nameDetails);
    });

  withWorkerOptions(
    command(
      names,
      'release <name>',
      'Free a hostname or label that is reserved for an owner whose last claim has gone.',
      'kubedoh names release shop.corp.example',
    ),
  ).action(async (text: string, options: WorkerOptions) => {
    const path = `${pathOf(text)}/release`;
    const client = await workerClient(options);
    const { name, releasedFrom, owners } = await client.json<ReleasedName>('POST', path);
    const outcome = owners.length > 0 ? `It now belongs to namespace ${owners.join(', ')}` : 'It has no owner now';
    tell(`${name} is no longer reserved for namespace ${releasedFrom}. ${outcome}.`);
  });
}
