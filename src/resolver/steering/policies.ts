import type { Offer } from '../../fleet/offers.ts';
import type { Policy } from '../../snapshot/families/shared.ts';
import { keyPosition } from '../../snapshot/manifest.ts';
import { spans } from '../catalog-view.ts';
import type { Visit } from '../context.ts';

/** Which offers a policy takes from those that are left, and what an explanation says of each side. */
interface Preference {
  prefers(offer: Offer): boolean;
  whyChosen: string;
  whySkipped?: string;
}

/** The offers that a policy chooses among. */
export interface Field {
  offers: Offer[];
  /** They are called `healthy` only if they are all the healthy ones, and no others. */
  adjective: 'healthy' | 'remaining';
}

function everyOffer(whyChosen: string): Preference {
  return { whyChosen, prefers: () => true };
}

function nearest(visit: Visit, field: Field): Preference {
  const { caller, clusters } = visit.context;
  const home = visit.home ?? clusters.get(caller.outsider?.near ?? '');
  if (!home) return closestToClient(visit, field);
  const { places } = home.facts;
  const { offers, adjective } = field;
  const inHomes = (level: 'zone' | 'region', prefers: Preference['prefers']): Preference => ({
    prefers,
    whyChosen: `it is in ${home.id}'s ${level}, which the policy nearest prefers`,
    whySkipped: `the policy nearest prefers a cluster in ${home.id}'s ${level}`,
  });
  const nearestFirst: Preference[] = [
    {
      prefers: ({ cluster }) => cluster === home,
      whyChosen: 'it is the home cluster, which the policy nearest prefers',
      whySkipped: `the policy nearest prefers the home cluster, ${home.id}`,
    },
    inHomes('zone', ({ cluster }) => places.some((place) => place.zone && spans(cluster, place))),
    inHomes('region', ({ cluster }) => places.some(({ region }) => region && spans(cluster, { region }))),
  ];
  return (
    nearestFirst.find(({ prefers }) => offers.some(prefers)) ??
    everyOffer(`no ${adjective} cluster is in ${home.id}'s zone or region, so any ${adjective} one may answer`)
  );
}

/** A cluster whose place is unknown may be the closest, so with one of those in the running none is passed over. */
function closestToClient({ context }: Visit, { offers, adjective }: Field): Preference {
  const { regionRanks } = context.caller;
  const { regionMap } = context.view;
  const anyBecause = (cause: string): Preference => everyOffer(`${cause}, so any ${adjective} cluster may answer`);
  if (!regionRanks || !regionMap) return anyBecause('the query has no home');

  const isPlaced = ({ cluster }: Offer): boolean =>
    cluster.facts.places.some(({ region }) => region && regionMap.has(region));
  const unplaced = offers.find((offer) => !isPlaced(offer));
  if (unplaced) return anyBecause(`it is not known where ${unplaced.cluster.id} is`);

  for (const rank of regionRanks) {
    const regions = rank.filter((region) => offers.some(({ cluster }) => spans(cluster, { region })));
    if (regions.length === 0) continue;
    const closest = `${regions.join(' or ')}, the region closest to the client`;
    return {
      prefers: ({ cluster }) => regions.some((region) => spans(cluster, { region })),
      whyChosen: `it is in ${closest}`,
      whySkipped: `the policy nearest prefers a cluster in ${closest}`,
    };
  }
  return anyBecause('no region is closer than another');
}

function failover(_: Visit, { offers }: Field): Preference {
  const lowest = Math.min(...offers.map(({ priority }) => priority));
  return {
    prefers: ({ priority }) => priority === lowest,
    whyChosen: `it has the lowest priority, ${lowest}, which the policy failover prefers`,
    whySkipped: `the policy failover prefers a cluster with the lower priority ${lowest}`,
  };
}

function all(_: Visit, { adjective }: Field): Preference {
  return everyOffer(`the policy all lets every ${adjective} cluster answer`);
}

/** The offers that share a lot are drawn together. */
function lotOf({ cluster, set }: Offer): string {
  return set === undefined ? cluster.id : `${set} in ${cluster.id}`;
}

/** Draws one lot. A lot has the weight of its most senior offer, and if all weigh nothing they weigh the same. */
function weighted({ context }: Visit, { offers }: Field): Preference {
  const weights = new Map<string, number>();
  for (const offer of offers) {
    if (!weights.has(lotOf(offer))) weights.set(lotOf(offer), offer.weight);
  }
  if ([...weights.values()].every((weight) => weight === 0)) {
    for (const lot of weights.keys()) weights.set(lot, 1);
  }
  if (context.takesEveryLot) {
    return {
      prefers: (offer) => weights.get(lotOf(offer)) !== 0,
      whyChosen: 'it may be drawn',
      whySkipped: 'its weight is 0',
    };
  }
  const total = [...weights.values()].reduce((sum, weight) => sum + weight, 0);

  let ticket = context.random() * total;
  for (const [drawn, weight] of weights) {
    ticket -= weight;
    if (ticket >= 0) continue;
    if (weight < total) {
      const field = keyPosition(offers.map((offer) => `${lotOf(offer)} ${offer.weight} ${offer.values}`).join());
      context.draws = [...(context.draws ?? []), { lot: drawn, weight, total, field }];
    }
    return {
      prefers: (offer) => lotOf(offer) === drawn,
      whyChosen: `the policy weighted drew it this time, with weight ${weight} of ${total}`,
      whySkipped: `the policy weighted drew ${drawn} this time, with weight ${weight} of ${total}`,
    };
  }
  return everyOffer('the policy weighted drew no cluster, so any may answer');
}

export const PREFERENCES: Record<Policy, (visit: Visit, field: Field) => Preference> = {
  nearest,
  failover,
  weighted,
  all,
};
