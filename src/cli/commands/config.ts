import { isDeepStrictEqual } from 'node:util';
import { Argument, type Command } from 'commander';
import { stringify } from 'yaml';
import { z } from 'zod';
import { type AppliedConfig, type ConfigRevision, revisionText } from '../../api/admin.ts';
import { Failure, UsageError } from '../../base/errors.ts';
import { unique } from '../../base/lists.ts';
import { CONFIG_SCHEMAS, type ConfigKind, parseFederations, validated } from '../../config/config-file.ts';
import { exporterConfig } from '../../config/exporter.ts';
import { isMasked } from '../../config/fields.ts';
import { applicableConfig, type Federation, type ResolverConfig } from '../../config/resolver.ts';
import { maskResolverConfig, unfetchableUrlWarnings } from '../../config/urls.ts';
import { sourceNames } from '../../exporter/kinds/index.ts';
import { nameOfFile, readConfigFiles, readConfigOfKind } from '../../node/files.ts';
import { liveLockOuts, tellWayBack } from '../../node/lock-outs.ts';
import { safeText, tell } from '../../node/terminal.ts';
import type { WorkerClient } from '../../node/worker-client.ts';
import { configLosses, requireConsent, yesOption } from '../losses.ts';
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
import { columns, print } from '../output.ts';

export interface Change {
  field: string;
  live: unknown;
  wanted: unknown;
}

/** Lists the fields that differ. Their values are masked, since a diff often ends up in a CI log. */
function configChanges(live: ResolverConfig, wanted: ResolverConfig): Change[] {
  const fields = unique([...Object.keys(live), ...Object.keys(wanted)]) as (keyof ResolverConfig)[];
  const maskedLive = maskResolverConfig(live);
  const maskedWanted = maskResolverConfig(wanted);
  const changes: Change[] = [];
  for (const field of fields) {
    // The Worker shows a view token only the masked form, which can be compared only with another masked form.
    const cameMasked = JSON.stringify(live[field] ?? '').includes('***');
    const comparable = cameMasked ? maskedWanted[field] : wanted[field];
    if (isDeepStrictEqual(live[field], comparable)) continue;
    changes.push({ field, live: maskedLive[field] ?? null, wanted: maskedWanted[field] ?? null });
  }
  return changes;
}

function valueLines(sign: '-' | '+', field: string, value: unknown): string[] {
  return value === null ? [] : [`${sign} ${field}: ${JSON.stringify(value)}`];
}

/** Gives a line for each item that the other list does not have in the same place. */
function itemLines(sign: '-' | '+', field: string, items: unknown[], otherItems: unknown[]): string[] {
  return items.flatMap((item, index) =>
    isDeepStrictEqual(item, otherItems[index]) ? [] : valueLines(sign, `${field}[${index}]`, item),
  );
}

function changeLines({ field, live, wanted }: Change): string[] {
  if (!Array.isArray(live) || !Array.isArray(wanted)) {
    return [...valueLines('-', field, live), ...valueLines('+', field, wanted)];
  }
  if (isDeepStrictEqual(live, wanted)) return [`~ ${field}: a masked part differs`];
  return [...itemLines('-', field, live, wanted), ...itemLines('+', field, wanted, live)];
}

function changesText(changes: Change[]): string {
  return changes.flatMap(changeLines).join('\n');
}

interface ChangeOptions extends WorkerOptions, OutputOption {
  file?: string[];
  federations?: Federation[];
  exitCode?: boolean;
  yes?: boolean;
}

interface Comparison {
  client: WorkerClient;
  live: ResolverConfig;
  wanted: ResolverConfig;
}

const FILE = ['-f, --file <file...>', 'a YAML or JSON config file; - is stdin; several merge in order'] as const;
/** With no file, `--federations` changes the live config and leaves the rest of it alone. */
async function compare(options: ChangeOptions): Promise<Comparison> {
  const { file, federations } = options;
  if (!file && !federations) throw new UsageError('give a config file with -f, or --federations');
  const given = file ? await readConfigOfKind(file, 'ResolverConfiguration') : undefined;
  const client = await workerClient(options);
  const live = await client.call('getConfig');
  await noteIfUnknown(client, given?.defaultCluster);
  const wanted = { ...(given ?? live), ...(federations && { federations }) };
  warnOfUrls(wanted);
  return { client, live, wanted };
}

function warnOfUrls(config: ResolverConfig): void {
  for (const warning of unfetchableUrlWarnings(config)) tell(`warning: ${warning}`);
}

async function lossesOf({ client, live, wanted }: Comparison): Promise<string[]> {
  return [...(await liveLockOuts(client, live, wanted)), ...(await configLosses(client, live, wanted))];
}

async function diff(options: ChangeOptions): Promise<void> {
  const { client, live, wanted } = await compare(options);
  const changes = configChanges(live, wanted);
  print(options, changes, changesText);
  // A view token is shown masked URLs, which can be compared only with masked ones.
  const cameMasked = live.clusterIdentities.some(({ jwksUri }) => isMasked(jwksUri));
  const losses = await lossesOf({ client, live, wanted: cameMasked ? maskResolverConfig(wanted) : wanted });
  for (const loss of losses) tell(`warning: ${loss}`);
  if (changes.length === 0) tell('No changes.');
  else if (options.exitCode) process.exitCode = 1;
}

/** Makes a change with `send`. If anything would be lost, that needs consent first. */
async function change(
  options: ChangeOptions,
  comparison: Comparison,
  { send, done }: { send: () => Promise<AppliedConfig>; done: string },
): Promise<void> {
  const { live, wanted } = comparison;
  const losses = await lossesOf(comparison);
  await requireConsent(options, losses, 'the config is left as it was');
  const applied = await send();
  print(options, configChanges(live, wanted), changesText);
  tell(applied.changed ? done : 'No changes.');
  if (losses.length > 0) tellWayBack(applied);
}

