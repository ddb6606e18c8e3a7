import { locateRegion } from '../config/regions.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import type { Warning } from '../snapshot/manifest.ts';
import type { State } from './state.ts';

/** Warns of a cluster whose place is unknown, because that turns steering by location off for all of its names. */
export function locationWarnings(state: State, { id, facts }: Cluster): Warning[] {
  const config = state.get('config');
  if (!config.steerByLocation) return [];
  const regions = facts.places.flatMap(({ region }) => region ?? []);
  if (regions.some((region) => locateRegion(region, config.regions))) return [];

  const remedy =
    regions.length > 0
      ? `add its region ${regions[0]} to regions in the config`
      : 'its nodes name no region, so give its exporter --region';
  return [
    { object: `Cluster ${id}`, message: `its place is unknown, so its names are not steered by location: ${remedy}` },
  ];
}
