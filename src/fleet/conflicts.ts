// The warnings that come from comparing what different clusters and namespaces say of one name.

import { shortList, unique } from '../base/lists.ts';
import { DAY_MS, isoTime } from '../base/time.ts';
import type { ResolverConfig } from '../config/resolver.ts';
import { isHostname } from '../dns/address.ts';
import { isDataType } from '../dns/zone-values.ts';
import type { HostClaim } from '../snapshot/families/hostnames.ts';
import {
  DEFAULT_POLICY,
  DEFAULT_PRIORITY,
  DEFAULT_WEIGHT,
  type LabelClaim,
  type Policy,
  type SharedService,
} from '../snapshot/families/shared.ts';
import { MAX_SERVICES_PER_LABEL } from '../snapshot/limits.ts';
import { type Port, serviceObject } from '../snapshot/rows.ts';
import { say } from '../snapshot/warnings.ts';
import { judgeClaims } from './app-health.ts';
import type { Conflict } from './index-family.ts';
import { bySeniority, outsideOf } from './offers.ts';
import { LABEL_OWNERSHIP, labelStandingOf, type Standing, standingOf } from './ownership.ts';
import { describeOwner, describeWait, type NameOwner, type ObjectTitle, wordingOf } from './reasons.ts';

const MOVE_SHOWN_MS = 7 * DAY_MS;
const MAX_CLUSTERS_NAMED = 6;
const MAX_STANCE_LENGTH = 120;
const OLDEST_WINS = 'the oldest, named first, wins';

type Finding = Omit<Conflict, keyof ObjectTitle>;

/** Compares what the clusters say of one service, and describes whatever its owners should hear of. */
export function serviceConflicts(key: string, summaries: SharedService[], now: number): Conflict[] {
  const services = summaries.toSorted(bySeniority);
  const exported = services.filter((service) => service.exported);
  const findings = [
    ...disagreement(services, 'kubedoh/policy', ({ policy }) => policy, OLDEST_WINS),
    ...disagreement(exported, 'being headless', ({ ips }) => (ips.length > 0 ? 'ClusterIP' : 'headless'), OLDEST_WINS),
    ...disagreement(services, 'ports', ({ ports }) => portsText(ports), 'the name has them all'),
    ...unusedRanks(key, services),
    ...services.flatMap(staticIpNotes),
    ...unmergeableHostnames(services, now),
  ];
  return findings.map((finding) => ({ ...finding, ...serviceObject(key) }));
}

function clustersOf(services: SharedService[]): string[] {
  return services.map(({ cluster }) => cluster);
}

function portsText(ports: Port[]): string {
  return ports.map(([name, protocol, number]) => `${name && `${name}:`}${number}/${protocol}`).join(' ') || 'none';
}

/** Gives one finding if the clusters take more than one stance on a topic, and otherwise none. */
function disagreement(
  services: SharedService[],
  topic: string,
  stanceOf: (service: SharedService) => string,
  outcome: string,
): Finding[] {
  const byStance = Map.groupBy(services, stanceOf);
  if (byStance.size < 2) return [];
  const sides = [...byStance].slice(0, MAX_CLUSTERS_NAMED).map(([stance, same]) => {
    return `${stance.slice(0, MAX_STANCE_LENGTH)} in ${shortList(clustersOf(same), MAX_CLUSTERS_NAMED)}`;
  });
  const message = `conflict: clusters disagree on ${topic} (${sides.join('; ')}): ${outcome}`;
  return [{ clusters: clustersOf(services), message }];
}

/** The clusterset name follows the oldest export, unless that is headless. The `lb` name follows the oldest that has one. */
function unusedRanks(key: string, services: SharedService[]): Finding[] {
  const oldestExport = services.find(({ exported }) => exported);
  const oldestOutside = services.find(
    ({ externalIPs, balancer, staticIp }) => externalIPs.length > 0 || balancer.length > 0 || staticIp,
  );
  const seniors = [oldestExport?.ips.length ? oldestExport : undefined, oldestOutside];
  const inForce = seniors.flatMap((senior) => senior?.policy ?? []);
  return services.flatMap((service) =>
    ignoredRanks(service, key, inForce).map((message) => ({ clusters: [service.cluster], message })),
  );
}

function staticIpNotes({ cluster, moved, last = [], heldUntil: retainedUntil }: SharedService): Finding[] {
  const notes: Finding[] = [];
  if (moved) {
    const message = `its static address changed from ${moved.from.join(', ')} to ${last.join(', ')}`;
    notes.push({ clusters: [cluster], message, until: moved.at + MOVE_SHOWN_MS });
  }
  if (retainedUntil) {
    const end = isoTime(retainedUntil);
    const message = `its load balancer has no address: the static ${last.join(', ')} answers until ${end}`;
    notes.push({ clusters: [cluster], message, until: retainedUntil });
  }
  return notes;
}

