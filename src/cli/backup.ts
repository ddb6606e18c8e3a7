// Moves a backup between the Worker and a file. The file has one JSON object on each line: a header, the records, and
// an end with the SHA-256 of all before it.

import { createHash } from 'node:crypto';
import { type BackupRecord, MAX_RECORD_BYTES, PAGE_BYTES, type RestoreOutcome } from '../api/backup.ts';
import { isProblem } from '../api/problem.ts';
import { Failure, messageOf } from '../base/errors.ts';
import { VERSION } from '../base/version.ts';
import type { WorkerClient } from '../node/worker-client.ts';
import { BACKUP_FORMAT, READABLE_BACKUP_FORMATS } from '../snapshot/formats.ts';

const HEADER_START = '{"type":"kubedoh-backup",';
const NEWLINE = 0x0a;

/** Yields the lines of a backup. If the records end in an error, there is no last line, so the file will be refused. */
export async function* backupLines(records: AsyncIterable<{ type: string }>): AsyncGenerator<string> {
  const checksum = createHash('sha256');
  let header = `${JSON.stringify({ type: 'kubedoh-backup', format: BACKUP_FORMAT, writtenBy: VERSION })}\n`;
  for await (const record of records) {
    const line = JSON.stringify(record);
    if (Buffer.byteLength(line) > MAX_RECORD_BYTES) {
      throw new Failure(
        `a ${record.type} record is over the limit of ${MAX_RECORD_BYTES} bytes, and could not be restored`,
      );
    }
    // The header waits for the first record, so that a backup which is refused writes nothing.
    const text = `${header}${line}\n`;
    header = '';
    checksum.update(text);
    yield text;
  }
  yield `${JSON.stringify({ type: 'end', sha256: checksum.digest('hex') })}\n`;
}

/** Yields a backup's records as it reads them. They can be trusted only once it has ended without an error. */
export async function* backupRecords(chunks: AsyncIterable<Buffer>, name: string): AsyncGenerator<object> {
  const refusal = (fault: string): Failure => new Failure(`${name} ${fault}. Nothing was changed.`);
  const notABackup = refusal('is not a backup as kubedoh backup writes it. If it is compressed, unpack it first');
  const checksum = createHash('sha256');
  let lineNumber = 0;
  let hasEnded = false;

  for await (const line of linesOf(chunks)) {
    lineNumber++;
    if (lineNumber === 1 && !line.startsWith(HEADER_START)) throw notABackup;
    if (hasEnded && line === '\n') continue;
    if (hasEnded) throw refusal(`goes on after its end, at line ${lineNumber}`);
    const record = objectIn(line);
    const isCutOff = !record && !line.endsWith('\n') && line.length <= MAX_RECORD_BYTES;
    if (isCutOff) break;
    if (!record) throw refusal(`is damaged at line ${lineNumber}: use another copy`);

    if (lineNumber === 1) {
      if (!READABLE_BACKUP_FORMATS.includes(record.format as number)) {
        throw refusal(`has format ${record.format}, and this release reads up to ${BACKUP_FORMAT}: upgrade kubedoh`);
      }
    } else if (record.type === 'end') {
      if (record.sha256 !== checksum.copy().digest('hex'))
        throw refusal('is damaged, as its checksum shows: use another copy');
      hasEnded = true;
    } else {
      yield record;
    }
    checksum.update(line);
  }
  if (lineNumber === 0) throw refusal('is empty');
  if (!hasEnded) throw refusal('is cut off before its end: use another copy');
}

function objectIn(line: string): Record<string, unknown> | undefined {
  try {
    const value = JSON.parse(line);
    return typeof value?.type === 'string' ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Yields each line with its newline. Unlike `readline`, it stops at a line that is too long to be a record. */
async function* linesOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let rest = Buffer.alloc(0);
  for await (const chunk of chunks) {
    rest = Buffer.concat([rest, chunk]);
    for (let end = rest.indexOf(NEWLINE); end >= 0; end = rest.indexOf(NEWLINE)) {
      yield rest.toString('utf8', 0, end + 1);
      rest = rest.subarray(end + 1);
    }
    if (rest.length > MAX_RECORD_BYTES) break;
  }
  if (rest.length > 0) yield rest.toString();
}

/** Yields the records of a new backup, and holds only a page of them at a time. */
export async function* downloadRecords(client: WorkerClient): AsyncGenerator<BackupRecord> {
  const { records, cursors } = await client.call('beginBackup');
  yield* records;
  for (let cursor = cursors.shift(); cursor; cursor = cursors.shift()) {
    const page = await client.call('readBackup', cursor);
    yield* page.records;
    cursors.unshift(...page.cursors);
  }
}

/** Uploads records, and switches the fleet over to them once they have all been read without an error. */
export async function restoreRecords(
  client: WorkerClient,
  records: AsyncIterable<object>,
  { force }: { force: boolean },
): Promise<RestoreOutcome> {
  let id: string | undefined;
  for await (const page of pagesOf(records)) {
    // The restore begins only now, so that a file which is plainly no backup does not disturb another restore.
    id ??= (await client.call('beginRestore', { format: BACKUP_FORMAT, force })).id;
    await client.call('stageRecords', { id, records: page as BackupRecord[] }).catch(explainRefusal);
  }
  if (!id) throw new Failure('the backup has no records. Nothing was changed.');
  for (;;) {
    const { outcome } = await client.call('finishRestore', { id }).catch(explainLostReply);
    if (outcome) return outcome;
  }
}

function explainRefusal(error: unknown): never {
  if (!isProblem(error, 'invalid')) throw error;
  throw new Failure(`the backup is damaged, or is newer than the Worker: ${error.message}. Nothing was changed.`);
}

function explainLostReply(error: unknown): never {
  if (!(error instanceof Failure)) throw error;
  throw new Failure(`${messageOf(error)}. If the restore took place, kubedoh events shows backup.restored.`);
}

async function* pagesOf(records: AsyncIterable<object>): AsyncGenerator<object[]> {
  let page: object[] = [];
  let bytes = 0;
  for await (const record of records) {
    const size = Buffer.byteLength(JSON.stringify(record));
    if (page.length > 0 && bytes + size > PAGE_BYTES) {
      yield page;
      page = [];
      bytes = 0;
    }
    page.push(record);
    bytes += size;
  }
  if (page.length > 0) yield page;
}
