import { z } from 'zod';
import { type Coordinates, MAX_LATITUDE, MAX_LONGITUDE, parseCoordinates } from '../base/coordinates.ts';
import { labelOf } from '../dns/name.ts';
import { CLOUD_REGIONS } from './cloud-regions.ts';
import { type ObjectOf, placeName } from './fields.ts';

const MAX_REGIONS = 1000;

export interface Region extends Coordinates {
  name: string;
}

export function regionList(object: ObjectOf) {
  const region = object({
    name: placeName.describe("The region as a cluster's nodes, or its --region, name it."),
    latitude: z.number().min(-MAX_LATITUDE).max(MAX_LATITUDE).describe('Degrees north.'),
    longitude: z.number().min(-MAX_LONGITUDE).max(MAX_LONGITUDE).describe('Degrees east.'),
  });
  return z
    .array(region)
    .max(MAX_REGIONS)
    .refine((list) => new Set(list.map(({ name }) => labelOf(name))).size === list.length, 'names a region twice');
}

/** A client's place as people write it, in `--from` or in a URL. */
export const coordinatesText = z
  .string()
  .max(64)
  .refine((text) => parseCoordinates(text), {
    error: 'must be LAT,LON in degrees, such as 48.9,2.4: a latitude from -90 to 90, and a longitude from -180 to 180',
  });

/** Says where a cluster's region is. The config's own regions win over the clouds'. */
export function locateRegion(name: string, configured: Region[]): Coordinates | undefined {
  const own = configured.find((region) => labelOf(region.name) === name);
  if (own) return own;
  const builtIn = CLOUD_REGIONS.get(name);
  return builtIn && { latitude: builtIn[0], longitude: builtIn[1] };
}
