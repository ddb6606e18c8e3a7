import { printableLine } from '../base/quoting.ts';
import { formatDuration } from '../base/time.ts';
import { safeText } from '../node/terminal.ts';
import type { OutputOption } from './options.ts';

/** Prints data to stdout: as JSON if that was asked for, else as `text` makes it. */
export function print<Data>({ output }: OutputOption, data: Data, text: (data: Data) => string): void {
  const printed = output === 'json' ? JSON.stringify(data, null, 2) : text(data);
  if (printed) console.log(safeText(printed));
}

/** Lines rows up as a table. A cell with no value shows a dash. */
export function columns(rows: (string | number | null | undefined)[][]): string {
  const cells = rows.map((row) => row.map((cell) => printableLine(String(cell ?? '-'))));
  const [firstRow = []] = cells;
  const widths = firstRow.map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  const lines = cells.map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  '));
  return lines.map((line) => line.trimEnd()).join('\n');
}

export function ago(time: string | null): string {
  return time ? `${formatDuration(Date.now() - Date.parse(time))} ago` : 'never';
}

/** Writes `{services: 1, pods: 2}` as "1 service, 2 pods". */
export function counted(counts: Record<string, number>): string {
  return Object.entries(counts)
    .map(([plural, count]) => `${count} ${count === 1 ? plural.slice(0, -1) : plural}`)
    .join(', ');
}
