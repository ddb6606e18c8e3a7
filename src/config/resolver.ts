import { z } from 'zod';
import { isWithin } from '../dns/name.ts';
import { API_VERSION, clusterDomain, clusterId, label, MAX_TTL, secureUrl } from './fields.ts';

const federation = z.strictObject({
  name: label.describe('The label in <service>.<namespace>.<name>.svc.<cluster domain>.'),
  domain: clusterDomain.describe('The domain that its CNAMEs point into.'),
  target: z.enum(['zone', 'zone-region']).default('zone').describe('Whether a CNAME names the region too.'),
  preferLocal: z.boolean().default(true).describe("Point to the cluster's own service while that is healthy."),
});

const publicKey = z
  .object({ kty: z.enum(['RSA', 'EC', 'OKP']) })
  .catchall(z.union([z.string().max(8192), z.boolean(), z.array(z.string().max(8192)).max(8)]))
  .refine((key) => !('d' in key), 'is a private key: give the public one');

const clusterIdentity = z
  .strictObject({
    cluster: clusterId,
    issuer: z.string().min(1).max(512).describe("The iss claim of the cluster's ServiceAccount tokens."),
    subject: z.string().min(1).max(512).describe('system:serviceaccount:<namespace>:<name>'),
    jwks: z
      .strictObject({ keys: z.array(publicKey).min(1).max(32) })
      .optional()
      .describe("The issuer's public keys."),
    jwksUri: secureUrl.optional().describe("Where the Worker can fetch the issuer's public keys."),
  })
  .refine(({ jwks, jwksUri }) => !jwks !== !jwksUri, 'needs jwks or jwksUri, and not both');

const ttl = z.int().min(0).max(MAX_TTL);

export const resolverConfig = z.strictObject({
  apiVersion: z.literal(API_VERSION),
  kind: z.literal('ResolverConfiguration'),
  fleetDomain: clusterDomain
    .refine((domain) => !['cluster.local', 'clusterset.local', 'arpa'].some((zone) => isWithin(domain, zone)), {
      error: 'cannot be in cluster.local, clusterset.local or arpa',
    })
    .default('fleet.internal')
    .describe('The zone of the names that clusters share.'),
  defaultCluster: clusterId.optional().describe('Answers for a domain that several clusters have, failing a home.'),
  freshnessSeconds: z.int().min(1).max(300).default(5).describe('How old a catalog may be when it answers.'),
  negativeTTL: ttl.default(5).describe('The TTL of NXDOMAIN and NODATA.'),
  sharedTTL: ttl.default(10).describe('The TTL of federation and fleet names.'),
  kvWritesPerDay: z.int().min(0).max(10_000_000).default(800).describe('The budget of checkpoints, per UTC day.'),
  anonymousQueries: z.boolean().default(false).describe('Resolve names for callers with no token.'),
  federations: z
    .array(federation)
    .max(64)
    .refine((list) => new Set(list.map(({ name }) => name)).size === list.length, 'names a federation twice')
    .default([]),
  upstreams: z.array(secureUrl).max(8).default([]).describe('DoH resolvers for outside names, tried in order.'),
  clusterIdentities: z
    .array(clusterIdentity)
    .max(1000)
    .default([])
    .describe('Which ServiceAccount tokens may push which cluster.'),
});

export type ResolverConfig = z.output<typeof resolverConfig>;
export type Federation = ResolverConfig['federations'][number];
export type ClusterIdentity = ResolverConfig['clusterIdentities'][number];

export function defaultResolverConfig(): ResolverConfig {
  return resolverConfig.parse({ apiVersion: API_VERSION, kind: 'ResolverConfiguration' });
}
