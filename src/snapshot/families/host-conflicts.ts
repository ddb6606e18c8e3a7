import { HostZones } from '../../config/host-zones.ts';
import type { ResolverConfig } from '../../config/resolver.ts';
import { canonicalValue } from '../../dns/zone-values.ts';
import { type Standing, standingOf } from '../host-standing.ts';
import { conflictsOverTime } from '../ownership.ts';
import type { Conflict } from './family.ts';
import type { HostClaim } from './hostnames.ts';

/** Describes the claims to a hostname that lose. Names in no host zone are only counted, by `clusters show`. */
export function hostConflicts(name: string, claims: HostClaim[], now: number, config: ResolverConfig): Conflict[] {
  const zones = HostZones.of(config);
  const { zone, owner, losing } = standingOf(name, claims, zones, now);
  if (!zone || losing.length === 0) return [];
  return conflictsOverTime(owner, now, (time) => ignoredClaims(name, standingOf(name, claims, zones, time)));
}

function ignoredClaims(name: string, standing: Standing): Conflict[] {
  const answered = answeredValues(standing);
  // One object may have several rows, and is reported once.
  const conflicts = new Map<string, Conflict>();
  for (const { claim, reason } of standing.losing) {
    const { cluster, object, values } = claim;
    // Namespaces that share a host by path have the same addresses, so the loser's traffic still reaches it.
    const losesNothing = values.length > 0 && values.every((value) => answered.has(value));
    if (losesNothing) continue;
    const message = `conflict: its claim to ${name} is ignored, because ${reason}`;
    conflicts.set(`${cluster} ${object}`, { clusters: [cluster], object, message });
  }
  return [...conflicts.values()];
}

function answeredValues({ records, winning }: Standing): Set<string | undefined> {
  const ofRecords = records.flatMap(({ type, values }) => values.map((value) => canonicalValue(type, value)));
  return new Set([...ofRecords, ...winning.flatMap(({ values }) => values)]);
}
