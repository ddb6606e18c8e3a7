// Runs a probe once. A load balancer's hostname is resolved, its addresses are checked, and those are dialled.

import type { Clock } from '../base/time.ts';
import { isHostname } from '../dns/address.ts';
import type { ProbeTarget } from '../fleet/probes.ts';
import type { Coverage } from './coverage.ts';
import type { Dial, Outcome } from './dial.ts';

/** This is as many as an answer from AWS holds. Of any more, a random few are tried each time. */
const MAX_ADDRESSES_DIALLED = 8;

/** Gives no addresses for a name that does not exist, and nothing if that could not be found out. It never rejects. */
export type AddressLookUp = (hostname: string) => Promise<string[] | undefined>;

export interface Means {
  clock: Clock;
  coverage: Coverage;
  dial: Dial;
  lookUp: AddressLookUp;
}

export async function attempt(target: ProbeTarget, { clock, coverage, dial, lookUp }: Means): Promise<Outcome> {
  const found = isHostname(target.address) ? await lookUp(target.address) : [target.address];
  if (found === undefined) return undefined;
  if (found.length === 0) return { passed: false, cause: 'the name no longer exists' };

  const allowed = found.filter((address) => coverage.allows(address));
  const start = Math.floor(clock.random() * allowed.length);
  const some = [...allowed.slice(start), ...allowed.slice(0, start)].slice(0, MAX_ADDRESSES_DIALLED);
  const outcomes = await Promise.all(some.map((address) => dial({ ...target, address })));
  return outcomes.find((outcome) => outcome?.passed) ?? outcomes.find((outcome) => outcome !== undefined);
}
