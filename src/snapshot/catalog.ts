import { z } from 'zod';
import { describeIssues } from '../base/validation.ts';
import type { ObjectOf } from '../config/fields.ts';
import { identityFields, storedResolverConfig } from '../config/resolver.ts';
import { KV_FORMAT, plainTokenHash } from './formats.ts';
import { storedFacts } from './manifest.ts';

/** The fleet index is stored as a cluster's snapshot is, under a dataset that no cluster id can be. */
export const FLEET = '_fleet';

export const CATALOG_KEY = 'catalog';
export const BLOB_PREFIX = 'blob/';

/** This is how long a KV write may take to reach every location. */
export const KV_SPREAD_MS = 60_000;

export function blobKey(dataset: string, hash: string): string {
  return `${BLOB_PREFIX}${dataset}/${hash}`;
}

export const ROLES = ['query', 'replica', 'push', 'metrics', 'view', 'operator', 'admin'] as const;

/** A role is also the name of what it permits. */
export type Role = (typeof ROLES)[number];

// What was stored is parsed with these schemas when it is loaded. Give every new field a default, so that what an
// earlier release stored still opens.

export const drainTerms = z.object({
  /** This is for operators, and must never reach a DNS reply. */
  reason: z.string().optional(),
  /** The Registry ends the drain at this time. Replicas never end one by their own clocks. */
  until: z.number().optional(),
  since: z.number().optional(),
});

export const nameDrain = drainTerms.extend({
  kind: z.enum(['service', 'hostname']),
  /** This is `<service>.<namespace>`, a hostname or a wildcard. */
  name: z.string(),
});

export type DrainTerms = z.output<typeof drainTerms>;
export type NameDrain = z.output<typeof nameDrain>;
export type DrainedName = Pick<NameDrain, 'kind' | 'name'>;

export const storedRevision = z.object({ revision: z.int(), manifest: z.string() });

export const storedSnapshot = storedRevision.extend({
  /** The revisions that KV holds whole, newest first. The older ones cover the time that the newest takes to spread. */
  checkpoints: z.array(storedRevision.extend({ at: z.number() })).default([]),
});

export const storedCluster = storedSnapshot.extend({
  id: z.string(),
  facts: storedFacts,
  /** The UID of the cluster's kube-system namespace, which tells it from another cluster with the same id. */
  uid: z.string().nullable().default(null),
  intervalSeconds: z.number(),
  stale: z.boolean().default(false),
  drained: z.boolean().default(false),
  drainTerms: drainTerms.optional(),
  drainedNames: z.array(nameDrain).optional(),
  /** Set while the fleet index may lack some of the cluster's rows, which were lost with an earlier Registry. */
  sharedRowsLost: z.boolean().optional(),
});

export const storedDrains = storedCluster.pick({ drained: true, drainTerms: true, drainedNames: true });
export type Drains = z.output<typeof storedDrains>;

export const storedToken = z.object({
  id: z.string(),
  hash: z.string().overwrite(plainTokenHash),
  role: z.enum(ROLES),
  cluster: z.string().nullable().default(null),
  name: z.string().nullable().default(null),
  /** If this is set, the token sees only the namespaces that fit one of these patterns. */
  namespaces: z.array(z.string()).optional(),
  createdAt: z.number().default(0),
  createdBy: z.string().optional(),
  expiresAt: z.number().nullable().default(null),
});

/** What `clusters join` registers. It is a record of its own, because it exists before the cluster's first push. */
export const storedIdentity = identityFields(z.object as ObjectOf).extend({
  /** The UID of the kube-system namespace of the cluster that joined. */
  uid: z.string(),
});

/** A probe that is down. */
export const storedOutage = z.object({
  probe: z.string(),
  /** This is when the first of its failures was seen. */
  since: z.number(),
  cause: z.string(),
  /** These are the first few of the sites that see it fail. */
  sites: z.array(z.string()),
  cluster: z.string().optional(),
  /** This is set if only one namespace's names use the probe. */
  namespace: z.string().optional(),
});
export type Outage = z.output<typeof storedOutage>;

export const catalogVersion = z.object({
  /** The epoch rises when a lost Registry is replaced, so that the new one's catalogs outrank all earlier ones. */
  epoch: z.number(),
  version: z.int(),
  /** When this version was made. A Registry that has gone back in time makes the same version again, at another time. */
  madeAt: z.number().default(0),
});

