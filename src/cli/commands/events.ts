import { setTimeout } from 'node:timers/promises';
import { type Command, Option } from 'commander';
import { nameText, searchText } from '../../api/names.ts';
import type { RequestOf } from '../../api/operations.ts';
import { isProblem, Problem } from '../../api/problem.ts';
import type { FleetEvent } from '../../api/reports.ts';
import { messageOf } from '../../base/errors.ts';
import { isoTime, parseClockTime, parseDuration } from '../../base/time.ts';
import { clusterId, duration } from '../../config/fields.ts';
import { safeText, tell } from '../../node/terminal.ts';
import type { WorkerClient } from '../../node/worker-client.ts';
import {
  checkedBy,
  command,
  type OutputOption,
  outputOption,
  type WorkerOptions,
  withWorkerOptions,
  workerClient,
} from '../options.ts';
import { columns, print } from '../output.ts';

interface EventsOptions extends WorkerOptions, OutputOption {
  since?: string;
  until?: string;
  search?: string;
  cluster?: string;
  name?: string;
  follow?: boolean;
}

interface Batch {
  events: FleetEvent[];
  cursor: string;
}

const FOLLOW_INTERVAL_MS = 2000;
const HEADINGS = ['TIME', 'TYPE', 'CLUSTER', 'NAME', 'ACTOR', 'MESSAGE'];

function cellsOf({ time, type, cluster, name, actor, message }: FleetEvent): (string | null)[] {
  return [time, type, cluster, name, actor, message];
}

/** Reads every page from a cursor on. */
async function readEvents(client: WorkerClient, filter: RequestOf<'listEvents'>, after = '0'): Promise<Batch> {
  const events: FleetEvent[] = [];
  for (let cursor = after; ; ) {
    const page = await client.call('listEvents', { ...filter, after: cursor });
    events.push(...page.events);
    cursor = page.cursor;
    if (page.next === null) return { events, cursor };
  }
}

/** An incident is when the Worker is most likely to be away for a while, so only a refusal ends this. */
async function follow(first: Batch, readAfter: (cursor: string) => Promise<Batch>, { output }: OutputOption) {
  let batch = first;
  let isFailing = false;
  for (;;) {
    const { events, cursor } = batch;
    const lines = output === 'json' ? events.map((event) => JSON.stringify(event)) : [columns(events.map(cellsOf))];
    if (events.length > 0) console.log(safeText(lines.join('\n')));
    await setTimeout(FOLLOW_INTERVAL_MS);
    try {
      batch = await readAfter(cursor);
      isFailing = false;
    } catch (error) {
      if (error instanceof Problem && !isProblem(error, 'unavailable', 'internal')) throw error;
      if (!isFailing) tell(`warning: ${messageOf(error)}. Trying again.`);
      isFailing = true;
      batch = { events: [], cursor };
    }
  }
}

/** Reads a clock time, or else a duration that is counted back from now. */
function timeOption(flag: string): (text: string) => string {
  const checkedDuration = checkedBy(duration('1s', '3650d'), flag);
  return (text) => isoTime(parseClockTime(text) ?? Date.now() - parseDuration(checkedDuration(text)));
}

async function showEvents(options: EventsOptions): Promise<void> {
  const { since, until, cluster, name, search } = options;
  const filter = { since, until, cluster, name, search };
  const client = await workerClient(options);
  const batch = await readEvents(client, filter);
  if (options.follow) return follow(batch, (cursor) => readEvents(client, filter, cursor), options);
  print(options, batch.events, (events) =>
    events.length === 0 ? 'No events match.' : columns([HEADINGS, ...events.map(cellsOf)]),
  );
}

export function addEvents(program: Command): void {
  withWorkerOptions(
    command(
      program,
      'events',
      'Show what has changed, and who changed it.',
      'kubedoh events --since 2h --name web.shop',
    ),
  )
    .option('--since <when>', 'how far back to go, such as 2h or 2026-03-01T12:00Z', timeOption('--since'))
    .addOption(
      new Option('--until <when>', 'where to stop, in the same form')
        .argParser(timeOption('--until'))
        .conflicts('follow'),
    )
    .option('--search <text>', 'only the events of names that hold this text', checkedBy(searchText, '--search'))
    .option('--cluster <id>', "only this cluster's events", checkedBy(clusterId, '--cluster'))
    .option('--name <name>', 'only what bears on this service, label or hostname', checkedBy(nameText, '--name'))
    .option('--follow', 'go on printing new events; with -o json, one object on each line')
    .addOption(outputOption())
    .action(showEvents);
}
