// The Registry's small records. Each is parsed with its schema when it is loaded, so a new field needs only a default.
// Renaming or reshaping a field needs a migration.

import { z } from 'zod';
import { probeReport } from '../../api/probes.ts';
import { storedResolverConfig } from '../../config/resolver.ts';
import {
  catalogVersion,
  parseStored,
  storedCluster,
  storedDrains,
  storedIdentity,
  storedOutage,
  storedRevision,
  storedSnapshot,
  storedToken,
} from '../../snapshot/catalog.ts';

/** Milliseconds since 1970. */
const time = z.number();
const count = z.int().default(0);

const meta = catalogVersion.extend({
  fleet: storedSnapshot.nullable().default(null),
  fleetChangedAt: time.nullable().default(null),
  /** The shard families that stored snapshots have been checked for, and merged into the fleet index by. */
  families: z.array(z.string()),
});

/** What the Registry knows of a cluster that the catalog leaves out, because it changes with every heartbeat. */
const contact = z.object({
  /** When the cluster last reported. */
  at: time.nullable().default(null),
  /** The Registry's uptime at that report. */
  uptime: z.number().default(0),
  changedAt: time.nullable().default(null),
  /** When the push that waits for confirmation was first held. */
  heldAt: time.optional(),
  /** What that push would lose, under the name of each reason to hold it. */
  heldFor: z.record(z.string(), z.string()).optional(),
  /** The last push that was refused or held. */
  refusal: z.object({ at: time, cause: z.string() }).optional(),
  /** The row of the last event about a refusal, into which those that are like it are folded. */
  refusalEvent: z.object({ id: z.number(), likeness: z.string(), at: time }).optional(),
  /** When a push was last noted as denied to a valid token, and to a caller without one. */
  deniedAt: z.object({ valid: time.optional(), invalid: time.optional() }).optional(),
  lease: z.object({ holder: z.string(), until: time, renewedAt: time.optional() }).optional(),
  /** Until this time, a push with another UID takes the id over. */
  adoptUntil: time.optional(),
  /** Set when part of the current revision is lost or unusable, so that the exporter is asked to send it again. */
  incomplete: z.boolean().optional(),
  /** This outlives `clusters remove`, so that a revision number is never used twice. */
  removedRevision: z.int().optional(),
  /** These are the drains that a cluster had when it was removed, which a restore must not end. */
  removedDrains: storedDrains.optional(),
  /** Set if a restore removed the cluster. Nobody has then ended its drains, so its next push brings them back. */
  keepsDrains: z.boolean().optional(),
});

const uptime = z.object({
  /** How long the Registry has been down in all, in milliseconds. */
  downtime: z.number().default(0),
  /** The last time that the Registry is known to have run. */
  awakeAt: time,
  /** A time at which a call is known to have got through. */
  calledAt: time.default(0),
  /** No time before this can be counted as downtime again. */
  countedUntil: time,
});

/** A job that talks to KV backs off while KV fails. */
const backoff = { notBefore: time.default(0), failures: count };

const publishing = z.object({
  /** For each dataset, the revision that the checkpoint under way is writing. */
  pending: z.record(z.string(), storedRevision).nullable().default(null),
  /** For each dataset, the manifests that KV's catalog may name. */
  published: z.record(z.string(), z.array(z.string())).default({}),
  /** The version of the catalog that KV holds. */
  version: count,
  /** The last version that the Registry has tried to write. KV can hold no later one, unless the Registry has forgotten. */
  attemptedVersion: count,
  /** The last version with a change that should not wait for the budget's pace. */
  urgentVersion: count,
  /** When the oldest change that KV lacks was made. */
  behindSince: time.nullable().default(null),
  ...backoff,
});

const budget = z.object({
  /** The day that `spent` counts the writes of, as days since 1970 in UTC. */
  day: count,
  spent: count,
  /** The writes that the steady pace had not yet paid for at `debtAt`. */
  debt: z.number().default(0),
  debtAt: time,
});

const collection = z.object({
  /** A search of KV for keys that an earlier Registry left behind. */
  sweep: z.object({ at: time, cursor: z.string().optional() }).nullable().default(null),
  /** A long backup or restore needs blobs that nothing refers to, so none is dropped before this time. */
  pausedUntil: time.default(0),
  ...backoff,
});

/** A dataset, which `owner` names, has this while some of its blobs may be unused. Collection looks at them no sooner than `at`. */
const collectionDue = z.object({ owner: z.string(), at: time });

/** The latest restore. What it has uploaded is in the `staged` table. */
const restore = z.object({
  id: z.string(),
  force: z.boolean(),
  startedAt: time,
  calledAt: time,
  phase: z.enum(['uploading', 'indexing', 'done']),
});

/** This exists only while the Registry is recovering, and it serves no call meanwhile. */
const recovery = z.object({
  /** When KV will have had time to settle. */
  readAt: time,
  /** After a failure, the alarm does not try again before `notBefore`. */
  ...backoff,
  /** The keys that KV turned out not to have. */
  lost: z.array(z.string()).default([]),
  /** The latest epoch that a caller has seen, which the new one must outrank. */
  seenEpoch: z.number().default(0),
});

/** During a recovery, this is the part of KV's catalog that starts at the character `at`. */
const recoveredText = z.object({ at: z.int(), text: z.string() });

/** What one replica last said of its probes. */
const storedReport = probeReport.extend({
  site: z.string(),
  /** This is when the Registry found that it had no connection from the replica. */
  goneAt: time.optional(),
});

/** The events of names tell of everything up to these conditions. */
const judged = z.object({
  outages: z.array(storedOutage),
  /** These are the clusters that are stale, or have any drain. */
  clusters: z.array(storedDrains.extend({ id: z.string(), stale: z.boolean() })).default([]),
});

/** The kinds in the `documents` table. There is one each of those before `cluster`, and the rest have ids. */
export const DOCUMENTS = {
  meta,
  config: storedResolverConfig,
  uptime,
  publishing,
  budget,
  collection,
  recovery,
  restore,
  queries: z.record(z.string(), z.number()),
  tokenUses: z.record(z.string(), time),
  outages: z.object({ list: z.array(storedOutage) }),
  judged,
  cluster: storedCluster,
  contact,
  collectionDue,
  identity: storedIdentity,
  probeReport: storedReport,
  recoveredText,
  token: storedToken,
};

export type DocumentKind = keyof typeof DOCUMENTS;
export type Documents = { [Kind in DocumentKind]: z.output<(typeof DOCUMENTS)[Kind]> };
export type StoredReport = Documents['probeReport'];
export type Contact = Documents['contact'];

/** A document in which the fields that have defaults may be left out. */
export type NewDocument<Kind extends DocumentKind> = z.input<(typeof DOCUMENTS)[Kind]>;

export function parseDocument<Kind extends DocumentKind>(kind: Kind, value: unknown): Documents[Kind] {
  return parseStored<unknown>(DOCUMENTS[kind], value, `the Registry's ${kind} document`) as Documents[Kind];
}
