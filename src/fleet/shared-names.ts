// Describes a shared name as a whole: who owns it, and what has become of each claim to it.

import { unique } from '../base/lists.ts';
import type { StaticRecord } from '../config/host-fields.ts';
import type { HostClaim } from '../snapshot/families/hostnames.ts';
import type { LabelClaim } from '../snapshot/families/shared.ts';
import type { FleetRow } from '../snapshot/rows.ts';
import { serviceObject } from '../snapshot/rows.ts';
import type { Reachable } from './health.ts';
import { decidingClaims } from './health.ts';
import { HOSTNAME_INDEX, LABEL_INDEX, SERVICE_INDEX } from './index-families.ts';
import type { Fleet, FleetFamily } from './index-family.ts';
import type { NameKey } from './names.ts';
import { nameOf } from './names.ts';
import type { JudgedClaim, ServiceOffer } from './offers.ts';
import { hostOffers, recordOffers, serviceOffers } from './offers.ts';
import { labelStandingOf, standingOf } from './ownership.ts';
import type { Home } from './reach.ts';
import { exportReach, headlessReach, hostReach, isHeadlessName, outsideReach } from './reach.ts';
import type { NameOwner } from './reasons.ts';

/** Reads one key of the fleet index. */
type RowsAt = <Row extends FleetRow>(family: FleetFamily<unknown, Row>, key: string) => readonly Row[];

export interface SharedName extends NameKey {
  name: string;
  /** There is none if the name is a service's, or its zone lets namespaces share it. */
  owner?: NameOwner | undefined;
  zone?: string | undefined;
  records: readonly StaticRecord[];
  claims: JudgedClaim[];
  /** These are the claims that decide its health. */
  deciding: Reachable[];
}

type Facts = Omit<SharedName, keyof NameKey | 'name'>;

/** Gives nothing for a name that has no claim, record or reservation. */
export function describeName(at: NameKey, rowsAt: RowsAt, fleet: Fleet): SharedName | undefined {
  const facts = factsOf(at, rowsAt, fleet);
  const exists = facts.claims.length > 0 || facts.records.length > 0 || facts.owner !== undefined;
  return exists ? { ...at, name: nameOf(at, fleet.config), ...facts } : undefined;
}

function factsOf({ shape, key }: NameKey, rowsAt: RowsAt, fleet: Fleet): Facts {
  const offersOf = (service: string): ServiceOffer[] => serviceOffers(service, rowsAt(SERVICE_INDEX, service), fleet);
  switch (shape) {
    case 'hostname':
      return hostnameFacts(key, rowsAt(HOSTNAME_INDEX, key), fleet);
    case 'label':
      return labelFacts(rowsAt(LABEL_INDEX, key), offersOf, fleet);
    case 'export':
      return exportFacts(offersOf(key));
    case 'balancer':
      return outsideFacts(offersOf(key).filter(({ values }) => values.length > 0));
  }
}

function hostnameFacts(name: string, rows: readonly HostClaim[], fleet: Fleet): Facts {
  const standing = standingOf(name, rows, fleet);
  const { zone, records, owner, losing } = standing;
  const offers = [...recordOffers(standing, fleet), ...hostOffers(standing, fleet)];
  const losers = losing.flatMap(({ claim: { cluster: id, object, namespace, type, values, admission }, reason }) => {
    const cluster = fleet.clusters.get(id);
    return cluster
      ? { cluster, object, namespace, type, values, ignored: reason, isWaiting: admission === 'waiting' }
      : [];
  });
  const deciding = decidingClaims(offers).map((claim) => ({
    claim,
    reachFrom: (home: Home) => hostReach(claim, home),
  }));
  return { zone: zone?.domain, records, owner, claims: [...offers, ...losers], deciding };
}

function exportFacts(offers: ServiceOffer[]): Facts {
  const all = offers.filter(({ service }) => service.exported);
  const isHeadless = isHeadlessName(all);
  const reachOf = isHeadless ? headlessReach : exportReach;
  // A headless name answers with pods alone, and those are not probed.
  const exported = isHeadless ? all.map((offer) => ({ ...offer, probeMethod: undefined, probeFault: undefined })) : all;
  return {
    records: [],
    claims: exported.map((offer) => ({ ...offer, values: [...offer.service.ips, ...offer.values] })),
    deciding: exported.map((claim) => ({ claim, reachFrom: (home) => reachOf(claim, home) })),
  };
}

function outsideFacts(claims: JudgedClaim[]): Facts {
  const deciding = decidingClaims(claims).map((claim) => ({ claim, reachFrom: () => outsideReach(claim) }));
  return { records: [], claims, deciding };
}

/** A label leads to the outside addresses of the services that claim it. `offersOf` is asked only about the owner's. */
export function labelFacts(
  rows: readonly LabelClaim[],
  offersOf: (service: string) => readonly JudgedClaim[],
  fleet: Fleet,
): Facts {
  const { owner, answering, losing } = labelStandingOf(rows, fleet.now);
  const withoutOffer = (
    { cluster: id, service }: LabelClaim,
    verdict: Pick<JudgedClaim, 'ignored' | 'fault'>,
  ): JudgedClaim[] => {
    const cluster = fleet.clusters.get(id);
    return cluster ? [{ cluster, ...serviceObject(service), values: [], ...verdict }] : [];
  };
  const offersByService = new Map(unique(answering.map(({ service }) => service)).map((key) => [key, offersOf(key)]));
  const offers = answering.flatMap((claim) => {
    const offer = offersByService.get(claim.service)?.find(({ cluster }) => cluster.id === claim.cluster);
    return offer?.values.length ? offer : withoutOffer(claim, { fault: { kind: 'noOutsideAddress' } });
  });
  const losers = losing.flatMap(({ claim, reason }) => withoutOffer(claim, { ignored: reason }));
  return { ...outsideFacts([...offers, ...losers]), owner };
}
