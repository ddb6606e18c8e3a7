import type { Command } from 'commander';
import type { RestoreOutcome } from '../../api/backup.ts';
import { Failure, UsageError } from '../../base/errors.ts';
import { chunksOf, nameOfFile } from '../../node/files.ts';
import { WorkerClient } from '../../node/worker-client.ts';
import { backupLines, backupRecords, downloadRecords, restoreRecords } from '../backup.ts';
import {
  command,
  type OutputOption,
  outputOption,
  type WorkerOptions,
  withWorkerOptions,
  workerAccess,
} from '../options.ts';
import { columns, counted, print } from '../output.ts';

/** A large fleet takes thousands of requests, and any of them may safely be sent again. */
async function patientClient(options: WorkerOptions): Promise<WorkerClient> {
  return new WorkerClient(await workerAccess(options), { attempts: 4 });
}

function writeOut(text: string): Promise<void> {
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (error) =>
      error ? reject(new Failure(`the backup could not be written whole: ${error.message}`)) : resolve(),
    );
  });
}

async function backup(options: WorkerOptions): Promise<void> {
  if (process.stdout.isTTY) throw new UsageError('a backup is not for a terminal: run kubedoh backup > fleet.backup');
  // Other commands end quietly when their output is refused. A backup to a full disk must fail.
  process.stdout.removeAllListeners('error').on('error', () => undefined);
  for await (const line of backupLines(downloadRecords(await patientClient(options)))) await writeOut(line);
}

function clusterSection(title: string, clusters: string[]): string[] {
  return clusters.length > 0 ? [`${title} ${clusters.join(', ')}.`] : [];
}

function tokenSection(title: string, tokens: RestoreOutcome['tokensRemoved']): string[] {
  if (tokens.length === 0) return [];
  const rows = tokens.map(({ id, role, cluster, name }) => [id, role, cluster, name]);
  return [`${title}\n${columns([['ID', 'ROLE', 'CLUSTER', 'NAME'], ...rows])}`];
}

function outcomeText(outcome: RestoreOutcome): string {
  const { takenAt, clusters } = outcome;
  return [
    `Restored the backup of ${takenAt}, with ${counted({ clusters: clusters.length })}.`,
    ...clusterSection('These clusters are not in the backup, and were removed:', outcome.clustersRemoved),
    ...clusterSection('The identities of these clusters were brought back:', outcome.identitiesBroughtBack),
    ...clusterSection('These clusters have no identity in the backup, and must join again:', outcome.identitiesRemoved),
    ...tokenSection('These tokens were brought back. Revoke any that should not work:', outcome.tokensBroughtBack),
    ...tokenSection('These tokens have been revoked here, and stay revoked:', outcome.tokensStillRevoked),
    ...tokenSection('These tokens are not in the backup, and were removed:', outcome.tokensRemoved),
    ...tokenSection('Your own token is not in the backup, and was kept:', outcome.tokensKept),
  ].join('\n\n');
}

async function restore(file: string, options: WorkerOptions & OutputOption & { force?: boolean }): Promise<void> {
  if (file === '-' && options.tokenFile === '-') {
    throw new UsageError('standard input cannot hold both the backup and the token: set KUBEDOH_TOKEN');
  }
  const client = await patientClient(options);
  const records = backupRecords(chunksOf(file), nameOfFile(file));
  print(options, await restoreRecords(client, records, { force: options.force ?? false }), outcomeText);
}

export function addBackup(program: Command): void {
  withWorkerOptions(
    command(
      program,
      'backup',
      'Write a backup of the whole fleet to standard output.',
      'kubedoh backup > fleet.backup',
    ),
  ).action(backup);
}

export function addRestore(program: Command): void {
  withWorkerOptions(
    command(
      program,
      'restore <file>',
      'Replace the fleet with a backup; - is standard input.',
      'kubedoh restore fleet.backup',
    ),
  )
    .option('--force', 'restore even if clusters have pushed here')
    .addOption(outputOption())
    .action(restore);
}
