import { z } from 'zod';
import { isWithin } from '../dns/name.ts';
import {
  API_VERSION,
  clusterDomain,
  clusterId,
  isMasked,
  label,
  type ObjectOf,
  secureUrl,
  ttlSeconds,
} from './fields.ts';
import { checkHostConfig, hostZone, MAX_HOST_ZONES, MAX_RECORDS, RESERVED_ZONES, staticRecord } from './host-fields.ts';
import { regionList } from './regions.ts';

/** This many writes a day fit Cloudflare's free plan. */
const DEFAULT_KV_WRITES = 800;
const FREE_PLAN_ROWS = 100_000;
const MAX_KV_WRITES = 10_000_000;

const publicKey = z
  .object({ kty: z.enum(['RSA', 'EC', 'OKP']) })
  .catchall(z.union([z.string().max(8192), z.boolean(), z.array(z.string().max(8192)).max(8)]))
  .refine((key) => !('d' in key), 'is a private key: give the public one');

function federation(object: ObjectOf) {
  return object({
    name: label.describe('The label in <service>.<namespace>.<name>.svc.<cluster domain>.'),
    domain: clusterDomain.describe('The domain that its CNAMEs point into.'),
    target: z.enum(['zone', 'zone-region']).default('zone').describe('Whether a CNAME names the region too.'),
    preferLocal: z.boolean().default(true).describe("Point to the cluster's own service while that is healthy."),
  });
}

export function identityFields(object: ObjectOf) {
  return object({
    cluster: clusterId,
    issuer: z.string().min(1).max(512).describe("The iss claim of the cluster's ServiceAccount tokens."),
    subject: z.string().min(1).max(512).describe('system:serviceaccount:<namespace>:<name>'),
    proxySubject: z.string().min(1).max(512).optional().describe('The ServiceAccount of the proxy, which cannot push.'),
    proxyRole: z.enum(['query', 'replica']).optional().describe('The role of proxySubject; by default, query.'),
    jwks: object({ keys: z.array(publicKey).min(1).max(32) })
      .optional()
      .describe("The issuer's public keys."),
    jwksUri: secureUrl.optional().describe("Where the Worker can fetch the issuer's public keys."),
  });
}

function clusterIdentity(object: ObjectOf) {
  return identityFields(object).refine(
    ({ jwks, jwksUri }) => !jwks !== !jwksUri,
    'needs jwks or jwksUri, and not both',
  );
}

/**
 * `object` decides what becomes of unknown fields. Stored configs are read with these same rules, so a rule may never
 * get stricter here: a new check belongs in the Registry's `applyConfig`.
 */
function resolverConfigSchema(object: ObjectOf) {
  return object({
    apiVersion: z.literal(API_VERSION),
    kind: z.literal('ResolverConfiguration'),
    fleetDomain: clusterDomain
      .refine((domain) => !RESERVED_ZONES.some((zone) => isWithin(domain, zone)), {
        error: 'cannot be in cluster.local, clusterset.local or arpa',
      })
      .default('fleet.internal')
      .describe('The zone of the names that clusters share.'),
    defaultCluster: clusterId.optional().describe('Answers for a domain that several clusters have, failing a home.'),
    freshnessSeconds: z.int().min(1).max(300).default(5).describe('How old a catalog may be when it answers.'),
    negativeTTL: ttlSeconds.default(5).describe('The TTL of NXDOMAIN and NODATA.'),
    sharedTTL: ttlSeconds.default(10).describe('The TTL of federation and fleet names.'),
    kvWritesPerDay: z
      .int()
      .min(0)
      .max(MAX_KV_WRITES)
      .default(DEFAULT_KV_WRITES)
      .describe('The budget of checkpoints, per UTC day.'),
    registryRowsPerDay: z
      .int()
      .min(0)
      .default(FREE_PLAN_ROWS)
      .describe('The rows that the Registry may write in a UTC day, for warnings only. 0 means no limit.'),
    anonymousQueries: z.boolean().default(false).describe('Resolve names for callers with no token.'),
    federations: z
      .array(federation(object))
      .max(64)
      .refine((list) => new Set(list.map(({ name }) => name)).size === list.length, 'names a federation twice')
      .default([]),
    upstreams: z.array(secureUrl).max(8).default([]).describe('DoH resolvers for outside names, tried in order.'),
    clusterIdentities: z
      .array(clusterIdentity(object))
      .max(1000)
      .default([])
      .describe('Which ServiceAccount tokens may push which cluster, and which may query from it.'),
    hostZones: z
      .array(hostZone(object))
      .max(MAX_HOST_ZONES)
      .default([])
      .describe('The domains in which the hostnames of Ingresses, routes and annotations are served.'),
    records: z.array(staticRecord(object)).max(MAX_RECORDS).default([]).describe('Fixed records in the host zones.'),
    probes: z.boolean().default(true).describe('Set this to false to stop and ignore all probes.'),
    steerByLocation: z
      .boolean()
      .default(false)
      .describe('Let the policy nearest send a client with no home cluster to the closest region.'),
    regions: regionList(object).default([]).describe('Where regions are, beside those of AWS, GCP and Azure.'),
  });
}

