import type { Federation } from '../../config/resolver.ts';
import { isLabel, pathBelow } from '../../dns/name.ts';
import { type Fields, SHAPES } from '../../fleet/names.ts';
import type { ServiceOffer } from '../../fleet/offers.ts';
import { serviceReach } from '../../fleet/reach.ts';
import type { Place } from '../../snapshot/manifest.ts';
import { type CatalogView, spans } from '../catalog-view.ts';
import type { NameRule, Visit } from '../context.ts';
import type { Entry } from '../entry.ts';
import { readServiceOffers, type ServiceCandidate, serviceCandidate } from '../steering/candidates.ts';
import { entryWithPods } from '../steering/pods.ts';
import { select } from '../steering/select.ts';

type TargetField = 'service' | 'namespace' | 'federation' | 'zoneOrRegion' | 'zone' | 'region';

/**
 * The names that a federation's CNAMEs point to. A zone with no healthy service is a CNAME to its region, and such a
 * region is a CNAME to the global name. A name for which no cluster has a service is left to the domain's real owner.
 */
export const FEDERATION_TARGET_NAMES: NameRule<TargetField> = {
  shapes: SHAPES.federationTarget,

  namespaceOf({ context, zone }, { federation, namespace }) {
    const isFederation = context.view.config.federations.some(
      ({ name, domain }) => name === federation && domain === zone,
    );
    return isFederation ? namespace : undefined;
  },

  async answer(visit, fields) {
    const { view } = visit.context;
    const { service, namespace, isTooDeep } = fields;
    const federation = view.config.federations.find(({ name }) => name === fields.federation);
    if (federation?.domain !== visit.zone || service === undefined || isTooDeep) return undefined;
    if (!pathBelow(visit.name, visit.zone).every(isLabel)) return undefined;
    const place = placeOf(view, fields);
    if (!place) return undefined;

    const key = `${service}.${namespace}`;
    const offers = await targetOffers(visit, key);
    if (offers.length === 0) {
      visit.unofferedTarget = key;
      return undefined;
    }

    visit.isFederated = true;
    const aliasTo = (region?: string): Entry => ({
      kind: 'alias',
      target: federationTargetName(federation, key, undefined, region),
      ttl: view.config.sharedTTL,
    });
    if (place === 'ambiguous') {
      visit.rule = 'federation target: a zone that several regions have';
      return aliasTo();
    }
    const candidates = offers.map((offer) => serviceCandidate(visit, offer, serviceReach));
    return (await entryAt(visit, place, candidates)) ?? aliasTo(place.zone ? place.region : undefined);
  },
};

/** A federation's targets cover the services that are exported, and those that have an outside address. */
export async function targetOffers(visit: Visit, key: string): Promise<ServiceOffer[]> {
  const offers = await readServiceOffers(visit, key);
  return offers.filter(({ service, values }) => service.exported || values.length > 0);
}

/** Spells the target for a `<service>.<namespace>` key. With neither zone nor region it is the global name. */
export function federationTargetName(
  { name, domain }: Federation,
  key: string,
  zone?: string,
  region?: string,
): string {
  return [key, name, 'svc', zone, region, domain].filter(Boolean).join('.');
}

/** Gives the place that a name means, which is `{}` for the global name, or nothing if no cluster is there. */
function placeOf(
  view: CatalogView,
  { zone, region, zoneOrRegion }: Fields<TargetField>,
): Place | 'ambiguous' | undefined {
  if (zone !== undefined && region !== undefined) {
    return view.zones.get(zone)?.has(region) ? { zone, region } : undefined;
  }
  if (zoneOrRegion === undefined) return {};
  if (view.regions.has(zoneOrRegion)) return { region: zoneOrRegion };

  const regionsOfZone = view.zones.get(zoneOrRegion);
  if (!regionsOfZone) return undefined;
  if (regionsOfZone.has(undefined)) return { zone: zoneOrRegion };
  const [onlyRegion] = regionsOfZone;
  return onlyRegion && regionsOfZone.size === 1 ? { zone: zoneOrRegion, region: onlyRegion } : 'ambiguous';
}

/** A zone or region gives nothing if it has no healthy candidate. The global name fails open instead. */
async function entryAt(visit: Visit, place: Place, candidates: ServiceCandidate[]): Promise<Entry | undefined> {
  if (!place.zone && !place.region) {
    visit.rule = 'federation target: global';
    return entryWithPods(visit, { candidates, chosen: select(visit, candidates, { health: 'fail open' }) });
  }
  const where = place.zone ? `zone ${place.zone}` : `region ${place.region}`;
  visit.rule = `federation target: ${where}`;
  const chosen = select(visit, candidates, {
    health: 'require',
    exclude: ({ offer }) => (spans(offer.cluster, place) ? undefined : `it is not in the ${where}`),
  });
  return chosen.length > 0 ? entryWithPods(visit, { candidates, chosen }) : undefined;
}
