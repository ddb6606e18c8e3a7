import type { NameClaim, SharedNameSummary } from '../../api/names.ts';
import { isoTime } from '../../base/clock.ts';
import { unique } from '../../base/lists.ts';
import type { StaticRecord } from '../../config/host-fields.ts';
import { HostZones } from '../../config/host-zones.ts';
import type { ResolverConfig } from '../../config/resolver.ts';
import { CLUSTERSET } from '../../resolver/catalog-view.ts';
import { offerFault } from '../../resolver/steering/select.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { type ObjectDrain, objectDrain, termsInForce, withTerms } from '../../snapshot/drains.ts';
import { HOSTNAMES, type HostClaim, type HostRow } from '../../snapshot/families/hostnames.ts';
import { answeringClaims, LABEL_OWNERSHIP, LABELS, type LabelClaim } from '../../snapshot/families/labels.ts';
import { SHARED, servicesIn } from '../../snapshot/families/shared.ts';
import { whyNotServing } from '../../snapshot/families/unserving.ts';
import { type ClaimVerdict, claimReasonText, hostDrain, judgeClaims } from '../../snapshot/host-health.ts';
import { standingOf } from '../../snapshot/host-standing.ts';
import { MAX_SERVICES_PER_LABEL } from '../../snapshot/limits.ts';
import { bucketsOf, shardsIn } from '../../snapshot/manifest.ts';
import { describeOwner, isReservation, type NameOwner } from '../../snapshot/ownership.ts';
import { namespaceOf, serviceTitle } from '../../snapshot/rows.ts';
import type { Scope } from '../../snapshot/scope.ts';
import { outsideOf, type SharedService } from '../../snapshot/shared-service.ts';
import { IndexReader } from '../fleet/index-reader.ts';
import type { State } from '../state.ts';

/** Says where in the fleet index a name is. A service has one name for its export and one for its outside addresses. */
export interface NameKey {
  shape: 'hostname' | 'label' | 'export' | 'balancer';
  key: string;
}

/** All that is known of one name. */
export interface SharedName extends NameKey {
  name: string;
  /** There is none if the name is a service's, or its zone lets namespaces share it. */
  owner?: NameOwner | undefined;
  zone?: string | undefined;
  records: readonly StaticRecord[];
  claims: NameClaim[];
}

type Facts = Omit<SharedName, keyof NameKey | 'name'>;

type Health = Pick<NameClaim, 'state' | 'reason' | 'drained'>;

const KIND_OF_SHAPE = { hostname: 'hostname', label: 'label', export: 'service', balancer: 'service' } as const;

/** Describes the fleet's shared names. Whatever `kubedoh names` shows of a name has come through `describe`. */
export class NameDirectory {
  readonly index: IndexReader;
  readonly config: ResolverConfig;
  readonly zones: HostZones;
  readonly #state: State;
  readonly #scope: Scope;
  readonly #now: number;

  constructor(state: State, scope: Scope) {
    this.index = new IndexReader(state, scope);
    this.config = state.get('config');
    this.zones = HostZones.of(this.config);
    this.#state = state;
    this.#scope = scope;
    this.#now = state.clock.now();
  }

  nameOf({ shape, key }: NameKey): string {
    if (shape === 'hostname') return key;
    if (shape === 'export') return `${key}.svc.${CLUSTERSET}`;
    return `${key}.${shape === 'label' ? 'app' : 'lb'}.${this.config.fleetDomain}`;
  }

  /** Gives nothing for a name that has no claim, record or reservation. */
  describe(at: NameKey): SharedName | undefined {
    const facts = this.#factsOf(at);
    const exists = facts.claims.length > 0 || facts.records.length > 0 || facts.owner !== undefined;
    return exists ? { ...at, name: this.nameOf(at), ...facts } : undefined;
  }

  /** Lists the hostnames whose health in a cluster depends on a service, and which its drain therefore covers. */
  hostnamesBehind(service: string, cluster: Cluster): string[] {
    const { blobs } = this.#state;
    const shards = bucketsOf(blobs.manifest(cluster.id, cluster.manifest), HOSTNAMES.name).flatMap(shardsIn);
    const mayMatter = (rows: HostRow[]): boolean =>
      rows.some(({ backends }) => backends?.some((backend) => backend.service === service));
    const names = shards.flatMap((hash) =>
      [...blobs.entries<HostRow>(cluster.id, [hash])].flatMap(([name, rows]) => (mayMatter(rows) ? [name] : [])),
    );
    return unique(names)
      .filter((name) => this.backendsOf(name).some((each) => each.cluster === cluster.id && each.service === service))
      .sort();
  }

