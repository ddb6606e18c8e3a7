import { z } from 'zod';
import { clusterId } from '../config/fields.ts';
import { ROLES } from '../snapshot/catalog.ts';
import { BACKUP_FORMAT } from '../snapshot/formats.ts';
import { backupRecord } from './backup-records.ts';
import { MAX_BODY_BYTES } from './push.ts';
import { hash } from './push-schemas.ts';

/** Records travel about this much at a time, which keeps each request's CPU time small. */
export const PAGE_BYTES = 128 * 1024;
/** One record must fit in a request, with the fields around it. */
export const MAX_RECORD_BYTES = MAX_BODY_BYTES - 256;

const position = z.int().min(0);

/** A part of a backup that is still to be read. It names data that cannot change, so pushes do not disturb it. */
const backupPart = z.discriminatedUnion('of', [
  z.object({ of: z.literal('snapshot'), cluster: clusterId, manifest: hash, from: position }),
  z.object({ of: z.literal('ownership'), manifest: hash, from: position }),
  z.object({ of: z.literal('events'), last: position, from: position }),
  z.object({ of: z.literal('configRevisions'), last: position, from: position }),
  z.object({ of: z.literal('revokedTokens'), last: position, from: position }),
]);

export const backupCursor = z.object({ takenAt: z.number(), part: backupPart });

export const backupPage = z.object({
  records: z.array(backupRecord),
  cursors: z.array(backupCursor).describe('Send each of these to /v1/backup/pages, for more records.'),
});

export const restoreRequest = z.strictObject({
  format: z.literal(BACKUP_FORMAT, `this Worker reads backups of format ${BACKUP_FORMAT}: upgrade it`),
  force: z.boolean().default(false).describe('Replace the fleet even if clusters have pushed to it.'),
});

export const restoreId = z.object({ id: z.string().max(64) });
export const restoreRecords = z.strictObject({ records: z.array(backupRecord).min(1) });

const tokenList = z.array(
  z.object({ id: z.string(), role: z.enum(ROLES), cluster: z.string().nullable(), name: z.string().nullable() }),
);

const restoreOutcome = z.object({
  takenAt: z.iso.datetime(),
  clusters: z.array(z.string()),
  clustersRemoved: z.array(z.string()),
  identitiesBroughtBack: z.array(z.string()).describe('The clusters whose identity was missing here, or differed.'),
  identitiesRemoved: z.array(z.string()).describe('The clusters that must join again.'),
  tokensBroughtBack: tokenList.describe('These were not valid here before the restore.'),
  tokensStillRevoked: tokenList.describe('The backup has these, but they have been revoked here.'),
  tokensRemoved: tokenList.describe('The backup does not have these.'),
  tokensKept: tokenList.describe("The caller's own token, if the backup does not have it."),
});

export const restoreProgress = z.object({
  outcome: restoreOutcome.nullable().describe('While this is null, nothing has changed: call again.'),
});

export type BackupPart = z.output<typeof backupPart>;
export type BackupCursor = z.output<typeof backupCursor>;
export type BackupPage = z.output<typeof backupPage>;
export type RestoreRequest = z.output<typeof restoreRequest>;
export type RestoreId = z.output<typeof restoreId>;
export type RestoreRecords = z.output<typeof restoreRecords>;
export type RestoreOutcome = z.output<typeof restoreOutcome>;
export type RestoreProgress = z.output<typeof restoreProgress>;
