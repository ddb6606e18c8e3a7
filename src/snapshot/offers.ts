import { canonicalAddress } from '../dns/address.ts';
import { type FleetFamilies, namespaceOf, type SharedService } from './rows.ts';

/** Where clusters disagree, the oldest export or service wins, then the lowest cluster id. */
export function bySeniority(a: SharedService, b: SharedService): number {
  return a.since - b.since || (a.cluster < b.cluster ? -1 : 1);
}

export function isRetained(offer: SharedService, now: number): boolean {
  return offer.heldUntil !== undefined && now < offer.heldUntil;
}

/** A service's outside addresses and hostnames, with a static address that is still being held for it. */
export function outsideOf(offer: SharedService, now: number): string[] {
  return [...offer.externalIPs, ...(isRetained(offer, now) ? (offer.last ?? []) : offer.balancer)];
}

export function isHostname(outside: string): boolean {
  return canonicalAddress(outside) === undefined;
}

export function labelOwner(claims: readonly FleetFamilies['labels'][]): string | undefined {
  const [first] = claims.toSorted((a, b) => a.claim - b.claim);
  return first && namespaceOf(first.service);
}
