// The requests and replies with which a fleet is run: tokens, clusters, identities and the config.

import { createHmac, randomBytes } from 'node:crypto';
import { z } from 'zod';
import { clusterId, labelGlob, POD_MODES, ROUTABLE } from '../config/fields.ts';
import { identityFields } from '../config/resolver.ts';
import { ROLES } from '../snapshot/catalog.ts';
import { drainInfo, nameDrainInfo } from './names.ts';
import { warning } from './push.ts';

const time = z.iso.datetime();

/** Every token's patterns are in the catalog, which every isolate reads whole. */
const MAX_TOKEN_NAMESPACES = 256;

export const tokenRequest = z
  .strictObject({
    role: z.enum(ROLES),
    cluster: clusterId.optional(),
    namespaces: z.array(labelGlob).min(1).max(MAX_TOKEN_NAMESPACES).optional(),
    name: z
      .string()
      .regex(/^\P{C}{1,128}$/u, 'must be 1 to 128 printable characters')
      .optional(),
    expiresInSeconds: z
      .number()
      .min(1)
      .max(3650 * 86_400)
      .optional(),
  })
  .refine(({ role, cluster }) => role !== 'push' || cluster, { path: ['cluster'], error: 'a push token needs one' })
  .refine(({ role, namespaces }) => !namespaces || role === 'query' || role === 'view', {
    path: ['namespaces'],
    error: 'only a query or view token can be limited to namespaces',
  });

export const tokenInfo = z.object({
  id: z.string(),
  role: z.enum(ROLES),
  cluster: z.string().nullable(),
  namespaces: z.array(z.string()).nullable().describe('The token sees only these, if there are any.'),
  name: z.string().nullable(),
  createdAt: time,
  createdBy: z.string().nullable(),
  lastUsedAt: time.nullable().describe('This may be up to two hours behind.'),
  expiresAt: time.nullable(),
});

export const newToken = tokenInfo.extend({ token: z.string().describe('Shown this once.') });

export const clusterSummary = z.object({
  id: z.string(),
  revision: z.int(),
  state: z.enum(['active', 'stale', 'drained']),
  stale: z.boolean(),
  drained: z.boolean(),
  drain: drainInfo.nullable().describe('Set while the cluster is drained.'),
  domains: z.array(z.string()),
  domainSource: z.string(),
  region: z.string().nullable(),
  regions: z.array(z.string()).describe('Every region that the cluster has nodes in. `region` is the first.'),
  zone: z.string().nullable(),
  zones: z.array(z.string()),
  network: z.string(),
  routable: z.enum(ROUTABLE),
  pods: z.enum(POD_MODES),
  ttl: z.int(),
  uid: z.string().nullable(),
  intervalSeconds: z.number(),
  lastContact: time.nullable(),
  changedAt: time.nullable(),
  checkpointRevision: z.int().nullable(),
  watcher: z.string().nullable().describe('Who holds the lease.'),
  lastRefusal: z.object({ time, cause: z.string() }).nullable().describe('The last push that was refused or held.'),
  counts: z.record(z.string(), z.int()),
  warningCount: z.int(),
});

export const clusterDetail = clusterSummary.extend({
  warnings: z.array(warning),
  drainedNames: z.array(nameDrainInfo).describe('Those that `names drain` has drained.'),
  neverReached: z.array(z.string()).describe('The probes of its addresses that no replica has seen answer.'),
  badCertificates: z.array(z.object({ probe: z.string(), cause: z.string() })),
});

export const clusterDns = z.object({
  cluster: z.string(),
  domains: z.array(z.string()),
  source: z.string().describe('Where the domains came from.'),
  fleetDomain: z.string().describe("The cluster's own zone under the fleet domain."),
  search: z.array(z.string()).describe("A pod's search list."),
  ndots: z.int(),
});

export const namePage = z.object({
  names: z.array(z.object({ name: z.string(), cluster: z.string(), namespace: z.string(), service: z.string() })),
  next: z.string().nullable().describe('Pass this as `after` for the next page.'),
  matches: z.int().describe('How many services match from `after` on, in the clusters that this request searched.'),
  unsearched: z
    .string()
    .nullable()
    .describe('The first cluster that was not searched. For a total, pass it as `after` and add up `matches`.'),
});

