import type { Hint, Tasks } from '../api/stub.ts';
import type { HostZone } from '../config/host-fields.ts';
import { Type } from '../dns/codes.ts';
import { typeName } from '../dns/record-data.ts';
import type { Context, Visit } from './context.ts';
import type { Entry } from './entry.ts';
import { beatsWildcard } from './real-zone.ts';

// A host zone is usually somebody's real zone, and kubedoh only lays names over it. This decides, type by type,
// which questions at such a name are ours and which are the real zone's.

const DESTINATION_TYPES: readonly number[] = [Type.A, Type.AAAA, Type.CNAME, Type.ANY];
/** The real zone's records of these types may hold address hints, which clients would prefer to our addresses. */
const HINTING_TYPES: readonly number[] = [Type.HTTPS, Type.SVCB];

/** Whether a claim that has an address answers for a type, and never leaves it to the real zone. */
export function leadsToAddresses(type: number): boolean {
  return DESTINATION_TYPES.includes(type) || HINTING_TYPES.includes(type);
}

/** Asks an upstream about a name that a wildcard has answered, and gives the name up if the real zone has it. */
export async function settleContest(visit: Visit): Promise<void> {
  const { overlay, context } = visit;
  const contest = overlay?.contest;
  if (!contest || !context.forward) return;
  overlay.contest = undefined;
  context.volatile = true;
  if (!(await beatsWildcard(context.forward, contest))) return;

  const cause = `the real zone has a record for the name, which beats the wildcard ${contest.wildcard}`;
  visit.rule = 'unclaimed name';
  visit.overlay = { zone: overlay.zone };
  visit.entry = { kind: 'outside', cause };
  visit.verdicts = visit.verdicts.map((verdict) => ({
    ...verdict,
    taken: false,
    reason: cause,
    despite: undefined,
  }));
  visit.hasFailedOpen = false;
  visit.outages = [];
  visit.errors.length = 0;
}

/** Node refuses a response with more than 16 KiB of headers. */
const MAX_CONTEST_VALUE_BYTES = 8192;

/** Lists what a proxy must still do to the answer that these visits have made, if there is anything. */
export function tasksAfter({ visits, caller }: Context): Tasks | undefined {
  const flatten = visits.find(({ overlay, entry }) => overlay?.claimed?.mustFlatten && entry.kind === 'alias')?.name;
  const open = caller.hasOwnResolver ? visits.flatMap(({ overlay }) => overlay?.contest ?? []) : [];
  let room = MAX_CONTEST_VALUE_BYTES;
  const fits = (value: string): boolean => {
    room -= value.length + '"",'.length;
    return room >= 0;
  };
  const contests = open.map((contest) => ({ ...contest, values: contest.values.filter(fits) }));
  return flatten !== undefined || contests.length > 0 ? { contests, flatten } : undefined;
}

/** Replaces the entry of a claimed name with what it is for one type. */
export function narrowToType(visit: Visit, askedType: number): void {
  const { overlay } = visit;
  if (!overlay?.claimed || overlay.claimed.aliasesEveryType) return;
  const { writtenRecords, hasDestination } = overlay.claimed;
  const [anyWrittenType = askedType] = writtenRecords.keys();
  const type = askedType === Type.ANY && !hasDestination ? anyWrittenType : askedType;
  const written = writtenRecords.get(type);
  if (!written && hasDestination && DESTINATION_TYPES.includes(type)) return;

  // How addresses were chosen has no bearing on this answer. The notes on losing claims, which have none, still do.
  visit.verdicts = visit.verdicts.filter(({ addresses }) => addresses.length === 0);
  visit.errors.length = 0;
  visit.entry = written ? written() : entryForOtherType(overlay.zone, type, hasDestination);
}

function entryForOtherType(zone: HostZone, type: number, hasDestination: boolean): Entry {
  const cause = `kubedoh has no ${typeName(type)} record for the name`;
  const isOurs = zone.unclaimed === 'nxdomain' || (hasDestination && HINTING_TYPES.includes(type));
  return isOurs ? { kind: 'empty', cause } : { kind: 'outside', cause };
}

/** Whether a name must not be denied, whatever an upstream says of it. */
function existsHere({ overlay }: Visit): boolean {
  return overlay?.claimed !== undefined || overlay?.isParent === true;
}

/** Says what must be known of a name in order to take another resolver's word on it. */
export function hintsAbout(visit: Visit): Hint[] {
  if (visit.overlay?.claimed?.hasDestination) return ['exists', 'claimed', 'addressed'];
  if (visit.overlay?.claimed) return ['exists', 'claimed'];
  return existsHere(visit) ? ['exists'] : [];
}
