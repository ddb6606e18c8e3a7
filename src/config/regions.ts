// Where regions and clients are on the Earth.

import { z } from 'zod';
import { labelOf } from '../dns/name.ts';
import { CLOUD_REGIONS } from './cloud-regions.ts';
import { type ObjectOf, placeName } from './fields.ts';

/** A point on the Earth, in degrees north and east. */
export interface Coordinates {
  latitude: number;
  longitude: number;
}

const MAX_LATITUDE = 90;
const MAX_LONGITUDE = 180;

const DECIMAL = /^\s*[-+]?(\d+(\.\d*)?|\.\d+)\s*$/;
const RADIANS_PER_DEGREE = Math.PI / 180;

/** Reads `LAT,LON`, such as `-33.9,151.2`. It gives nothing for any other text, or for a point off the Earth. */
export function parseCoordinates(text: string): Coordinates | undefined {
  const parts = text.split(',');
  if (parts.length !== 2 || !parts.every((part) => DECIMAL.test(part))) return undefined;
  const latitude = Number(parts[0]);
  const longitude = Number(parts[1]);
  const isOnEarth = Math.abs(latitude) <= MAX_LATITUDE && Math.abs(longitude) <= MAX_LONGITUDE;
  return isOnEarth ? { latitude, longitude } : undefined;
}

/** Gives a number from 0 to 1 that grows with the distance over the Earth's surface: the haversine of the angle. */
export function separation(from: Coordinates, to: Coordinates): number {
  const haversine = (degrees: number): number => Math.sin((degrees * RADIANS_PER_DEGREE) / 2) ** 2;
  const narrowing = Math.cos(from.latitude * RADIANS_PER_DEGREE) * Math.cos(to.latitude * RADIANS_PER_DEGREE);
  return haversine(to.latitude - from.latitude) + narrowing * haversine(to.longitude - from.longitude);
}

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
