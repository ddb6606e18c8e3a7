import type { HostZone, StaticRecord } from '../config/host-fields.ts';
import { type HostZones, whyBarred } from '../config/host-zones.ts';
import { isIPv6 } from '../dns/address.ts';
import { canonicalValue, completedIn, isDataType } from '../dns/zone-values.ts';
import { describeWait } from './admission.ts';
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
  name: string;
  zone: HostZone | undefined;
  records: readonly StaticRecord[];
  /** There is no owner if nothing claims the name, or if its zone lists namespaces, which share it. */
  owner: NameOwner | undefined;
  winning: HostClaim[];
  losing: LosingClaim[];
  hidden: HostClaim[];
}

/** Judges the fleet index's rows for a hostname or wildcard. */
export function standingOf(name: string, indexed: readonly HostClaim[], zones: HostZones, now: number): Standing {
  const zone = zones.zoneOf(name);
  const records = zones.recordsAt(name);
  const rows = indexed.filter(({ isHidden }) => !isHidden).map((claim) => (zone ? withTargetsIn(zone, claim) : claim));
  const hidden = indexed.filter(({ isHidden }) => isHidden);
  const whyNotAllowed = (claim: HostClaim): string | undefined =>
    zone ? whyBarred(zone, claim) : 'the name lies in no host zone';
  const allowed = rows.filter((row) => !whyNotAllowed(row) && row.admission !== 'waiting');
  const owner = zone?.namespaces ? undefined : HOST_OWNERSHIP.ownerAt(allowed, now);

  const whyLosing = (claim: HostClaim): string | undefined => {
    if (records.some((record) => takesPlaceOf(record, claim))) return 'a static record in the config has the name';
    if (owner && claim.namespace !== owner.namespace) return `the name ${describeOwner(owner)}`;
    return claim.admission === 'waiting' ? `it ${describeWait(name, claim)}` : undefined;
  };
  const standing: Standing = { name, zone, records, owner, winning: [], losing: [], hidden };
  for (const claim of rows) {
    if (isReservation(claim)) continue;
    const reason = whyNotAllowed(claim) ?? whyLosing(claim);
    if (reason) standing.losing.push({ claim, reason });
    else standing.winning.push(claim);
  }
  return standing;
}

/** An exporter does not know the host zones, so a target that was written with no dot is completed here. */
function withTargetsIn({ domain }: HostZone, claim: HostClaim): HostClaim {
  if (!claim.written) return claim;
  const { type = 'CNAME' } = claim;
  const completed = (value: string): string => {
    const whole = isIPv6(value) ? value : completedIn(domain, type, value);
    return whole === value ? value : (canonicalValue(type, whole) ?? value);
  };
  return { ...claim, values: claim.values.map(completed) };
}

/** A static TXT or MX record leaves the name's addresses to its claims, as at an apex that has both mail and a site. */
function takesPlaceOf(record: StaticRecord, claim: HostClaim): boolean {
  if (record.type === 'CNAME' || claim.type === 'CNAME') return true;
  return isDataType(record.type) ? record.type === claim.type : !isDataType(claim.type);
}
