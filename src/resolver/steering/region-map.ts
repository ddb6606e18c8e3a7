import { type Coordinates, separation } from '../../base/coordinates.ts';
import { locateRegion, type Region } from '../../config/regions.ts';

/** The fleet's regions as one client sees them, the closest first. Regions that are equally far share a rank. */
export type RegionRanks = readonly (readonly string[])[];

/** Knows where the fleet's regions are, as far as the config and the built-in table say. */
export class RegionMap {
  readonly #places = new Map<string, Coordinates>();

  constructor(names: Iterable<string>, configured: Region[]) {
    for (const name of names) {
      const place = locateRegion(name, configured);
      if (place) this.#places.set(name, place);
    }
  }

  has(region: string): boolean {
    return this.#places.has(region);
  }

  ranksFrom(client: Coordinates): RegionRanks {
    const bySeparation = Map.groupBy(this.#places, ([, place]) => separation(client, place));
    const closestFirst = [...bySeparation].sort(([a], [b]) => a - b);
    return closestFirst.map(([, regions]) => regions.map(([name]) => name));
  }
}