function unmergeableHostnames(services: SharedService[], now: number): Finding[] {
  const outside = unique(services.flatMap((service) => outsideOf(service, now)));
  if (outside.length < 2 || !outside.some(isHostname)) return [];
  const message =
    'its load balancer hostnames cannot be merged with no upstream: the addresses answer, or else one CNAME';
  return [{ clusters: clustersOf(services), message, unlessUpstream: true }];
}

/** Describes the claims to a hostname that lose, or are partly ignored. Names in no host zone are only counted. */
export function hostConflicts(name: string, claims: HostClaim[], now: number, config: ResolverConfig): Conflict[] {
  const standing = standingOf(name, claims, { config, now });
  if (!standing.zone) return [];
  const ranks = unusedHostRanks(name, standing);
  if (standing.losing.length === 0) return ranks;
  const lostAt = (time: number): Conflict[] => ignoredClaims(name, standingOf(name, claims, { config, now: time }));
  return [...conflictsOverTime(standing.owner, now, lostAt), ...ranks];
}

function unusedHostRanks(name: string, standing: Standing): Conflict[] {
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
      namespace: claim.namespace,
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
    const { cluster, object, namespace, values } = claim;
    // Namespaces that share a host by path have the same addresses, so the loser's traffic still reaches it.
    const losesNothing = values.length > 0 && values.every((value) => answered.has(value));
    if (losesNothing) continue;
    const isWaiting = claim.admission === 'waiting' && !standing.owner && standing.records.length === 0;
    const wording = isWaiting
      ? say`its claim ${describeWait(name, claim)}`
      : say`conflict: its claim to ${name} is ignored, because ${wordingOf(reason)}`;
    conflicts.set(`${cluster} ${object}`, { clusters: [cluster], object, namespace, ...wording });
  }
  return [...conflicts.values()];
}

function answeredValues({ records, winning }: Standing): Set<string> {
  return new Set([...records, ...winning].flatMap(({ values }) => values));
}

export function labelConflicts(label: string, claims: LabelClaim[], now: number): Conflict[] {
  const lostAt = (time: number): Conflict[] =>
    labelStandingOf(claims, time).losing.map(({ claim: { cluster, service }, reason }) => {
      const cause =
        reason.kind === 'owned' ? describeOwner(reason.owner) : `has its limit of ${MAX_SERVICES_PER_LABEL} services`;
      const wording = say`conflict: the dns-label-name ${label} ${cause}, so this claim is ignored`;
      return { clusters: [cluster], ...serviceObject(service), ...wording };
    });
  return conflictsOverTime(LABEL_OWNERSHIP.ownerAt(claims, now), now, lostAt);
}

/** No push marks the end of a reservation, so the conflicts that follow it are worked out beforehand. */
function conflictsOverTime(
  owner: NameOwner | undefined,
  now: number,
  conflictsAt: (time: number) => Conflict[],
): Conflict[] {
  const end = owner?.reservedUntil;
  if (end === undefined) return conflictsAt(now);
  return [
    ...conflictsAt(now).map((conflict) => ({ ...conflict, until: end })),
    ...conflictsAt(end).map((conflict) => ({ ...conflict, from: end })),
  ];
}

interface Ranked {
  priority?: number | undefined;
  weight?: number | undefined;
}

/** Warns of a weight or a priority that none of the policies in force reads. A default value is never warned of. */
function ignoredRanks(
  { priority = DEFAULT_PRIORITY, weight = DEFAULT_WEIGHT }: Ranked,
  name: string,
  inForce: Policy[],
): string[] {
  const ranks = [
    { annotation: 'kubedoh/weight', isSet: weight !== DEFAULT_WEIGHT, policy: 'weighted' },
    { annotation: 'kubedoh/priority', isSet: priority !== DEFAULT_PRIORITY, policy: 'failover' },
  ] as const;
  return ranks
    .filter(({ isSet, policy }) => isSet && !inForce.includes(policy))
    .map(({ annotation, policy }) => {
      if (inForce.length === 0) return `its ${annotation} is ignored, because no policy applies to ${name}`;
      const remedy = `set kubedoh/policy: ${policy} in every cluster`;
      return `its ${annotation} is ignored, because the policy of ${name} is ${inForce[0]}: ${remedy}`;
    });
}
