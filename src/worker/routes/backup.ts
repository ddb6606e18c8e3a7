import { randomUUID } from 'node:crypto';
import * as backup from '../../api/backup.ts';
import { type App, endpoint } from './endpoint.ts';

export function addBackupRoutes(app: App): void {
  const post = (path: string, summary: string) => ({ method: 'post', path, summary, role: 'admin' }) as const;
  const { backupPage, restoreId } = backup;

  endpoint(app, { ...post('/v1/backup', 'Begin a backup'), result: backupPage }, (c) => c.var.registry.beginBackup());
  endpoint(
    app,
    { ...post('/v1/backup/pages', 'Read more of a backup'), body: backup.backupCursor, result: backupPage },
    (c, { body }) => c.var.registry.readBackup(body),
  );

  endpoint(
    app,
    {
      ...post('/v1/restores', 'Begin a restore, in place of any other'),
      body: backup.restoreRequest,
      result: restoreId,
    },
    (c, { body }) => c.var.registry.beginRestore({ ...body, id: randomUUID() }),
  );
  endpoint(
    app,
    {
      ...post('/v1/restores/{id}/records', "Upload a backup's records"),
      params: restoreId,
      body: backup.restoreRecords,
    },
    (c, { params, body }) => c.var.registry.stageRecords({ ...params, ...body }),
  );
  endpoint(
    app,
    {
      ...post('/v1/restores/{id}/finish', 'Replace the fleet with what was uploaded'),
      params: restoreId,
      result: backup.restoreProgress,
    },
    (c, { params }) => c.var.registry.finishRestore(params),
  );
}
