/** A point on the Earth, in degrees north and east. */
export interface Coordinates {
  latitude: number;
  longitude: number;
}

export const MAX_LATITUDE = 90;
export const MAX_LONGITUDE = 180;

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
