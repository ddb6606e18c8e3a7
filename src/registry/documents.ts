import type { QueryCounts } from '../api/registry.ts';
import type { ResolverConfig } from '../config/resolver.ts';
import type { CatalogVersion, Cluster, Revision, Stored, Token } from '../snapshot/catalog.ts';

export interface Meta extends CatalogVersion {
  format: number;
  config: ResolverConfig;
  fleet: Stored | null;
  fleetChangedAt: number | null;
}

/** What the Registry knows of a cluster that the catalog leaves out, because it changes with every heartbeat. */
export interface Contact {
  at: number | null;
  /** The Registry's uptime at the last contact. */
  uptime: number;
  changedAt: number | null;
  /** When a mass deletion was first held. */
  heldAt?: number | undefined;
  lease?: { holder: string; until: number } | undefined;
  /** Until this time, a push with another UID takes the id over. */
  adoptUntil?: number | undefined;
  /** Some of the current revision was lost with an earlier Registry. */
  incomplete?: boolean | undefined;
  /** Outlives `clusters remove`, so that a revision number is never used twice. */
  removedRevision?: number | undefined;
}

export interface Uptime {
  downtime: number;
  /** The last time that the Registry is known to have run. */
  awakeAt: number;
  /** No time before this can be counted as downtime again. */
  countedUntil: number;
}

export interface Publishing {
  /** By owner: the revisions that the checkpoint under way is writing. */
  pending: Record<string, Revision> | null;
  /** By owner: the manifests that KV's catalog may name. */
  published: Record<string, string[]>;
  /** The catalog version that KV holds. */
  version: number;
  /** The last version with a change that should not wait for the budget's pace. */
  urgentVersion: number;
  /** When the oldest change that KV lacks was made. */
  behindSince: number | null;
  notBefore: number;
  failures: number;
}

export interface Budget {
  /** Days since 1970, in UTC. */
  day: number;
  spent: number;
  /** Writes that the steady pace has not yet paid for, as of `debtAt`. */
  debt: number;
  debtAt: number;
}

export interface Collection {
  notBefore: number;
  failures: number;
  /** A search of KV for keys that an earlier Registry left behind. */
  sweep: { at: number; cursor?: string | undefined } | null;
}

export interface Adoption {
  readAt: number;
  /** KV's catalog, once it has had time to settle. */
  catalog?: string;
  /** Keys that KV turned out not to have. */
  lost: string[];
}

/** The documents in the `documents` table, by kind. Clusters, contacts and tokens have ids; the rest are single. */
export interface Documents {
  meta: Meta;
  uptime: Uptime;
  publishing: Publishing;
  budget: Budget;
  collection: Collection;
  adoption: Adoption;
  queries: QueryCounts;
  cluster: Cluster;
  contact: Contact;
  token: Token;
}
