import { z } from 'zod';
import { clusterId, label } from '../config/fields.ts';
import { storedResolverConfig } from '../config/resolver.ts';
import { storedIdentity, storedToken } from '../snapshot/catalog.ts';
import { drainTerms, nameDrain } from '../snapshot/drains.ts';
import { plainTokenHash } from '../snapshot/earlier-formats.ts';
import { hostnameKey } from '../snapshot/families/hostnames.ts';
import { addressOrHostname } from '../snapshot/families/shared.ts';
import { serviceKey } from '../snapshot/rows.ts';
import { configRevision } from './config-history.ts';
import { hash } from './push-schemas.ts';

// The records of a backup. They say what is true of a fleet, and nothing of how the Registry stores it.
// Every later release must read them, so a new field needs a default and none may be renamed.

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
  actor: z.string().nullable(),
  isObserved: z.literal(true).optional(),
  repeats: z.object({ times: z.int(), lastAt: time }).optional(),
});

export const backupRecord = z.discriminatedUnion('type', [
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
