import type { HostZone, StaticRecord } from '../config/host-fields.ts';
import { type HostZones, whyBarred } from '../config/host-zones.ts';
import { isDataType } from '../dns/zone-values.ts';
import type { HostClaim, HostRow } from './families/hostnames.ts';
import { describeOwner, isReservation, type NameOwner, Ownership } from './ownership.ts';

export const HOST_OWNERSHIP = new Ownership<HostRow>(({ namespace }) => namespace);

export interface LosingClaim {
  claim: HostClaim;
  /** This is a sentence without its capital and full stop. */
  reason: string;
}

/** Who has a hostname. Answers, explanations, warnings and lists all take it from here. */
export interface Standing {
  zone: HostZone | undefined;
  records: readonly StaticRecord[];
  /** There is no owner if nothing claims the name, or if its zone lists namespaces, which share it. */
  owner: NameOwner | undefined;
  winning: HostClaim[];
  losing: LosingClaim[];
}

/** Judges the fleet index's rows for a hostname or wildcard. */
export function standingOf(name: string, rows: readonly HostClaim[], zones: HostZones, now: number): Standing {
  const zone = zones.zoneOf(name);
  const records = zones.recordsAt(name);
  const whyNotAllowed = (claim: HostClaim): string | undefined =>
    zone ? whyBarred(zone, claim) : 'the name lies in no host zone';
  const allowed = rows.filter((row) => !whyNotAllowed(row));
  const owner = zone?.namespaces ? undefined : HOST_OWNERSHIP.ownerAt(allowed, now);

  const whyLosing = (claim: HostClaim): string | undefined => {
    if (records.some((record) => takesPlaceOf(record, claim))) return 'a static record in the config has the name';
    if (owner && claim.namespace !== owner.namespace) return `the name ${describeOwner(owner)}`;
    return undefined;
  };
  const standing: Standing = { zone, records, owner, winning: [], losing: [] };
  for (const claim of rows) {
    if (isReservation(claim)) continue;
    const reason = whyNotAllowed(claim) ?? whyLosing(claim);
    if (reason) standing.losing.push({ claim, reason });
    else standing.winning.push(claim);
  }
  return standing;
}

/** A static TXT or MX record leaves the name's addresses to its claims, as at an apex that has both mail and a site. */
function takesPlaceOf(record: StaticRecord, claim: HostClaim): boolean {
  if (record.type === 'CNAME' || claim.type === 'CNAME') return true;
  return isDataType(record.type) ? record.type === claim.type : !isDataType(claim.type);
}
