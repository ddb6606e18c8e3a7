import type { Command } from 'commander';
import { type DrainInfo, type DrainRequest, type DrainWarnings, drainReason, MAX_DRAIN_DAYS } from '../api/names.ts';
import type { RequestOf } from '../api/operations.ts';
import type { RehearsedName } from '../api/rehearsal.ts';
import { endpointsText, moveText, readRehearsal, rehearsalSummary } from '../api/rehearsal-text.ts';
import { shortList } from '../base/lists.ts';
import { parseDuration } from '../base/time.ts';
import { duration } from '../config/fields.ts';
import { tell } from '../node/terminal.ts';
import type { WorkerClient } from '../node/worker-client.ts';
import type { OutputOption } from './options.ts';
import { checkedBy, outputOption } from './options.ts';
import { print } from './output.ts';

// What `clusters drain` and `names drain` have in common. `clusters remove` shares their dry run.

const MAX_NAMES_SHOWN = 5;

export interface DryRunOptions extends OutputOption {
  dryRun?: boolean;
}

export interface DrainOptions extends DryRunOptions {
  reason?: string;
  for?: string;
}

export function withDryRun(change: Command): Command {
  return change
    .option('--dry-run', 'tell which names would move, and where, and change nothing')
    .addOption(outputOption());
}

export async function printRehearsal(
  client: WorkerClient,
  request: RequestOf<'rehearse'>,
  options: OutputOption,
): Promise<void> {
  const { names } = await readRehearsal(client.call, request);
  const linesOf = (each: RehearsedName): string[] => [
    `${each.name} would ${each.isStranded ? 'be stranded' : 'move'}: ${endpointsText(each)}`,
    ...each.moves.map((move) => `  ${moveText(move)}`),
  ];
  print(options, names, () => [...names.flatMap(linesOf), rehearsalSummary(names)].join('\n'));
  tell('This was a dry run, so nothing has changed.');
}

export function withDrainOptions(drain: Command): Command {
  const length = duration('1s', `${MAX_DRAIN_DAYS}d`);
  return withDryRun(drain)
    .option('--reason <text>', 'why, for other operators to read', checkedBy(drainReason, '--reason'))
    .option('--for <duration>', 'end the drain after this long, such as 2h', checkedBy(length, '--for'));
}

export function drainRequestOf({ reason, for: length }: DrainOptions): DrainRequest {
  return { reason, forSeconds: length ? parseDuration(length) / 1000 : undefined };
}

export function drainText({ until, reason }: DrainInfo): string {
  return `until ${until ?? 'it is undrained'}${reason ? `: ${reason}` : ''}`;
}

export function warnOfFailingOpen({ failingOpen, outOfReach }: DrainWarnings): void {
  const warn = (cause: string, names: string[]): void => {
    if (names.length === 0) return;
    const effect = 'Such a name fails open, so a drained cluster may still answer.';
    tell(`warning: ${cause} ${shortList(names, MAX_NAMES_SHOWN)}. ${effect}`);
  };
  warn(
    'no healthy cluster is left for',
    failingOpen.filter((name) => !outOfReach.includes(name)),
  );
  warn('some clients can reach no healthy cluster for', outOfReach);
}