export type TokenInfo = z.output<typeof tokenInfo>;
export type NewToken = z.output<typeof newToken>;
export type ClusterSummary = z.output<typeof clusterSummary>;
export type ClusterDetail = z.output<typeof clusterDetail>;
export type NamePage = z.output<typeof namePage>;

const serveTls = z.object({
  port: z.int(),
  host: z.string().nullable().describe('Set if TLS has an address of its own, apart from that of plain HTTP.'),
  names: z.array(z.string()).describe('The names and addresses that the certificate is for.'),
  certificate: z.string().nullable().describe('The certificate as PEM, if it is self-signed.'),
});

export const clientInfo = z.object({
  role: z.enum(ROLES).describe("The caller's role."),
  home: z.string().nullable().describe("The caller's home cluster."),
  namespaces: z.array(z.string()).optional().describe("The caller's token is limited to these."),
  anonymousQueries: z.boolean(),
  forwards: z.boolean().describe('Whether outside names resolve.'),
  fleetDomain: z.string(),
  federations: z.array(z.object({ name: z.string(), domain: z.string() })),
  hostZones: z.array(z.object({ domain: z.string(), unclaimed: z.string() })),
  negativeTTL: z.int().describe("In a host zone, the real zone's denials may be kept for this long."),
  sharedTTL: z.int().describe('Its other answers may be kept for this long.'),
  clusters: z.array(z.object({ id: z.string(), domains: z.array(z.string()) })),
  tls: serveTls.optional().describe('Set if `kubedoh serve` has a TLS port.'),
});

export type ClientInfo = z.output<typeof clientInfo>;
/** The part of that which says where a proxy must send each name. */
export type ZoneInfo = Omit<ClientInfo, 'role' | 'home' | 'namespaces' | 'anonymousQueries' | 'tls'>;
export type ServeTls = z.output<typeof serveTls>;

const TOKEN_BYTES = 24;

/** Makes a token's secret. The prefix lets logs and terminals recognise one, and hide it. */
export function newTokenSecret(bytes: Buffer = randomBytes(TOKEN_BYTES)): string {
  return `kdh_${bytes.toString('base64url', 0, TOKEN_BYTES)}`;
}

/** A request may give both the keys and their URL. The Worker keeps the URL if it finds those keys there. */
export const identityRequest = identityFields(z.strictObject)
  .omit({ cluster: true })
  .required({ jwks: true })
  .extend({
    uid: z
      .string()
      .regex(/^[-\w]{1,128}$/)
      .describe("The UID of the cluster's kube-system namespace."),
  });

export type IdentityRequest = z.output<typeof identityRequest>;

export const configRevision = z.object({
  revision: z.int(),
  time: z.iso.datetime().nullable().describe('This is null for a config that the Registry started with.'),
  actor: z.string().nullable().describe('The name and id of the token that made the change.'),
  fields: z.array(z.string()).describe('The fields that differ from the revision before.'),
  restores: z.int().nullable().describe('For a rollback, the revision that it brought back.'),
});

export const appliedConfig = z.object({
  changed: z.boolean(),
  revision: z.int().describe('The revision that is live now.'),
});

export const rollbackRequest = z.strictObject({
  revision: z.int().min(1).optional().describe('By default, the one before the live one.'),
});

/** A revision as it is written in a URL or on the command line. */
export const revisionText = z
  .string()
  .regex(/^[1-9]\d{0,14}$/, 'must be a number from kubedoh config history')
  .transform(Number);

export type ConfigRevision = z.output<typeof configRevision>;
export type AppliedConfig = z.output<typeof appliedConfig>;
export type RollbackRequest = z.output<typeof rollbackRequest>;

/** A request that is about one cluster. */
export type ForCluster<Request = unknown> = Request & { cluster: string };

/** A proof is bound to the host at which it was asked for, so that another host cannot pass one on as its own. */
export function deploymentProof(key: string, challenge: string, host: string): string {
  return createHmac('sha256', key).update(`${challenge} ${host}`).digest('hex');
}
