import type { Cluster } from '../../snapshot/catalog.ts';
import type { Policy } from '../../snapshot/shared-service.ts';
import { spans } from '../catalog-view.ts';
import type { Visit } from '../context.ts';
import type { Offer } from './offer.ts';

/** Which offers a policy takes from those that are left. */
export interface Preference {
  prefers(offer: Offer): boolean;
  /** This finishes both "took it as …" and "passed it over for …". */
  description: string;
}

function everyOffer(description: string): Preference {
  return { description, prefers: () => true };
}

function nearest(visit: Visit, offers: Offer[]): Preference {
  const { home } = visit;
  if (!home) return closestToClient(visit, offers);
  const { places } = home.facts;
  const nearestFirst: Preference[] = [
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
  return nearestFirst.find(({ prefers }) => offers.some(prefers)) ?? everyOffer('one of all, since none is near');
}

/** A cluster whose place is unknown may be the closest, so with one of those in the running none is passed over. */
function closestToClient({ context }: Visit, offers: Offer[]): Preference {
  const { regionRanks } = context.caller;
  const { regionMap } = context.view;
  if (!regionRanks || !regionMap) return everyOffer('one of all, since the query has no home cluster');

  const isPlaced = ({ cluster }: Offer): boolean =>
    cluster.facts.places.some(({ region }) => region && regionMap.has(region));
  const unplaced = offers.find((offer) => !isPlaced(offer));
  if (unplaced) return everyOffer(`one of all, since it is not known where ${unplaced.cluster.id} is`);

  for (const rank of regionRanks) {
    const regions = rank.filter((region) => offers.some(({ cluster }) => spans(cluster, { region })));
    if (regions.length === 0) continue;
    return {
      description: `a cluster in ${regions.join(' or ')}, the region closest to the client`,
      prefers: ({ cluster }) => regions.some((region) => spans(cluster, { region })),
    };
  }
  return everyOffer('one of all');
}

function failover(_: Visit, offers: Offer[]): Preference {
  const lowest = Math.min(...offers.map(({ priority }) => priority));
  return { description: `the lowest priority, ${lowest}`, prefers: ({ priority }) => priority === lowest };
}

/** Draws one cluster. A cluster has the weight of its most senior offer, and if all weigh nothing they weigh the same. */
function weighted({ context }: Visit, offers: Offer[]): Preference {
  const weights = new Map<Cluster, number>();
  for (const { cluster, weight } of offers) {
    if (!weights.has(cluster)) weights.set(cluster, weight);
  }
  if ([...weights.values()].every((weight) => weight === 0)) {
    for (const cluster of weights.keys()) weights.set(cluster, 1);
  }
  const total = [...weights.values()].reduce((sum, weight) => sum + weight, 0);

  context.volatile = true;
  if ([...weights.values()].every((weight) => weight < total)) context.isDrawn = true;
  let ticket = context.random() * total;
  for (const [drawn, weight] of weights) {
    ticket -= weight;
    if (ticket >= 0) continue;
    return {
      description: `the cluster drawn, with weight ${weight} of ${total}`,
      prefers: ({ cluster }) => cluster === drawn,
    };
  }
  return everyOffer('one of all');
}

export const PREFERENCES: Record<Policy, (visit: Visit, offers: Offer[]) => Preference> = {
  nearest,
  failover,
  weighted,
  all: () => everyOffer('one of all'),
};
