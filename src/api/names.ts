// The requests and replies of `kubedoh names`, and of draining. A shared name is one that several clusters may answer
// for.

import { z } from 'zod';
import { isoTime } from '../base/time.ts';
import { clusterId, label } from '../config/fields.ts';
import { isClaimable } from '../dns/hostname.ts';
import { MAX_NAME_LENGTH, tidyDomain } from '../dns/name.ts';
import type { DrainTerms } from '../snapshot/catalog.ts';
import { probeInfo } from './probe-info.ts';

export const nameText = z
  .string()
  .overwrite(tidyDomain)
  .refine(isClaimable, 'must be a hostname, a label or the name of a shared service');

export const searchText = z
  .string()
  .trim()
  .overwrite(tidyDomain)
  .max(MAX_NAME_LENGTH)
  .describe('A piece of a name, <namespace>/<service>, or any DNS name of a service.');

export const sharedNameFilter = z.object({
  search: searchText.default(''),
  cluster: label.optional().describe('Only names that this cluster claims.'),
  after: z
    .string()
    .regex(/^\d-\d{1,10}$/, 'must be the next of an earlier page')
    .optional(),
});

const sharedNameSummary = z.object({
  name: z.string(),
  kind: z.enum(['hostname', 'label', 'service']),
  owners: z.array(z.string()).describe('The namespace that has the name, or those that share it.'),
  reservedUntil: z.iso.datetime().nullable().describe('Set while the owner has no claim.'),
  static: z.boolean().describe('Whether the config has records for the name.'),
  clusters: z.array(z.string()).describe('Those whose claims decide its health.'),
  healthyClusters: z.array(z.string()),
  drainedClusters: z.array(z.string()).describe('Those in which a claim is drained, alone or with its cluster.'),
  failsOpenTo: z
    .array(z.string())
    .describe('The unhealthy clusters that answer some client, because it can reach no healthy one.'),
  ignoredClaims: z.int(),
  waiting: z
    .boolean()
    .describe('Set if a claim waits for `names allow`, because the real zone points the name elsewhere.'),
  inNoZone: z.boolean().describe('Set on a hostname that is not served, because no host zone holds it.'),
});

export const sharedNamePage = z.object({
  names: z.array(sharedNameSummary).describe('They come in no useful order. A page may be empty and have a next.'),
  next: z.string().nullable().describe('Pass this as `after` for the next page.'),
});

const nameClaim = z.object({
  cluster: z.string(),
  namespace: z.string(),
  object: z.string(),
  type: z.string().nullable().describe('Null for addresses and the hostnames of load balancers.'),
  values: z.array(z.string()),
  state: z.enum(['healthy', 'unhealthy', 'ignored']),
  reason: z.string().nullable().describe('Why the claim is unhealthy or ignored.'),
  drained: z.literal(true).optional(),
  drainedAs: z.string().optional().describe('The name to undrain, if `names drain` has drained the claim.'),
  waiting: z.literal(true).optional(),
});

export const sharedNameDetail = sharedNameSummary.extend({
  zone: z.string().nullable().describe("A hostname's host zone."),
  records: z.array(z.object({ type: z.string(), values: z.array(z.string()) })),
  claims: z.array(nameClaim),
  probes: z.array(probeInfo).describe('Those of its claims that some replica runs, the failing ones first.'),
  taken: z.array(sharedNameSummary).describe('The names below a wildcard that others have.'),
  takenIsPartial: z.boolean().describe('Set if `taken` was cut short.'),
});

export const releasedName = z.object({
  name: z.string(),
  releasedFrom: z.string().describe('The namespace that the name was reserved for.'),
  owners: z.array(z.string()).describe('Who has the name now.'),
});

export const allowedName = z.object({
  name: z.string(),
  namespaces: z.array(z.string()).describe('Those whose claims were let in just now.'),
  owners: z.array(z.string()).describe('Who has the name now.'),
});