  /** Gives the Services that a hostname's health depends on, in each cluster. */
  backendsOf(name: string): { cluster: string; service: string }[] {
    const verdicts = judgeClaims(standingOf(name, this.index.rowsAt(HOSTNAMES, name), this.zones, this.#now));
    return verdicts.flatMap(({ claim, app }) => app.services.map((service) => ({ cluster: claim.cluster, service })));
  }

  #factsOf({ shape, key }: NameKey): Facts {
    if (shape === 'hostname') return this.#hostname(key);
    if (shape === 'label') return this.#label(key);
    return { records: [], claims: this.#serviceClaims(key, shape) };
  }

  #hostname(name: string): Facts {
    const rows = this.index.rowsAt(HOSTNAMES, name);
    const standing = standingOf(name, rows, this.zones, this.#now);
    const { zone, records, owner, losing } = standing;
    const factsOf = ({ cluster, namespace, object, type, values }: HostClaim) => {
      return { cluster, namespace, object, type: type ?? null, values };
    };
    const stateOf = (verdict: ClaimVerdict): Health => {
      const { claim, passedOver, fault } = verdict;
      if (passedOver) return { state: 'ignored', reason: claimReasonText(passedOver) };
      return this.#health(
        claim.cluster,
        (cluster) => hostDrain(cluster, name, verdict),
        fault && claimReasonText(fault),
      );
    };
    const claims = [
      ...judgeClaims(standing).map((verdict) => ({ ...factsOf(verdict.claim), ...stateOf(verdict) })),
      ...losing.map(({ claim, reason }) => ({
        ...factsOf(claim),
        state: 'ignored' as const,
        reason,
        ...(claim.admission === 'waiting' && { waiting: true as const }),
      })),
    ];
    return { zone: zone?.domain, records, owner, claims };
  }

  #label(label: string): Facts {
    const rows = this.index.rowsAt(LABELS, label);
    const owner = LABEL_OWNERSHIP.ownerAt(rows, this.#now);
    if (!owner) return { records: [], claims: [] };
    const answering = new Set(answeringClaims(rows, owner));
    const claimOf = (claim: LabelClaim): NameClaim => {
      const { cluster, service } = claim;
      const facts = { ...serviceFacts(cluster, service), values: [] };
      if (answering.has(claim)) {
        const offered = this.#serviceClaims(service, 'balancer').find((each) => each.cluster === cluster);
        return (
          offered ?? {
            ...facts,
            ...this.#serviceHealth(service, { cluster }, 'the service has no outside address'),
          }
        );
      }
      const isOwners = facts.namespace === owner.namespace;
      const cause = isOwners ? `has its limit of ${MAX_SERVICES_PER_LABEL} services` : describeOwner(owner);
      return { ...facts, state: 'ignored', reason: `the label ${cause}` };
    };
    return { records: [], owner, claims: rows.filter((row) => !isReservation(row)).map(claimOf) };
  }

  #serviceClaims(key: string, shape: 'export' | 'balancer'): NameClaim[] {
    return servicesIn(this.index.rowsAt(SHARED, key)).flatMap((service) => {
      const { cluster, exported, ready, ips } = service;
      const outside = outsideOf(service, this.#now);
      const hasThisName = shape === 'export' ? exported : outside.length > 0;
      if (!hasThisName) return [];
      const values = shape === 'export' ? [...ips, ...outside] : outside;
      const fault = ready ? undefined : whyNotServing(service.podPorts !== undefined);
      return [{ ...serviceFacts(cluster, key), values, ...this.#serviceHealth(key, service, fault) }];
    });
  }

  #serviceHealth(key: string, row: Pick<SharedService, 'cluster' | 'drained'>, fault: string | undefined): Health {
    return this.#health(row.cluster, (cluster) => objectDrain(cluster, { kind: 'service', name: key }, row), fault);
  }

  #health(id: string, drainIn: (cluster: Cluster) => ObjectDrain | undefined, fault: string | undefined): Health {
    const cluster = this.#state.find('cluster', id);
    const drain = cluster && drainIn(cluster);
    const cause = cluster ? offerFault({ cluster, drain, fault }) : fault;
    if (cause === undefined) return { state: 'healthy', reason: null };
    const reason = this.#scope.redacted(cause);
    if (!cluster || !(cluster.drained || drain)) return { state: 'unhealthy', reason };
    const terms = this.#scope.drainTerms(termsInForce(cluster, drain));
    return { state: 'unhealthy', reason: withTerms(reason, terms), drained: true };
  }
}

function serviceFacts(cluster: string, key: string): Pick<NameClaim, 'cluster' | 'namespace' | 'object' | 'type'> {
  return { cluster, namespace: namespaceOf(key), object: serviceTitle(key), type: null };
}

export function summaryOf({ name, shape, owner, zone, records, claims }: SharedName): SharedNameSummary {
  const counting = claims.filter(({ state }) => state !== 'ignored');
  const healthy = claims.filter(({ state }) => state === 'healthy');
  const reservedUntil = owner?.reservedUntil;
  const owners = owner && reservedUntil ? [owner.namespace] : counting.map(({ namespace }) => namespace);
  return {
    name,
    kind: KIND_OF_SHAPE[shape],
    owners: unique(owners).sort(),
    reservedUntil: reservedUntil ? isoTime(reservedUntil) : null,
    static: records.length > 0,
    clusters: unique(counting.map(({ cluster }) => cluster)),
    healthyClusters: unique(healthy.map(({ cluster }) => cluster)),
    drainedClusters: unique(claims.filter(({ drained }) => drained).map(({ cluster }) => cluster)),
    ignoredClaims: claims.length - counting.length,
    waiting: claims.some(({ waiting }) => waiting),
    inNoZone: shape === 'hostname' && zone === undefined,
  };
}
