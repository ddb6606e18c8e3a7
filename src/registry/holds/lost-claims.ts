import type { HostSource } from '../../config/exporter.ts';
import type { HostRow } from '../../snapshot/families/hostnames.ts';
import { HOSTNAMES } from '../../snapshot/families/hostnames.ts';
import { bucketsOnlyIn } from '../snapshot-diff.ts';
import type { State } from '../state.ts';
import type { Push } from './holds.ts';

/** A claim names its object as in `Ingress shop/web`. */
export function kindOfClaim({ object }: HostRow): string {
  return object.slice(0, object.indexOf(' '));
}

const SOURCE_OF_KIND = new Map<string, HostSource>([
  ['Ingress', 'ingress'],
  ['Service', 'service'],
  ['DNSEndpoint', 'dnsendpoint'],
]);

/** Every other kind that makes claims is a route. */
export function sourceOfClaim(claim: HostRow): HostSource {
  return SOURCE_OF_KIND.get(kindOfClaim(claim)) ?? 'gateway';
}

/** Whether the exporter still takes hostnames from a claim's source. If not, the user means to lose the claim. */
export function isStillWanted(claim: HostRow, { sourcesOff }: Push): boolean {
  return !sourcesOff.includes(sourceOfClaim(claim));
}

/** Gives the stored claims that a push withdraws or leaves with no address. Only changed buckets are read. */
export function lostClaims({ blobs }: State, cluster: string, push: Push): HostRow[] {
  const { before, after } = push;
  const pushed = blobs.entries<HostRow>(cluster, bucketsOnlyIn(after, before, HOSTNAMES.name).flat());
  const isKept = (hostname: string, stored: HostRow): boolean =>
    (pushed.get(hostname) ?? []).some(
      ({ object, values }) => object === stored.object && (values.length > 0 || stored.values.length === 0),
    );
  return bucketsOnlyIn(before, after, HOSTNAMES.name)
    .flatMap((hashes) => [...blobs.entries<HostRow>(cluster, hashes)])
    .flatMap(([hostname, claims]) => claims.filter((claim) => isStillWanted(claim, push) && !isKept(hostname, claim)));
}
