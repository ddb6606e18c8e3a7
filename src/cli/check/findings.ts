import { Failure, messageOf } from '../../base/errors.ts';
import type { OutputOption } from '../options.ts';
import { columns, print } from '../output.ts';

/** The outcome of one check. Only a failure makes the command exit 1. */
export interface Finding {
  check: string;
  status: 'ok' | 'warning' | 'failure';
  detail: string;
  /** Every warning and failure says what to do about it. */
  remedy?: string;
}

export function ok(check: string, detail: string): Finding {
  return { check, status: 'ok', detail };
}

export function warning(check: string, detail: string, remedy: string): Finding {
  return { check, status: 'warning', detail, remedy };
}

export function failure(check: string, detail: string, remedy: string): Finding {
  return { check, status: 'failure', detail, remedy };
}

/** Runs a check that gives its detail if it passes, and throws if it fails. */
export async function attempt(check: string, remedy: string, work: () => Promise<string>): Promise<Finding> {
  try {
    return ok(check, await work());
  } catch (error) {
    return failure(check, messageOf(error), remedy);
  }
}

function findingsText(findings: Finding[]): string {
  const rows = findings.flatMap(({ status, check, detail, remedy }) => {
    const row = [status, check, detail];
    return remedy ? [row, ['', '', remedy]] : [row];
  });
  return columns(rows);
}

/** Prints the findings, and throws if any is a failure. */
export function report(options: OutputOption, findings: Finding[]): void {
  const failed = findings.filter(({ status }) => status === 'failure').map(({ check }) => check);
  print(options, { ok: failed.length === 0, checks: findings }, () => findingsText(findings));
  if (failed.length > 0) throw new Failure(`these checks failed: ${failed.join(', ')}`);
}
