import { HostZones } from '../../config/host-zones.ts';
import type { ResolverConfig } from '../../config/resolver.ts';
import { isDataType } from '../../dns/zone-values.ts';
import { describeWait } from '../admission.ts';
import { judgeClaims } from '../host-health.ts';
import { type Standing, standingOf } from '../host-standing.ts';
import { conflictsOverTime } from '../ownership.ts';
import { bySeniority, DEFAULT_POLICY } from '../shared-service.ts';
import type { Conflict } from './family.ts';
import type { HostClaim } from './hostnames.ts';
import { ignoredRanks } from './ignored-ranks.ts';

/** Describes the claims to a hostname that lose, or are partly ignored. Names in no host zone are only counted. */
export function hostConflicts(name: string, claims: HostClaim[], now: number, config: ResolverConfig): Conflict[] {
  const zones = HostZones.of(config);
  const standing = standingOf(name, claims, zones, now);
  if (!standing.zone) return [];
  const ranks = unusedRanks(name, standing);
  if (standing.losing.length === 0) return ranks;
  const lostAt = (time: number): Conflict[] => ignoredClaims(name, standingOf(name, claims, zones, time));
  return [...conflictsOverTime(standing.owner, now, lostAt), ...ranks];
}

function unusedRanks(name: string, standing: Standing): Conflict[] {
  const { winning, owner } = standing;
  const steered = winning.filter(({ type }) => !isDataType(type));
  const [senior] = judgeClaims(standing)
    .filter(({ claim, passedOver }) => !passedOver && !isDataType(claim.type))
    .sort((a, b) => bySeniority(a.claim, b.claim));
  const inForce = [senior?.steering.policy ?? DEFAULT_POLICY];
  // One object may have several rows, and is reported once.
  const byObject = new Map(steered.map((claim) => [`${claim.cluster} ${claim.object}`, claim]));
  return [...byObject.values()].flatMap((claim) =>
    ignoredRanks(claim, name, inForce).map((message) => ({
      clusters: [claim.cluster],
      object: claim.object,
      message,
      // A name with no owner is shared, so another namespace may have set its policy.
      ...(!owner && { needsWholeFleet: true }),
    })),
  );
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
    const isWaiting = claim.admission === 'waiting' && !standing.owner && standing.records.length === 0;
    const message = isWaiting
      ? `its claim ${describeWait(name, claim)}`
      : `conflict: its claim to ${name} is ignored, because ${reason}`;
    conflicts.set(`${cluster} ${object}`, { clusters: [cluster], object, message });
  }
  return [...conflicts.values()];
}

function answeredValues({ records, winning }: Standing): Set<string> {
  return new Set([...records, ...winning].flatMap(({ values }) => values));
}
