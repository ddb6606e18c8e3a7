import { unique } from '../base/lists.ts';
import type { ResolverConfig } from '../config/resolver.ts';
import { parentOf, tidyDomain } from '../dns/name.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import type { Reading } from './names.ts';
import { readingsOf } from './names.ts';

export type ServiceTest = (service: string, namespace: string) => boolean;

/** `web.shop.sv` is a name that somebody is still typing, so its last label is completed. */
function completions(text: string): string[] {
  const labels = text.split('.');
  const last = labels.pop() as string;
  const marks = labels.length < 2 ? [] : ['svc', 'lb'].filter((mark) => mark.startsWith(last));
  return unique([text, ...marks.map((mark) => [...labels, mark].join('.'))]);
}

/**
 * Decides what a search finds. It takes a piece of `<service>.<namespace>`, `<namespace>/<service>`, or any DNS name of a
 * service. The parts that all names have, such as `svc` and the fleet domain, find nothing by themselves.
 */
export class NameSearch {
  readonly #text: string;
  readonly #readings: Reading[];
  readonly #fleetDomain: string;

  constructor(text: string, config: ResolverConfig) {
    this.#text = tidyDomain(text.trim());
    this.#readings = completions(this.#text).flatMap((name) => readingsOf(name, config));
    this.#fleetDomain = config.fleetDomain;
  }

  /** Gives the test for one cluster's services. A cluster's id, or its zone, finds all of them. */
  servicesOf(cluster: Cluster, fleet: readonly Cluster[]): ServiceTest {
    const zone = `${cluster.id}.${this.#fleetDomain}`;
    if ([cluster.id, zone, `svc.${zone}`].includes(this.#text)) return () => true;
    return this.#serviceTest(
      this.#readings.filter(({ form, zone }) => form === 'federation' || this.#leadsTo(zone, cluster, fleet)),
    );
  }

  /** Gives the test for services that span clusters, where a name's zone does not matter. */
  sharedServices(): ServiceTest {
    return this.#serviceTest(this.#readings);
  }

  /** A label is also found by `<label>.app.<fleet domain>`, with or without a region. */
  findsLabel(label: string): boolean {
    return label.includes(this.#text) || this.#readings.some((reading) => reading.label === label);
  }

  /** A wildcard is also found by a name below it. */
  findsHostname(hostname: string): boolean {
    return hostname.includes(this.#text) || (hostname.startsWith('*.') && this.#text.endsWith(hostname.slice(1)));
  }

  #serviceTest(readings: Reading[]): ServiceTest {
    const text = this.#text;
    if (text.includes('/')) return (service, namespace) => `${namespace}/${service}`.includes(text);
    return (service, namespace) =>
      `${service}.${namespace}`.includes(text) ||
      // `shop.svc.cluster.local` has no service, and stands for a whole namespace.
      readings.some((each) => each.namespace === namespace && (each.service ?? service) === service);
  }

  /** A zone that is particular to some clusters leads only to those. Any other, such as the clusterset, leads to all. */
  #leadsTo(zone: string, cluster: Cluster, fleet: readonly Cluster[]): boolean {
    if (parentOf(zone) === this.#fleetDomain) return zone === `${cluster.id}.${this.#fleetDomain}`;
    const has = ({ id, facts }: Cluster): boolean => id === zone || facts.domains.includes(zone);
    return has(cluster) || !fleet.some(has);
  }
}
