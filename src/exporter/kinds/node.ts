import { compareText } from '../../base/lists.ts';
import type { ExporterConfig } from '../../config/exporter.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import { MAX_PLACES } from '../../snapshot/limits.ts';
import type { Place } from '../../snapshot/manifest.ts';
import { asLabel } from './fields.ts';
import type { Kind, ObjectsOf } from './kind.ts';

/** Nodes give no rows. They say which zones and regions the cluster spans. */
export const NODE: Kind<Place> = {
  name: 'Node',
  group: '',
  plural: 'nodes',
  versions: ['v1'],
  namespaced: false,
  pageSize: 250,
  mayLag: true,
  isWanted: ({ zone, region }) => !zone || !region,
  trim: (node) => placeOf(topologyOf(node, 'zone'), topologyOf(node, 'region')),
};

function topologyOf({ metadata: { labels, annotations } }: KubeObject, level: 'zone' | 'region'): string | undefined {
  const legacy = `failure-domain.beta.kubernetes.io/${level}`;
  return (
    asLabel(labels?.[`topology.kubernetes.io/${level}`]) ?? asLabel(labels?.[legacy]) ?? asLabel(annotations?.[legacy])
  );
}

function placeOf(zone: string | undefined, region: string | undefined): Place {
  return { ...(zone && { zone }), ...(region && { region }) };
}

/** Gives the distinct values, the commonest first, and alphabetically on a tie. */
function commonestFirst(values: string[]): string[] {
  const counts = [...Map.groupBy(values, (value) => value)].map(([value, copies]) => ({ value, count: copies.length }));
  return counts.sort((a, b) => b.count - a.count || compareText(a.value, b.value)).map(({ value }) => value);
}

function distinctPlaces(places: Place[]): Place[] {
  const texts = places.map(({ zone, region = '' }) => `${zone} ${region}`);
  return commonestFirst(texts).map((text) => {
    const [zone, region] = text.split(' ');
    return placeOf(zone, region);
  });
}

/** Gives the places that a cluster spans, the one with most nodes first. The config overrides the nodes. */
export function placesOf(objectsOf: ObjectsOf, config: ExporterConfig): Place[] {
  const nodes = [...objectsOf(NODE).values()].filter((place) => place !== null);
  const givenZone = asLabel(config.zone);
  const givenRegion = asLabel(config.region);
  const [mainRegion] = commonestFirst(nodes.flatMap(({ region }) => region ?? []));
  const nodesWithZones = nodes.filter(({ zone }) => zone);
  const places = distinctPlaces(
    nodesWithZones.map(({ zone, region }) => placeOf(zone, givenRegion ?? region ?? mainRegion)),
  );

  if (givenZone) {
    const regionOfZone = places.find(({ zone }) => zone === givenZone)?.region;
    return [placeOf(givenZone, givenRegion ?? regionOfZone ?? mainRegion)];
  }
  if (places.length > 0) return places.slice(0, MAX_PLACES);
  const region = givenRegion ?? mainRegion;
  return region ? [{ region }] : [];
}
