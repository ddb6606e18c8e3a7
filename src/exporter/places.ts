import { MAX_LABEL_LENGTH } from '../dns/name.ts';
import { MAX_PLACES } from '../snapshot/limits.ts';
import type { Place } from '../snapshot/manifest.ts';
import type { KubeObject } from './kinds.ts';

function asLabel(value: unknown): string | undefined {
  if (typeof value !== 'string' && typeof value !== 'number') return undefined;
  const dashed = String(value)
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '-')
    .replace(/^-+/, '');
  return dashed.slice(0, MAX_LABEL_LENGTH).replace(/-+$/, '') || undefined;
}

function place(zone: string | undefined, region: string | undefined): Place {
  return { ...(zone && { zone }), ...(region && { region }) };
}

export function placeOfNode({ metadata: { labels, annotations } }: KubeObject): Place {
  const find = (level: string): string | undefined => {
    const legacy = `failure-domain.beta.kubernetes.io/${level}`;
    return (
      asLabel(labels?.[`topology.kubernetes.io/${level}`]) ??
      asLabel(labels?.[legacy]) ??
      asLabel(annotations?.[legacy])
    );
  };
  return place(find('zone'), find('region'));
}

/** The distinct values, the commonest first, and alphabetically on a tie. */
function byCount(values: string[]): string[] {
  return [...Map.groupBy(values, (value) => value)]
    .sort(([a, as], [b, bs]) => bs.length - as.length || (a < b ? -1 : 1))
    .map(([value]) => value);
}

/** The places that a cluster spans, the one with most nodes first. `given` overrides the nodes. */
export function placesOf(nodes: Place[], given: { zone?: string | undefined; region?: string | undefined }): Place[] {
  const givenZone = asLabel(given.zone);
  const givenRegion = asLabel(given.region);
  const [mainRegion = ''] = byCount(nodes.flatMap(({ region }) => region ?? []));
  const pairs = byCount(
    nodes.flatMap(({ zone, region }) => (zone ? `${zone} ${givenRegion ?? region ?? mainRegion}` : [])),
  );
  const zoned = pairs.map((pair) => place(...(pair.split(' ') as [string, string])));
  const region = givenRegion ?? zoned.find(({ zone }) => zone === givenZone)?.region ?? mainRegion;
  if (givenZone || zoned.length === 0) return givenZone || region ? [place(givenZone, region)] : [];
  return zoned.slice(0, MAX_PLACES);
}
