import { Failure } from '../../base/errors.ts';
import type { OutputOption } from '../options.ts';
import { columns, print } from '../output.ts';
import type { Finding } from './finding.ts';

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