export type AllowedName = z.output<typeof allowedName>;
export type SharedNameFilter = z.output<typeof sharedNameFilter>;
export type SharedNameSummary = z.output<typeof sharedNameSummary>;
export type SharedNamePage = z.output<typeof sharedNamePage>;
export type NameClaim = z.output<typeof nameClaim>;
export type SharedNameDetail = z.output<typeof sharedNameDetail>;
export type ReleasedName = z.output<typeof releasedName>;

// The contract of `clusters drain` and `names drain`.

export const MAX_DRAIN_DAYS = 365;

/** Reasons are short because they are in the catalog, which every isolate reads whole. */
export const drainReason = z.string().regex(/^\P{C}{1,200}$/u, 'must be 1 to 200 printable characters');

export const drainRequest = z.strictObject({
  reason: drainReason.optional().describe('For operators. No DNS reply holds it.'),
  forSeconds: z
    .number()
    .min(1)
    .max(MAX_DRAIN_DAYS * 86_400)
    .optional()
    .describe('Without this, the drain lasts until it is undone.'),
  ifNotDrained: z.boolean().optional().describe('Refuse to replace a drain that is there already.'),
});

export const nameDrainRequest = drainRequest.extend({ cluster: clusterId });
export const nameUndrainRequest = z.strictObject({ cluster: clusterId });

export const drainInfo = z.object({
  reason: z.string().nullable().describe('Null for a token that is limited to namespaces.'),
  until: z.iso.datetime().nullable(),
  since: z.iso.datetime().optional().describe('A drain that was made before 0.3.0 has none.'),
});

export const nameDrainInfo = drainInfo.extend({ kind: z.enum(['service', 'hostname']), name: z.string() });

export const drainOutcome = z.object({
  name: z.string(),
  cluster: z.string(),
  changed: z.boolean(),
  until: z.iso.datetime().nullable(),
  fault: z.string().nullable().describe('Why the cluster is now unhealthy for the name, if it is.'),
  hostnames: z.array(z.string()).describe('Those that a service is a backend of, which its drain covers too.'),
  failingOpen: z
    .array(z.string())
    .describe('Those of the names covered for which some client now has no healthy cluster.'),
  outOfReach: z
    .array(z.string())
    .describe('Those of `failingOpen` that have a healthy cluster, which some clients cannot reach.'),
});

export type DrainRequest = z.output<typeof drainRequest>;
export type DrainInfo = z.output<typeof drainInfo>;
export type NameDrainInfo = z.output<typeof nameDrainInfo>;
export type DrainOutcome = z.output<typeof drainOutcome>;

export type DrainWarnings = Pick<DrainOutcome, 'failingOpen' | 'outOfReach'>;

/** Picks the names that a drain in one cluster has left failing open. */
export function drainWarningsFor(cluster: string, names: SharedNameSummary[]): DrainWarnings {
  const isDown = ({ clusters, healthyClusters }: SharedNameSummary): boolean =>
    clusters.includes(cluster) && healthyClusters.length === 0;
  const failing = names.filter((each) => isDown(each) || each.failsOpenTo.includes(cluster));
  return {
    failingOpen: failing.map(({ name }) => name),
    outOfReach: failing.filter((each) => !isDown(each)).map(({ name }) => name),
  };
}

export function drainInfoOf({ reason, until, since }: DrainTerms): DrainInfo {
  return {
    reason: reason ?? null,
    until: until === undefined ? null : isoTime(until),
    since: since === undefined ? undefined : isoTime(since),
  };
}

export const serviceFilter = z.object({
  cluster: label.optional(),
  search: searchText.default(''),
  after: z.string().max(MAX_NAME_LENGTH).default('').describe('The `next` of the page before.'),
  skip: z.coerce.number().int().min(0).default(0).describe('Pass over this many matches.'),
  limit: z.coerce.number().int().min(1).max(500).default(50),
});

export type ServiceFilter = z.output<typeof serviceFilter>;

/** This keeps one request to `/v1/names` within the Worker's limits. A page may be short, and still have a next. */
export const MAX_CLUSTERS_PER_SEARCH = 16;
