import { unique } from '../../base/lists.ts';
import type { Policy } from '../../snapshot/shared-service.ts';
import { spans } from '../catalog-view.ts';
import type { Visit } from '../context.ts';
import type { Candidate } from './candidates.ts';

export interface Preference {
  prefers(candidate: Candidate): boolean;
  /** Finishes both "taken as …" and "passed over for …". */
  description: string;
}

function nearest({ home }: Visit, candidates: Candidate[]): Preference {
  const places = home?.facts.places ?? [];
  const tiers: Preference[] = [
    { description: 'the home cluster', prefers: ({ cluster }) => cluster === home },
    {
      description: "a cluster in the home cluster's zone",
      prefers: ({ cluster }) => places.some((place) => place.zone && spans(cluster, place)),
    },
    {
      description: "a cluster in the home cluster's region",
      prefers: ({ cluster }) => places.some(({ region }) => region && spans(cluster, { region })),
    },
  ];
  const description = home ? 'one of all, since none is near' : 'one of all, since the query has no home cluster';
  return tiers.find(({ prefers }) => candidates.some(prefers)) ?? { description, prefers: () => true };
}

function failover(_: Visit, candidates: Candidate[]): Preference {
  const lowest = Math.min(...candidates.map(({ offer }) => offer.priority));
  return { description: `the lowest priority, ${lowest}`, prefers: ({ offer }) => offer.priority === lowest };
}

function weighted({ context }: Visit, candidates: Candidate[]): Preference {
  const clusters = unique(candidates.map(({ cluster }) => cluster));
  const stated = clusters.map((cluster) => candidates.find((each) => each.cluster === cluster)?.offer.weight ?? 0);
  const weights = stated.some(Boolean) ? stated : stated.map(() => 1);
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  context.volatile = true;
  let ticket = context.random() * total;
  const drawn = weights.findIndex((weight) => {
    ticket -= weight;
    return ticket < 0;
  });
  return {
    description: `the cluster drawn, with weight ${weights[drawn]} of ${total}`,
    prefers: ({ cluster }) => cluster === clusters[drawn],
  };
}

export const PREFERENCES: Record<Policy, (visit: Visit, candidates: Candidate[]) => Preference> = {
  nearest,
  failover,
  weighted,
  all: () => ({ description: 'one of all', prefers: () => true }),
};
