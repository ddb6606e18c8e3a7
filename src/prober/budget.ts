// Decides how often each probe runs. Rates are in probes a second.

import { equalShare } from '../base/fair-share.ts';
import { addressOfProbe } from '../fleet/probes.ts';

/** No probe runs more often than this. */
export const INTERVAL_MS = 2000;
const REPLICA_RATE = 100;
/** An address gets about this much from the whole fleet, if each cluster has two replicas. */
const FLEET_RATE_PER_ADDRESS = 100;
const MOST_RATE_PER_ADDRESS = 10;
/** In a larger fleet, more replicas probe an address that none of their clients use, so each does so less often. */
const IDLE_MS_PER_CLUSTER = 300;
/** The probes in use leave this share of a budget to the others, so that a standby has been seen before it is needed. */
const IDLE_SHARE = 0.1;

export interface Demand {
  probe: string;
  /** This namespace's share pays for the probe. */
  payer: string;
  isInUse: boolean;
  /** Whether the address is one of the replica's own cluster. */
  isOwn: boolean;
}

interface Rated extends Demand {
  rate: number;
}

const totalOf = (some: Rated[]): number => some.reduce((sum, { rate }) => sum + rate, 0);

/** Slows down the probes of the namespaces that want more than an equal share. */
function shareAmongNamespaces(probes: Rated[], budget: number): void {
  const groups = [...Map.groupBy(probes, ({ payer }) => payer).values()];
  const share = equalShare(groups.map(totalOf), budget);
  for (const group of groups) {
    const factor = Math.min(1, share / totalOf(group));
    for (const probe of group) probe.rate *= factor;
  }
}

function fitInto(probes: Rated[], budget: number): void {
  const inUse = probes.filter(({ isInUse }) => isInUse);
  const idle = probes.filter(({ isInUse }) => !isInUse);
  shareAmongNamespaces(inUse, budget - Math.min(totalOf(idle), budget * IDLE_SHARE));
  shareAmongNamespaces(idle, budget - totalOf(inUse));
}

/** Gives the time from one try of each probe to the next. */
export function intervalsOf(demands: Demand[], clusterCount: number): Map<string, number> {
  const idleMs = Math.max(INTERVAL_MS, IDLE_MS_PER_CLUSTER * clusterCount);
  const probes = demands.map((demand) => ({ ...demand, rate: 1000 / (demand.isInUse ? INTERVAL_MS : idleMs) }));

  const fairRate = Math.max(1000 / INTERVAL_MS, FLEET_RATE_PER_ADDRESS / (2 * clusterCount));
  for (const ofAddress of Map.groupBy(probes, ({ probe }) => addressOfProbe(probe)).values()) {
    const isOwn = ofAddress.every((each) => each.isOwn);
    fitInto(ofAddress, isOwn ? MOST_RATE_PER_ADDRESS : Math.min(MOST_RATE_PER_ADDRESS, fairRate));
  }
  fitInto(probes, REPLICA_RATE);
  return new Map(probes.map(({ probe, rate }) => [probe, Math.round(1000 / rate)]));
}
