// The contract of a name's timeline.

import { z } from 'zod';

const standing = z.object({
  cluster: z.string(),
  state: z.enum(['healthy', 'unhealthy', 'stale', 'drained']),
  reason: z.string().nullable(),
});

const span = z.object({
  from: z.iso.datetime().nullable().describe('Null if it began before the events that are kept.'),
  to: z.iso.datetime().nullable().describe('Null if it has not ended.'),
  clusters: z.array(standing).describe('Those that offered the name.'),
  answering: z
    .array(z.string())
    .describe('The clusters that answered some client, by the priorities and weights of today.'),
  isFailingOpen: z.boolean().describe('Set if no cluster was healthy, so that unhealthy ones answered.'),
});

export const nameTimeline = z.object({
  spans: z
    .array(span)
    .describe('Nothing changed within a span. The oldest comes first, and only the latest are given.'),
  isCut: z.boolean().describe('Set if earlier spans were left out.'),
});

export type ClusterStanding = z.output<typeof standing>;
export type Span = z.output<typeof span>;
export type NameTimeline = z.output<typeof nameTimeline>;