const storedCatalog = z.object({
  format: z.int(),
  ...catalogVersion.shape,
  config: storedResolverConfig,
  clusters: z.array(storedCluster).default([]),
  fleet: storedSnapshot.nullable().default(null),
  tokens: z.array(storedToken).default([]),
  identities: z.array(storedIdentity).default([]),
  outages: z.array(storedOutage).default([]),
  /** Only the copy that is fed to proxies has this, in place of the upstreams' URLs. */
  hasUpstreams: z.boolean().optional(),
  /** Only KV's copy has these hashes, for recovery. */
  revokedTokens: z.array(z.string()).optional(),
});

export type Revision = z.output<typeof storedRevision>;
export type Stored = z.output<typeof storedSnapshot>;
export type Checkpoint = Stored['checkpoints'][number];
export type Cluster = z.output<typeof storedCluster>;
export type Token = z.output<typeof storedToken>;
export type JoinedIdentity = z.output<typeof storedIdentity>;
export type CatalogVersion = z.output<typeof catalogVersion>;
export type Catalog = z.output<typeof storedCatalog>;

export function versionOf({ epoch, version, madeAt }: CatalogVersion): CatalogVersion {
  return { epoch, version, madeAt };
}

export function isSameVersion(a: CatalogVersion | undefined, b: CatalogVersion): boolean {
  return a?.epoch === b.epoch && a.version === b.version && a.madeAt === b.madeAt;
}

export function compareVersions(a: Omit<CatalogVersion, 'madeAt'>, b: Omit<CatalogVersion, 'madeAt'>): number {
  return a.epoch - b.epoch || a.version - b.version;
}

export function parseCatalog(text: string): Catalog {
  const catalog = JSON.parse(text) as { format: number };
  if (catalog.format > KV_FORMAT) {
    throw new Error(`the catalog has format ${catalog.format}, and this release reads ${KV_FORMAT}: upgrade it`);
  }
  return parseStored(storedCatalog, catalog, 'the catalog');
}

/** What turns one version of the catalog into a later one. */
export interface CatalogChanges {
  fields: Record<string, unknown>;
  clusters: Cluster[];
  /** These are all the clusters, in order. They are listed only if one has come or gone. */
  ids?: string[];
}

/** Gives a new catalog, which shares with `base` every part that has not changed. */
export function withChanges(base: Catalog, text: string): Catalog {
  const { fields, clusters, ids = base.clusters.map(({ id }) => id) } = JSON.parse(text) as CatalogChanges;
  const catalog: Record<string, unknown> = { ...base };
  for (const [field, schema] of Object.entries(storedCatalog.shape)) {
    if (field in fields) catalog[field] = parseStored<unknown>(schema, fields[field], 'the catalog');
  }
  const changed = parseStored(storedCatalog.shape.clusters, clusters, 'the catalog');
  const byId = new Map([...base.clusters, ...changed].map((cluster) => [cluster.id, cluster]));
  return { ...(catalog as Catalog), clusters: ids.map((id) => byId.get(id) as Cluster) };
}

/** Reads a stored value, and fills in the defaults of fields that are newer than it. */
export function parseStored<Value>(schema: z.ZodType<Value>, value: unknown, what: string): Value {
  const result = schema.safeParse(value);
  if (!result.success) throw new Error(`${what} is damaged: ${describeIssues(result.error)}`);
  return result.data;
}

/** A dataset is anything that has shards: each cluster, and the fleet index. */
export interface NamedDataset {
  dataset: string;
  stored: Stored;
}

export function datasetsIn({ clusters, fleet }: Pick<Catalog, 'clusters' | 'fleet'>): NamedDataset[] {
  const datasets: NamedDataset[] = clusters.map((cluster) => ({ dataset: cluster.id, stored: cluster }));
  return fleet ? [...datasets, { dataset: FLEET, stored: fleet }] : datasets;
}

export function stateOf({ drained, stale }: Pick<Cluster, 'drained' | 'stale'>): 'drained' | 'stale' | 'active' {
  if (drained) return 'drained';
  return stale ? 'stale' : 'active';
}

export function isExpired({ expiresAt }: Pick<Token, 'expiresAt'>, now: number): boolean {
  return expiresAt !== null && now >= expiresAt;
}
