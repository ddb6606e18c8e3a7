import type { Explanation } from '../api/reports.ts';
import { type Coordinates, parseCoordinates } from '../config/regions.ts';
import type { CatalogView } from '../resolver/catalog-view.ts';
import type { Env } from './env.ts';

/** Gives the place where Cloudflare says that a request comes from, if it says. */
export function placeOfClient(request: Request, env: Env): Coordinates | undefined {
  // Only Cloudflare knows where a client is. A simulator may fill `request.cf` from a header that any client can set.
  if (env.KUBEDOH_LOCAL) return undefined;
  const { cf } = request;
  return cf && parseCoordinates(`${cf.latitude},${cf.longitude}`);
}

/** Says which place an explanation is worked out for, and why. It is `from` if given, else the request's own. */
export function explainedPlace(
  view: CatalogView,
  home: string | undefined,
  from: Coordinates | undefined,
  own: Coordinates | undefined,
): Explanation['location'] {
  if (!view.config.steerByLocation) return from && { place: null, reason: 'steerByLocation is off in the config' };
  if (!view.placeMatters(home))
    return from && { place: null, reason: 'a client with a home cluster is steered by that' };
  if (from) return { place: from, reason: 'the request names it' };
  if (own) return { place: own, reason: 'Cloudflare places the request there' };
  return { place: null, reason: 'Cloudflare has not placed the request: try one with --from LAT,LON' };
}