type Subjects = { issuer: string; subject: string; proxySubject?: string | undefined };

/** The proxy takes packets from every pod, so its token must never be one that can push. This finds those that could. */
export function proxiesThatCouldPush<Identity extends Subjects>(identities: Identity[]): Identity[] {
  const pushers = new Set(identities.map(({ issuer, subject }) => JSON.stringify([issuer, subject])));
  return identities.filter(({ issuer, proxySubject }) => pushers.has(JSON.stringify([issuer, proxySubject])));
}

function checkProxySubjects({ clusterIdentities }: { clusterIdentities: Subjects[] }, context: z.RefinementCtx): void {
  for (const identity of proxiesThatCouldPush(clusterIdentities)) {
    context.addIssue({
      code: 'custom',
      path: ['clusterIdentities', clusterIdentities.indexOf(identity), 'proxySubject'],
      message: 'is also a subject, which may push: give the proxy a ServiceAccount of its own',
    });
  }
}

/** Only an admin is shown these URLs whole. Applying what others are shown would put asterisks in place of secrets. */
function checkNothingIsMasked(
  config: { upstreams: string[]; clusterIdentities: { jwksUri?: string | undefined }[] },
  context: z.RefinementCtx,
): void {
  const check = (url: string | undefined, ...path: (string | number)[]): void => {
    if (!isMasked(url)) return;
    const message = 'is masked (***): give the real URL, which kubedoh config get shows to an admin token';
    context.addIssue({ code: 'custom', path, message });
  };
  for (const [at, url] of config.upstreams.entries()) check(url, 'upstreams', at);
  for (const [at, { jwksUri }] of config.clusterIdentities.entries())
    check(jwksUri, 'clusterIdentities', at, 'jwksUri');
}

/** A config as people write it, where an unknown field is a mistake. */
export const resolverConfig = resolverConfigSchema(z.strictObject)
  .superRefine(checkHostConfig)
  .superRefine(checkProxySubjects);

/** A masked config can be compared with the live one, but not applied. */
export const applicableConfig = resolverConfig.superRefine(checkNothingIsMasked);

/** A config as it was stored. An unknown field comes from a later release, and is dropped. */
export const storedResolverConfig = resolverConfigSchema(z.object as ObjectOf);

export type ResolverConfig = z.output<typeof resolverConfig>;
export type Federation = ResolverConfig['federations'][number];
export type ClusterIdentity = ResolverConfig['clusterIdentities'][number];

export function defaultResolverConfig(): ResolverConfig {
  return resolverConfig.parse({ apiVersion: API_VERSION, kind: 'ResolverConfiguration' });
}

export function changedFields(before: ResolverConfig, after: ResolverConfig): (keyof ResolverConfig)[] {
  const fields = Object.keys(resolverConfig.shape) as (keyof ResolverConfig)[];
  return fields.filter((field) => JSON.stringify(before[field]) !== JSON.stringify(after[field]));
}

/**
 * Gives the KV writes that a day may take. Where KV has no quota, the default is lifted. Every stored config spells its
 * defaults out, so the default can be told only by its value.
 */
export function kvBudget({ kvWritesPerDay }: ResolverConfig, hasNoQuota: boolean | undefined): number {
  return hasNoQuota && kvWritesPerDay === DEFAULT_KV_WRITES ? MAX_KV_WRITES : kvWritesPerDay;
}

/** Gives the rows that the Registry may write in a day, or 0 for no limit. The default is lifted as KV's is. */
export function rowBudget({ registryRowsPerDay }: ResolverConfig, hasNoQuota: boolean): number {
  return hasNoQuota && registryRowsPerDay === FREE_PLAN_ROWS ? 0 : registryRowsPerDay;
}
