import { isLabel, isWithin, pathBelow } from '../../dns/name.ts';
import type { Place } from '../../snapshot/manifest.ts';
import { type CatalogView, spans } from '../catalog-view.ts';
import type { Visit } from '../context.ts';
import type { Entry } from '../entry.ts';
import { candidatesOf, isReachableFromOutside, routed } from '../steering/candidates.ts';
import { select } from '../steering/select.ts';
import { sharedEntry } from '../steering/shared-entry.ts';

/** The place that the labels between `svc` and the domain name, `{}` for none. Nothing if no cluster is there. */
function placeOf({ regions, zones }: CatalogView, [outer, inner]: string[]): Place | 'ambiguous' | undefined {
  if (outer === undefined) return {};
  if (inner !== undefined) return zones.get(inner)?.has(outer) ? { zone: inner, region: outer } : undefined;
  if (regions.has(outer)) return { region: outer };
  const inRegions = zones.get(outer);
  if (!inRegions) return undefined;
  if (inRegions.has(undefined)) return { zone: outer };
  return inRegions.size === 1 ? { zone: outer, region: [...inRegions][0] as string } : 'ambiguous';
}

/** `<service>.<namespace>.<federation>.svc[.<zone>][.<region>].<domain>`, or nothing if the name is not one. */
export async function federationTargetEntry(visit: Visit): Promise<Entry | undefined> {
  const { view, now } = visit.context;
  for (const { name, domain } of view.config.federations) {
    if (!isWithin(visit.name, domain)) continue;
    const path = pathBelow(visit.name, domain);
    const [svc, federation, namespace, service] = path.slice(-4);
    if (path.length > 6 || svc !== 'svc' || federation !== name || !service || !path.every(isLabel)) continue;
    const place = placeOf(view, path.slice(0, -4));
    if (!place) continue;
    const key = `${service}.${namespace}`;
    const offered = (await candidatesOf(visit, key)).filter(
      (candidate) => candidate.offer.exported || isReachableFromOutside(candidate, now),
    );
    if (offered.length === 0) continue;

    visit.zone = domain;
    const up = (region?: string): Entry => ({
      kind: 'alias',
      target: [key, name, 'svc', region, domain].filter(Boolean).join('.'),
      ttl: view.config.sharedTTL,
    });
    if (place === 'ambiguous') {
      visit.rule = 'federation target: a zone that several regions have';
      return up();
    }
    const where = place.zone ? `zone ${place.zone}` : place.region && `region ${place.region}`;
    visit.rule = `federation target: ${where ?? 'global'}`;
    const candidates = offered.map((candidate) => routed(visit, candidate));
    if (!where) return sharedEntry(visit, { candidates, chosen: select(visit, candidates, { health: 'fail open' }) });
    const chosen = select(visit, candidates, {
      health: 'require',
      exclude: ({ cluster }) => (spans(cluster, place) ? undefined : `not in ${where}`),
    });
    return chosen.length > 0 ? sharedEntry(visit, { candidates, chosen }) : up(place.zone && place.region);
  }
  return undefined;
}
