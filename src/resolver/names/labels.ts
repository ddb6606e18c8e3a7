import { unique } from '../../base/lists.ts';
import { LABEL_INDEX } from '../../fleet/index-families.ts';
import { type PortName, SHAPES } from '../../fleet/names.ts';
import { mostSeniorFirst, type ServiceOffer } from '../../fleet/offers.ts';
import { labelStandingOf } from '../../fleet/ownership.ts';
import { outsideReach } from '../../fleet/reach.ts';
import { describeOwner } from '../../fleet/reasons.ts';
import type { LabelClaim } from '../../snapshot/families/shared.ts';
import { MAX_SERVICES_PER_LABEL } from '../../snapshot/limits.ts';
import { spans } from '../catalog-view.ts';
import type { NameRule, Remark, Visit } from '../context.ts';
import { absent, type Entry, NO_SUCH_SHAPE, PARENT } from '../entry.ts';
import { clustersBelow, readServiceOffers, type ServiceCandidate, serviceCandidate } from '../steering/candidates.ts';
import { select } from '../steering/select.ts';
import { sharedEntry } from '../steering/shared-entry.ts';

/** The names that services choose for themselves with the `dns-label-name` annotation. */
export const LABEL_NAMES: NameRule<'label' | 'region'> = {
  shapes: SHAPES.label,

  async answer(visit, { label, region, port, isTooDeep }) {
    visit.rule = 'dns-label-name';
    if (label === undefined) return PARENT;
    if (isTooDeep) return NO_SUCH_SHAPE;
    const entry = await labelEntry(visit, label, region, port);
    if (entry.kind !== 'absent' || region !== undefined || port) return entry;

    // What looked like a label may be a region, which is the parent of the labels there.
    const labelled = await clustersBelow(visit, 'app');
    return labelled.some((cluster) => spans(cluster, { region: label })) ? PARENT : entry;
  },
};

async function labelEntry(visit: Visit, label: string, region?: string, port?: PortName): Promise<Entry> {
  const { rowReader, now } = visit.context;
  const { owner, answering, losing } = labelStandingOf(await rowReader.fleet(LABEL_INDEX, label), now);
  // The losers' services are never read, so that no number of them can slow the owner's name or make it fail.
  for (const { claim, reason } of losing.slice(0, MAX_SERVICES_PER_LABEL)) {
    visit.verdicts.push({ cluster: claim.cluster, service: claim.service, taken: false, reason, addresses: [] });
  }
  if (owner?.reservedUntil !== undefined) {
    visit.context.volatile = true;
    visit.absentUntil = owner.reservedUntil;
    return absent(`the label ${label} ${visit.context.scope.show(describeOwner(owner))}`);
  }

  const offers = await offersOfClaimants(visit, answering);
  const claimants = offers.map((offer) => serviceCandidate(visit, offer, outsideReach));
  const exclude = ({ offer, gap }: ServiceCandidate): Remark | undefined =>
    region && !spans(offer.cluster, { region }) ? `it is not in the region ${region}` : gap;
  const chosen = select(visit, claimants, { health: 'fail open', usePolicy: true, exclude });
  if (chosen.length === 0) {
    const where = region ? ` in region ${region}` : '';
    return absent(`no service with an outside address has the label ${label}${where}`);
  }
  const candidates = claimants.filter((claimant) => !exclude(claimant));
  return sharedEntry(visit, { candidates, chosen, port });
}

/** A service may claim the label in some of its clusters and not in others. */
async function offersOfClaimants(visit: Visit, claims: readonly LabelClaim[]): Promise<ServiceOffer[]> {
  const keys = unique(claims.map(({ service }) => service));
  const offers = await Promise.all(keys.map((key) => readServiceOffers(visit, key)));
  const hasClaim = ({ cluster, key }: ServiceOffer): boolean =>
    claims.some((claim) => claim.cluster === cluster.id && claim.service === key);
  return mostSeniorFirst(offers.flat().filter(hasClaim));
}
