import { Argument, type Command } from 'commander';
import { stringify } from 'yaml';
import { z } from 'zod';
import { UsageError } from '../../base/errors.ts';
import { CONFIG_SCHEMAS, type ConfigKind, parseFederations } from '../../config/config-file.ts';
import type { Federation, ResolverConfig } from '../../config/resolver.ts';
import { storedResolverConfig, withoutNewerDefaults } from '../../config/resolver.ts';
import { unfetchableUrlWarnings } from '../../config/unfetchable.ts';
import { readConfigFile, readConfigOfKind } from '../../node/config-file.ts';
import { nameOfFile } from '../../node/read-file.ts';
import { safeText, tell } from '../../node/terminal.ts';
import type { WorkerClient } from '../../node/worker-client.ts';
import { changesText, configChanges } from '../config-diff.ts';
import { command, type OutputOption, outputOption } from '../options.ts';
import { print } from '../output.ts';
import { noteIfUnknown, type WorkerOptions, withWorkerOptions, workerClient } from '../worker-options.ts';

interface ChangeOptions extends WorkerOptions, OutputOption {
  file?: string;
  federations?: Federation[];
}

const FILE = ['-f, --file <file>', 'a YAML or JSON config file; - is stdin'] as const;

/** With no file, `--federations` changes the live config and leaves the rest of it alone. */
async function compare(
  options: ChangeOptions,
): Promise<{ client: WorkerClient; live: ResolverConfig; wanted: ResolverConfig }> {
  const { file, federations } = options;
  if (!file && !federations) throw new UsageError('give a config file with -f, or --federations');
  const given = file ? await readConfigOfKind(file, 'ResolverConfiguration') : undefined;
  const client = await workerClient(options);
  const live = storedResolverConfig.parse(await client.json('GET', '/v1/config'));
  await noteIfUnknown(client, given?.defaultCluster);
  const wanted = { ...(given ?? live), ...(federations && { federations }) };
  warnOfUrls(wanted);
  return { client, live, wanted };
}

function warnOfUrls(config: ResolverConfig): void {
  for (const warning of unfetchableUrlWarnings(config)) tell(`warning: ${warning}`);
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
    'Check, compare and apply configuration.',
    'kubedoh config apply -f kubedoh.yaml',
  );
  command(config, 'validate', 'Check a file, with no call to the Worker.', 'kubedoh config validate -f kubedoh.yaml')
    .requiredOption(...FILE)
    .action(async ({ file }: { file: string }) => {
      const configs = await readConfigFile(file);
      if (configs.ResolverConfiguration) warnOfUrls(configs.ResolverConfiguration);
      console.log(safeText(`${nameOfFile(file)} is valid: ${Object.keys(configs).join(', ')}`));
    });

  withChangeOptions(
    command(config, 'diff', 'Show what apply would change.', 'kubedoh config diff -f kubedoh.yaml'),
  ).action(async (options: ChangeOptions) => {
    const { live, wanted } = await compare(options);
    const changes = configChanges(live, wanted);
    print(options, changes, changesText);
    if (changes.length === 0) tell('No changes.');
  });

  withChangeOptions(
    command(
      config,
      'apply',
      'Replace the live config, with no redeploy.',
      'kubedoh config apply -f kubedoh.yaml --federations myfederation=example.com',
    ),
  ).action(async (options: ChangeOptions) => {
    const { client, live, wanted } = await compare(options);
    const { changed } = await client.json<{ changed: boolean }>('PUT', '/v1/config', withoutNewerDefaults(wanted));
    print(options, configChanges(live, wanted), changesText);
    tell(changed ? 'Applied.' : 'No changes.');
  });

  withWorkerOptions(command(config, 'get', 'Print the live config.', 'kubedoh config get > kubedoh.yaml'))
    .addOption(outputOption('yaml'))
    .action(async (options: WorkerOptions & OutputOption) => {
      print(options, await (await workerClient(options)).json<ResolverConfig>('GET', '/v1/config'), (live) =>
        stringify(live).trimEnd(),
      );
    });

  command(
    config,
    'schema',
    'Print a JSON Schema for editors: of one kind, or of both.',
    'kubedoh config schema > kubedoh.schema.json',
  )
    .addArgument(new Argument('[kind]').choices(Object.keys(CONFIG_SCHEMAS)))
    .addOption(outputOption())
    .action((kind: ConfigKind | undefined) => {
      const schema = kind ? CONFIG_SCHEMAS[kind] : z.union(Object.values(CONFIG_SCHEMAS));
      // Draft 7 is what YAML language servers support best.
      console.log(JSON.stringify(z.toJSONSchema(schema, { io: 'input', target: 'draft-7' }), null, 2));
    });
}
