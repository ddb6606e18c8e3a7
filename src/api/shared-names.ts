import { z } from 'zod';
import { label } from '../config/fields.ts';
import { isClaimable } from '../dns/hostname.ts';
import { MAX_NAME_LENGTH, tidyDomain } from '../dns/name.ts';

// The contract of `kubedoh names`. A shared name is one that several clusters may answer for.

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

export const sharedNameSummary = z.object({
  name: z.string(),
  kind: z.enum(['hostname', 'label', 'service']),
  owners: z.array(z.string()).describe('The namespace that has the name, or those that share it.'),
  reservedUntil: z.iso.datetime().nullable().describe('Set while the owner has no claim.'),
  static: z.boolean().describe('Whether the config has records for the name.'),
  clusters: z.array(z.string()).describe('Those with a claim that counts.'),
  healthyClusters: z.array(z.string()),
  drainedClusters: z.array(z.string()).describe('Those in which a claim is drained, alone or with its cluster.'),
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
  waiting: z.literal(true).optional(),
});

export const sharedNameDetail = sharedNameSummary.extend({
  zone: z.string().nullable().describe("A hostname's host zone."),
  records: z.array(z.object({ type: z.string(), values: z.array(z.string()) })),
  claims: z.array(nameClaim),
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
