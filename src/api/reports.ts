// The replies that say how a fleet is doing: explanations, events, the console's overview and `kubedoh check`.

import { z } from 'zod';
import { clusterId, label } from '../config/fields.ts';
import { coordinatesText } from '../config/regions.ts';
import type { ClusterSummary } from './admin.ts';
import { clusterSummary } from './admin.ts';
import type { ReplicaInfo } from './feed.ts';
import { replicaInfo } from './feed.ts';
import { nameDrainInfo, nameText, searchText } from './names.ts';
import type { ProbeInfo } from './probe-info.ts';
import { probeInfo } from './probe-info.ts';
import type { ProblemCode } from './problem.ts';
import { warning } from './push.ts';

export const question = z.object({ name: z.string().max(1024), type: z.string().max(16).default('A') });

export const explainQuery = question
  .extend({
    cluster: label.optional().describe('The home cluster.'),
    namespace: label.optional().describe("Apply this namespace's search path."),
    from: coordinatesText.optional().describe("The client's place, as LAT,LON. By default, this request's."),
    view: z.enum(['public']).optional().describe('Answer as a name server does. The cluster is then its --cluster.'),
  })
  .refine(({ cluster, namespace }) => cluster || !namespace, { path: ['namespace'], error: 'needs a cluster' });

const verdict = z.object({
  cluster: z.string(),
  service: z.string(),
  taken: z.boolean().describe('Whether it was chosen, which means that the answer draws from it.'),
  reason: z.string(),
  addresses: z.array(z.string()).describe('A long list is cut short.'),
  addressCount: z.int().describe('How many addresses there are in all.'),
});

const step = z.object({
  name: z.string(),
  rule: z.string(),
  cluster: z.string().optional().describe('The cluster whose own zone this is.'),
  clusterReason: z.string().optional(),
  outcome: z.enum(['records', 'alias', 'empty', 'absent', 'outside', 'failure']),
  target: z.string().optional(),
  cause: z.string().optional().describe('Why there are no records.'),
  candidates: z.array(verdict),
  nearNames: z.array(z.string()),
});

export const explanation = z.object({
  name: z.string(),
  type: z.string(),
  status: z.string(),
  outcome: z
    .enum(['answered', 'no-record', 'no-name', 'failed'])
    .describe('With `no-record`, the name exists but has no record of the type that was asked for.'),
  summary: z.string().describe('The outcome, in one sentence.'),
  answers: z.array(z.object({ name: z.string(), ttl: z.int(), type: z.string(), data: z.string() })),
  errors: z.array(z.object({ code: z.int(), text: z.string() })),
  home: z.object({ cluster: z.string().nullable(), reason: z.string() }),
  location: z
    .object({ place: z.object({ latitude: z.number(), longitude: z.number() }).nullable(), reason: z.string() })
    .optional()
    .describe("The client's place that was steered by. It is left out where no place was given and none would count."),
  steps: z.array(step),
  revisions: z.array(
    z.object({
      source: z.string().describe('A cluster, or the fleet index.'),
      revision: z.int(),
      ageSeconds: z.int().nullable(),
      lastContactSeconds: z.int().nullable(),
      state: z.string().nullable(),
    }),
  ),
});

export type Verdict = z.output<typeof verdict>;
export type Step = z.output<typeof step>;
export type Explanation = z.output<typeof explanation>;

const MAX_EVENTS_PER_PAGE = 1000;

const fleetEvent = z.object({
  time: z.iso.datetime(),
  type: z.string(),
  actor: z.string().nullable().describe("The token's name and id. It is null for what the Registry did by itself."),
  cluster: z.string().nullable(),
  name: z.string().nullable(),
  message: z.string(),
});

export const eventFilter = z.object({
  since: z.iso.datetime({ offset: true }).optional(),
  until: z.iso.datetime({ offset: true }).optional(),
  cluster: clusterId.optional(),
  name: nameText.optional(),
  search: searchText.optional().describe('Only the events of names that hold this text.'),
  after: z
    .string()
    .regex(/^\d{1,16}(-\d{1,9})?$/, 'must be the next or cursor of an earlier page')
    .optional(),
  order: z.enum(['oldest', 'newest']).optional().describe('Which come first. By default, the oldest.'),
  limit: z.coerce.number().int().min(1).max(MAX_EVENTS_PER_PAGE).default(MAX_EVENTS_PER_PAGE),
});

export const eventPage = z.object({
  events: z.array(fleetEvent).describe('A page may be empty and still have a next one.'),
  next: z.string().nullable().describe('Pass this as `after` for the next page.'),
  cursor: z
    .string()
    .describe('After the last page of the oldest first, pass this as `after` for what has happened since.'),
});

export type FleetEvent = z.output<typeof fleetEvent>;
export type EventFilter = z.output<typeof eventFilter>;
export type EventPage = z.output<typeof eventPage>;

/** Why a push was refused, although its caller may push that cluster. */
export interface Refusal {
  code: ProblemCode;
  cause: string;
}

/** A caller that may not push a cluster can set its last refusal no more often than this. */
export const DENIAL_INTERVAL_MS = 600_000;

/** A push that was turned away for its token. It holds no text of the caller's. */
export interface Denial {
  cluster: string;
  sent: 'nothing' | 'token' | 'serviceAccountToken';
  /** This is set if the token is valid, and may not push this cluster. */
  validTokenHash?: string | undefined;
}

