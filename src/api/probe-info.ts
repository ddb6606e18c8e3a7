// What each site sees of a probe, as the Registry shows it and as people read it.

import { z } from 'zod';
import { shortList } from '../base/lists.ts';

const sight = z.object({
  site: z.string().describe("The cluster of a replica's token, or else the token."),
  state: z.enum(['passing', 'failing', 'unanswered']),
  hasVote: z.boolean(),
  since: z.iso.datetime().nullable().describe('When it began to fail.'),
  cause: z.string().nullable(),
  badCertificate: z.string().nullable(),
});
export type Sight = z.output<typeof sight>;

export const probeInfo = z.object({
  probe: z.string().describe('An address and how it is probed.'),
  cluster: z.string().nullable(),
  verdict: z
    .enum(['up', 'down', 'none'])
    .describe("The fleet's. There is none until a site that has a vote reaches it."),
  sites: z.array(sight),
});
export type ProbeInfo = z.output<typeof probeInfo>;

function sightText({ state, hasVote, since, cause, badCertificate }: Sight): string {
  if (state === 'unanswered') return 'never reached';
  const seen = since ? `failing since ${since} (${cause})` : 'passing';
  return [seen, badCertificate && `bad certificate (${badCertificate})`, !hasVote && 'no vote']
    .filter(Boolean)
    .join(', ');
}

const MAX_SITES_IN_LINE = 6;

/** Gives a line for each thing that is seen of a probe, with the sites that see it. */
export function sightLines({ sites }: ProbeInfo): string[] {
  return [...Map.groupBy(sites, sightText)].map(([text, same]) => {
    const names = same.map(({ site }) => site);
    return `${shortList(names, MAX_SITES_IN_LINE)}: ${text}`;
  });
}
