import type { ResolverConfig } from '../config/resolver.ts';
import { KV_FORMAT } from './formats.ts';
import type { Facts } from './manifest.ts';

/** The fleet index is stored as a cluster's snapshot is, under an owner that no cluster id can be. */
export const FLEET = '_fleet';

export const CATALOG_KEY = 'catalog';
export const BLOB_PREFIX = 'blob/';

/** How long a KV write may take to reach every location. */
export const KV_SPREAD_MS = 60_000;

export function blobKey(owner: string, hash: string): string {
  return `${BLOB_PREFIX}${owner}/${hash}`;
}

export interface Revision {
  revision: number;
  manifest: string;
}

export interface Checkpoint extends Revision {
  at: number;
}

export interface Stored extends Revision {
  /** Revisions that were written to KV whole, newest first. The older ones cover the time that it takes to spread. */
  checkpoints: Checkpoint[];
}

export interface Cluster extends Stored {
  id: string;
  facts: Facts;
  uid: string | null;
  intervalSeconds: number;
  stale: boolean;
  drained: boolean;
}

export const ROLES = ['query', 'push', 'view', 'admin'] as const;

/** A role is also the name of what it permits. */
export type Role = (typeof ROLES)[number];

export interface Token {
  id: string;
  hash: string;
  role: Role;
  cluster: string | null;
  name: string | null;
  createdAt: number;
  expiresAt: number | null;
}

export interface CatalogVersion {
  /** Rises when a lost Registry is replaced, so that its catalogs outrank all earlier ones. */
  epoch: number;
  version: number;
}

export interface Catalog extends CatalogVersion {
  format: number;
  config: ResolverConfig;
  clusters: Cluster[];
  fleet: Stored | null;
  tokens: Token[];
}

export function compareVersions(a: CatalogVersion, b: CatalogVersion): number {
  return a.epoch - b.epoch || a.version - b.version;
}

export function parseCatalog(text: string): Catalog {
  const catalog = JSON.parse(text) as Catalog;
  if (catalog.format !== KV_FORMAT)
    throw new Error(`the catalog has format ${catalog.format}; this release reads ${KV_FORMAT}`);
  return catalog;
}

export function stateOf({ drained, stale }: Pick<Cluster, 'drained' | 'stale'>): 'drained' | 'stale' | 'active' {
  if (drained) return 'drained';
  return stale ? 'stale' : 'active';
}

export function isExpired({ expiresAt }: Pick<Token, 'expiresAt'>, now: number): boolean {
  return expiresAt !== null && now >= expiresAt;
}
