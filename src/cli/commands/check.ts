import type { Command } from 'commander';
import { report } from '../check/report.ts';
import { runChecks } from '../check/run-checks.ts';
import { command, type OutputOption, outputOption } from '../options.ts';
import { type WorkerOptions, withWorkerOptions, workerAccess } from '../worker-options.ts';

export function addCheck(program: Command): void {
  withWorkerOptions(
    command(
      program,
      'check',
      'Test a live deployment as its clients would, and change nothing. A failure exits 1; a warning does not.',
      'kubedoh check --url https://dns.example.com',
    ),
  )
    .addOption(outputOption())
    .action(async (options: WorkerOptions & OutputOption) => {
      report(options, await runChecks(await workerAccess(options)));
    });
}
