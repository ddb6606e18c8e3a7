// An exporter that is not told a setting keeps what the cluster has. Otherwise one export by hand would undo what
// `clusters join` has set up, and change answers until the next push.

import type { Head } from '../api/push.ts';
import { exactDuration } from '../base/time.ts';
import type { ExporterConfig } from '../config/exporter.ts';
import type { Log } from '../node/terminal.ts';
import { type Facts, ownNetworkOf, type Place } from '../snapshot/manifest.ts';
import { blobOf } from '../snapshot/partition.ts';
import type { Snapshot } from './model.ts';

/** Gives the network of a cluster whose exporter was given none. A dry run has no head. */
export function networkOf(cluster: string, head: Head | undefined): string {
  return head?.stored?.facts.network ?? head?.ownNetwork ?? ownNetworkOf(cluster, []);
}

/** Fills in the zones or the region, where neither the flags nor the nodes gave them. */
function withStoredPlaces(found: Place[], stored: Place[]): Place[] {
  const [main] = found;
  if (!main) return stored;
  if (main.zone === undefined) {
    const inRegion = stored.filter(({ region }) => (region ?? main.region) === main.region);
    return inRegion.length > 0 ? inRegion.map((place) => ({ ...place, ...main })) : found;
  }
  const region = stored[0]?.region;
  return main.region === undefined && region ? found.map((place) => ({ ...place, region })) : found;
}

function keptFacts(facts: Facts, stored: Facts, { routable }: ExporterConfig): Facts {
  return { ...facts, routable: routable ?? stored.routable, places: withStoredPlaces(facts.places, stored.places) };
}

/** Lists the settings of a single export that come from the Worker. */
function keptSettings(
  config: ExporterConfig,
  found: Facts,
  { facts, intervalSeconds }: NonNullable<Head['stored']>,
): string[] {
  const [place] = withStoredPlaces(found.places, facts.places);
  const kept = {
    network: config.network === undefined && facts.network,
    routable: config.routable === undefined && facts.routable,
    interval: config.interval === undefined && exactDuration(intervalSeconds * 1000),
    zone: found.places[0]?.zone === undefined && place?.zone,
    region: found.places[0]?.region === undefined && place?.region,
  };
  return Object.entries(kept).flatMap(([setting, value]) => (value ? `${setting} ${value}` : []));
}

/** Gives a single export's snapshot with the settings that it keeps, and says which those are. */
export function withStoredSettings(
  snapshot: Snapshot,
  head: Head | undefined,
  { config, log }: { config: ExporterConfig & { cluster: string }; log: Log },
): Snapshot {
  const { cluster } = config;
  const found = { ...snapshot.manifest.facts, network: config.network ?? networkOf(cluster, head) };
  const kept = head?.stored ? keptSettings(config, found, head.stored) : [];
  if (kept.length > 0) log.info(`keeping the stored settings of ${cluster}: ${kept.join(', ')}`);
  if (head && !head.stored && config.network === undefined) log.info(ownNetworkNotice(cluster, found.network));

  const manifest = { ...snapshot.manifest, facts: head?.stored ? keptFacts(found, head.stored.facts, config) : found };
  return { ...snapshot, manifest, blob: blobOf(JSON.stringify(manifest)) };
}

export function ownNetworkNotice(cluster: string, network: string): string {
  return `${cluster} is on a network of its own, ${network}. Give the same --network to clusters whose pods reach each other.`;
}
