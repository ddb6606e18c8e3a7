// The records of a backup, and the requests that carry them. The records say what is true of a fleet, and nothing of
// how the Registry stores it. Every later release must read them, so a new field needs a default and none may be
// renamed.

import { z } from 'zod';
import { clusterId, label } from '../config/fields.ts';
import { storedResolverConfig } from '../config/resolver.ts';
import { drainTerms, nameDrain, ROLES, storedIdentity, storedToken } from '../snapshot/catalog.ts';
import { hostnameKey } from '../snapshot/families/hostnames.ts';
import { addressOrHostname } from '../snapshot/families/shared.ts';
import { BACKUP_FORMAT, plainTokenHash, READABLE_BACKUP_FORMATS } from '../snapshot/formats.ts';
import { serviceKey } from '../snapshot/rows.ts';
import { mention } from '../snapshot/warnings.ts';
import { configRevision } from './admin.ts';
import { hash, MAX_BODY_BYTES } from './push.ts';

/** Milliseconds since 1970, up to the year 2200. */
const time = z.number().min(0).max(Date.UTC(2200, 0));

const claim = { cluster: clusterId, claim: z.int().min(1), since: z.number(), reservedUntil: time.optional() };

/** What the fleet remembers of one name, and no snapshot says. Other fields of the index's rows are dropped. */
export const ownershipRecord = z.discriminatedUnion('family', [
  z.object({
    type: z.literal('ownership'),
    family: z.literal('labels'),
    key: label,
    facts: z.array(z.object({ ...claim, service: serviceKey })),
  }),
  z.object({
    type: z.literal('ownership'),
    family: z.literal('hostnames'),
    key: hostnameKey,
    facts: z.array(
      z.object({
        ...claim,
        namespace: label,
        object: z.string(),
        type: z.enum(['CNAME', 'TXT', 'SRV', 'MX']).optional(),
        oneLabel: z.literal(true).optional(),
        admission: z.enum(['pending', 'waiting']).optional(),
        found: z.array(z.string()).optional(),
        isDue: z.literal(true).optional(),
      }),
    ),
  }),
  z.object({
    type: z.literal('ownership'),
    family: z.literal('shared'),
    key: serviceKey,
    facts: z.array(
      z.object({
        cluster: clusterId,
        last: z.array(addressOrHostname),
        heldUntil: time.optional(),
        moved: z.object({ from: z.array(addressOrHostname), at: time }).optional(),
      }),
    ),
  }),
]);

const event = z.object({
  type: z.string(),
  cluster: z.string().optional(),
  name: z.string().optional(),
  namespace: z.string().optional(),
  message: z.string(),
  mentions: z.array(mention).optional(),
  actor: z.string().nullable(),
  isObserved: z.literal(true).optional(),
  standIn: z.string().optional(),
  byProbe: z.literal(true).optional(),
  repeats: z.object({ times: z.int(), lastAt: time }).optional(),
});

const backupRecord = z.discriminatedUnion('type', [
  z.object({ type: z.literal('fleet'), takenAt: time, epoch: time, version: z.int().min(0) }),
  z.object({ type: z.literal('config'), config: storedResolverConfig }),
  z.object({ type: z.literal('configRevision'), summary: configRevision, config: storedResolverConfig }),
  z.object({
    type: z.literal('token'),
    token: storedToken.extend({ createdAt: time, expiresAt: time.nullable() }),
    lastUsedAt: time.optional(),
  }),
  z.object({ type: z.literal('identity'), identity: storedIdentity }),
  z.object({ type: z.literal('revokedToken'), hash: z.string().overwrite(plainTokenHash) }),
  z.object({
    type: z.literal('cluster'),
    id: clusterId,
    revision: z.int().min(1),
    manifest: hash,
    uid: z.string().nullable(),
    intervalSeconds: z.number().min(1),
    stale: z.boolean(),
    drained: z.boolean(),
    drainTerms: drainTerms.optional(),
    drainedNames: z.array(nameDrain).optional(),
    reportedAt: time.nullable(),
    changedAt: time.nullable(),
  }),
  // A snapshot is held as its exporter pushed it, since every release takes every earlier push format.
  z.object({ type: z.literal('manifest'), cluster: clusterId, text: z.string() }),
  z.object({ type: z.literal('shard'), cluster: clusterId, hash, text: z.string() }),
  ownershipRecord,
  z.object({
    type: z.literal('events'),
    /** Events that happened together share this time. Many of them take several records, numbered by `part`. */
    microseconds: z
      .int()
      .min(0)
      .max(Date.UTC(2200, 0) * 1000),
    part: z.int().min(0),
    events: z.array(event).min(1),
  }),
]);

export type BackupRecord = z.output<typeof backupRecord>;
export type RecordOf<Type extends BackupRecord['type']> = Extract<BackupRecord, { type: Type }>;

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
  format: z.literal(READABLE_BACKUP_FORMATS, `this Worker reads backups up to format ${BACKUP_FORMAT}: upgrade it`),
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
