import type { Command } from 'commander';
import { type DrainInfo, type DrainRequest, type DrainWarnings, drainReason, MAX_DRAIN_DAYS } from '../api/names.ts';
import { shortList } from '../base/lists.ts';
import { parseDuration } from '../base/time.ts';
import { duration } from '../config/fields.ts';
import { tell } from '../node/terminal.ts';
import { checkedBy } from './options.ts';

// What `clusters drain` and `names drain` have in common.

const MAX_NAMES_SHOWN = 5;

export interface DrainOptions {
  reason?: string;
  for?: string;
}

export function withDrainOptions(drain: Command): Command {
  const length = duration('1s', `${MAX_DRAIN_DAYS}d`);
  return drain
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