// The contract of the routes that gather, in one request, what a page of the console shows.

export const pageFilter = z.object({
  page: z.coerce.number().int().min(1).default(1).describe('A page past the end gives the last one.'),
});

const paging = z.object({ page: z.int(), pageSize: z.int(), total: z.int() });

const gridRow = z.object({
  name: z.string(),
  clusters: z
    .array(z.object({ id: z.string(), state: z.enum(['healthy', 'unhealthy', 'drained']) }))
    .describe('Those with a claim that counts.'),
});

export const overview = z.object({
  clusters: z.array(clusterSummary),
  totals: z
    .object({ down: z.int(), degraded: z.int(), healthy: z.int() })
    .describe('How many shared names have none, some and all of their clusters healthy.'),
  downNames: z.array(z.string()).describe('The first few names with no healthy cluster.'),
  downSince: z.record(z.string(), z.iso.datetime()).describe('When each of those went down, where the events say.'),
  vanishedNames: z
    .array(z.object({ name: z.string(), since: z.iso.datetime() }))
    .describe('Names that have left their last cluster within the hour.'),
  drainedNames: z.array(nameDrainInfo.extend({ cluster: z.string() })),
  unzoned: z.array(z.object({ cluster: z.string(), message: z.string() })).describe('Hostnames in no host zone.'),
  grid: paging.extend({ rows: z.array(gridRow).describe('The shared names, with the least healthy first.') }),
  conflicts: z.array(warning.extend({ clusters: z.array(z.string()) })).describe('The first few.'),
  conflictCount: z.int(),
  replicas: z.array(replicaInfo).describe('A token that is limited to namespaces is shown none.'),
  failingProbes: z.array(probeInfo).describe('The first few that some site sees fail. A limited token is shown none.'),
  failingProbeCount: z.int(),
  recent: eventPage.describe('The latest events, newest first.'),
});

export const answersByHome = paging.extend({
  rows: z.array(
    explanation.pick({ status: true, outcome: true, summary: true, answers: true }).extend({
      home: z.string().nullable().describe('Null for a client that has no home cluster.'),
      chosen: z.array(z.string()).describe('The clusters that the answer draws from.'),
    }),
  ),
});

export type PageFilter = z.output<typeof pageFilter>;
export type GridRow = z.output<typeof gridRow>;
export type Overview = z.output<typeof overview>;
export type AnswersByHome = z.output<typeof answersByHome>;

// What `kubedoh check` asks the Worker, because only the Worker can see it.

export const checkFacts = z.object({
  time: z.iso.datetime().describe("The Worker's clock."),
  selfHosted: z.boolean(),
  domain: z.string().nullable().describe('What `deploy --domain` was last given.'),
  kvWritesPerDay: z.int().describe('The budget that applies.'),
  registryRowsPerDay: z.int().describe('The budget that applies, or 0 for no limit.'),
  upstreams: z.int().describe('How many there are.'),
  identities: z.array(z.string()).describe('The cluster of each identity, in order.'),
  registry: z
    .object({
      roundTripMs: z.number(),
      checkpointLagSeconds: z.number(),
      kvWritesToday: z.int(),
      rowsWrittenToday: z.int(),
    })
    .nullable()
    .describe('This is null if the Registry does not answer.'),
});

export const probeParams = z.object({ index: z.coerce.number().int().min(0) });

export const probeResult = z.object({ ok: z.boolean(), detail: z.string() });

export const trialUpload = z.strictObject({ text: z.string() });

export const trialReceipt = z.object({ hash: z.string() });

export type CheckFacts = z.output<typeof checkFacts>;
export type ProbeResult = z.output<typeof probeResult>;
export type TrialReceipt = z.output<typeof trialReceipt>;

/** Answers that failed open are counted under this key, as well as under their rcode and type. */
export const FAILED_OPEN = 'failed-open';
/** The queries that had to wait for a catalog are counted under this key too. */
export const WAITED = 'waited';

/** Counts of queries, keyed `<rcode> <type>`. */
export type QueryCounts = Record<string, number>;

/** When tokens were last used, by their ids. */
export type TokenUses = Record<string, number>;

/** A token's use is noted no more often than this. */
export const TOKEN_USE_STEP_MS = 3_600_000;

/** For each dataset, when its revision was made and when it last reported. The catalog holds no such times. */
export type Times = Record<string, { changedAt: number | null; contactAt: number | null }>;

export interface RegistryMetrics {
  clusters: ClusterSummary[];
  replicas: ReplicaInfo[];
  failingProbes: ProbeInfo[];
  kvWritesToday: number;
  rowsWrittenToday: number;
  checkpointLagSeconds: number;
  queries: QueryCounts;
  failedOpen: number;
  waited: number;
}

export interface NameHealth {
  name: string;
  /** If namespaces share the name, this is the first of them. */
  namespace: string;
  clusters: number;
  healthyClusters: number;
}

export interface NameHealthReport {
  /** There is a limit to these, and the least healthy come first. */
  names: NameHealth[];
  /** These count every shared name, by whether none, some or all of its clusters are healthy. */
  totals: { down: number; degraded: number; healthy: number };
}