async function apply(options: ChangeOptions): Promise<void> {
  const comparison = await compare(options);
  const { client, wanted } = comparison;
  validated(applicableConfig, wanted, 'the config');
  // Sending the whole config for the federations' sake could undo a change that somebody has made meanwhile.
  const send = (): Promise<AppliedConfig> =>
    options.file
      ? client.call('applyConfig', wanted)
      : client.call('setFederations', { federations: wanted.federations });
  await change(options, comparison, { send, done: 'Applied.' });
}

async function previousRevision(client: WorkerClient): Promise<number> {
  const previous = (await client.call('listConfigRevisions')).at(-2);
  if (!previous) throw new Failure('the config has no earlier revision to go back to');
  return previous.revision;
}

async function rollBack(given: number | undefined, options: ChangeOptions): Promise<void> {
  const client = await workerClient(options);
  const revision = given ?? (await previousRevision(client));
  const comparison = {
    client,
    live: await client.call('getConfig'),
    wanted: await client.call('getConfigRevision', { revision }),
  };
  const send = (): Promise<AppliedConfig> => client.call('rollBackConfig', { revision });
  await change(options, comparison, { send, done: `Rolled back to revision ${revision}.` });
}

function changeText({ time, fields, restores }: ConfigRevision): string {
  if (time === null) return 'the config that the Registry started with';
  return restores === null ? fields.join(', ') : `back to ${restores}: ${fields.join(', ')}`;
}

function historyTable(revisions: ConfigRevision[]): string {
  const rows = revisions.map((each) => [
    each === revisions.at(-1) ? `${each.revision} (live)` : each.revision,
    each.time,
    each.actor,
    changeText(each),
  ]);
  return columns([['REVISION', 'TIME', 'ACTOR', 'CHANGE'], ...rows]);
}

function withChangeOptions(subcommand: Command): Command {
  return withWorkerOptions(subcommand)
    .option(...FILE)
    .option('--federations <name=domain,…>', "replaces the file's federations", parseFederations)
    .addOption(outputOption());
}

export function addConfig(program: Command): void {
  const config = command(
    program,
    'config',
    'Check, compare, apply and roll back configuration.',
    'kubedoh config apply -f kubedoh.yaml',
  );
  command(config, 'validate', 'Check files, with no call to the Worker.', 'kubedoh config validate -f kubedoh.yaml')
    .requiredOption(...FILE)
    .action(async ({ file }: { file: string[] }) => {
      const configs = await readConfigFiles(file);
      validated(sourceNames, configs.ExporterConfiguration?.sources ?? [], 'sources');
      if (configs.ResolverConfiguration) warnOfUrls(configs.ResolverConfiguration);
      console.log(safeText(`${file.map(nameOfFile).join(' + ')} is valid: ${Object.keys(configs).join(', ')}`));
    });

  withChangeOptions(command(config, 'diff', 'Show what apply would change.', 'kubedoh config diff -f kubedoh.yaml'))
    .option('--exit-code', 'exit with 1 if there are changes')
    .action(diff);

  withChangeOptions(
    command(
      config,
      'apply',
      'Replace the live config, with no redeploy.',
      'kubedoh config apply -f kubedoh.yaml --federations myfederation=example.com',
      'kubedoh config apply -f kubedoh.yaml -f east-identity.yaml',
    ),
  )
    .addOption(yesOption())
    .action(apply);

  withWorkerOptions(command(config, 'history', 'List the revisions, oldest first.', 'kubedoh config history'))
    .addOption(outputOption())
    .action(async (options: WorkerOptions & OutputOption) => {
      const client = await workerClient(options);
      print(options, await client.call('listConfigRevisions'), historyTable);
    });

  withWorkerOptions(command(config, 'rollback', 'Bring an earlier config back.', 'kubedoh config rollback'))
    .argument('[revision]', 'default: the one before the live one', checkedBy(revisionText, 'the revision'))
    .addOption(yesOption())
    .addOption(outputOption())
    .action(rollBack);

  withWorkerOptions(command(config, 'get', 'Print the live config.', 'kubedoh config get > kubedoh.yaml'))
    .option('--revision <number>', 'print this revision instead', checkedBy(revisionText, '--revision'))
    .addOption(outputOption('yaml'))
    .action(async (options: WorkerOptions & OutputOption & { revision?: number }) => {
      const client = await workerClient(options);
      const { revision } = options;
      const config = await (revision ? client.call('getConfigRevision', { revision }) : client.call('getConfig'));
      print(options, config, () => stringify(config).trimEnd());
    });

  command(
    config,
    'schema',
    'Print a JSON Schema for editors: of one kind, or of all of them.',
    'kubedoh config schema > kubedoh.schema.json',
  )
    .addArgument(new Argument('[kind]').choices(Object.keys(CONFIG_SCHEMAS)))
    .addOption(outputOption())
    .action((kind: ConfigKind | undefined) => {
      const sources = sourceNames.optional().describe(exporterConfig.shape.sources.description ?? '');
      const schemas = { ...CONFIG_SCHEMAS, ExporterConfiguration: exporterConfig.safeExtend({ sources }) };
      const schema = kind ? schemas[kind] : z.union(Object.values(schemas));
      // Draft 7 is what YAML language servers support best.
      console.log(JSON.stringify(z.toJSONSchema(schema, { io: 'input', target: 'draft-7' }), null, 2));
    });
}
