import { type BackupRecord, PAGE_BYTES, type RestoreOutcome } from '../api/backup.ts';
import { isProblem } from '../api/problem.ts';
import { Failure, messageOf } from '../base/errors.ts';
import type { WorkerClient } from '../node/worker-client.ts';
import { BACKUP_FORMAT } from '../snapshot/formats.ts';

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
