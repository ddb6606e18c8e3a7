// Reads the HTTP, TLS and TCP routes of a VirtualService, to learn which backends serve a host's root.

import { z } from 'zod';
import type { ExporterConfig } from '../../config/exporter.ts';
import { tidyDomain } from '../../dns/name.ts';
import { CLUSTERSET } from '../../fleet/zones.ts';
import { ANY_HOST, intersection } from '../gateway/listeners.ts';
import { optionalList, optionalText } from '../kinds/fields.ts';
import type { Related } from '../kinds/kind.ts';
import type { BackendReference } from './health.ts';
import { isMissing, isRootPath, onSidePath } from './health.ts';

const textMatchShape = z.object({ exact: optionalText, prefix: optionalText, regex: optionalText }).nullish();
const conditionsShape = z.record(z.string(), z.unknown()).nullish();
const matchShape = z.object({
  uri: textMatchShape,
  method: textMatchShape,
  authority: textMatchShape,
  headers: conditionsShape,
  queryParams: conditionsShape,
  sniHosts: optionalList(z.string()),
  gateways: optionalList(z.string()),
});
const ruleShape = z.object({
  match: optionalList(matchShape),
  route: optionalList(z.object({ destination: z.object({ host: z.string() }), weight: z.number().nullish() })),
  delegate: z.object({ name: z.string(), namespace: optionalText }).nullish(),
});
export const istioRulesShape = optionalList(ruleShape);

/** An empty list of hosts or gateways takes them all. */
interface Match {
  takesRoot: boolean;
  hosts: string[];
  gateways: string[];
}

interface Destination extends BackendReference {
  /** Its host is in a domain that may be this cluster's or another's, so it is judged only if the Service is here. */
  mayBeElsewhere?: true;
}

export interface IstioRule {
  matches: Match[];
  destinations: Destination[];
  /** This is the key of the VirtualService that has the rest of the rule. */
  delegate: string | undefined;
}

const SERVICE_HOST = /^([^.]+)\.([^.]+)\.svc\.(.+)$/;

/** Whether a host names a Service, in short or in full. */
export function isServiceHost(host: string): boolean {
  return !host.includes('.') || SERVICE_HOST.test(host);
}

/** A Gateway is named as `name`, `./name`, `namespace/name` or, in older objects, `name.namespace.svc.cluster.local`. */
export function istioGatewayKey(reference: string, ownNamespace: string): string {
  if (reference.includes('/')) return reference.replace(/^\.\//, `${ownNamespace}/`);
  const [name, namespace = ownNamespace] = reference.split('.');
  return `${namespace}/${name}`;
}

export function readIstioRule(rule: z.output<typeof ruleShape>, namespace: string, config: ExporterConfig): IstioRule {
  const route = rule.route ?? [];
  return {
    matches: (rule.match?.length ? rule.match : [{}]).map((match) => readMatch(match, namespace)),
    // A sole destination gets all the traffic, whatever its weight.
    destinations: route.map(({ destination, weight }) =>
      route.length > 1 && !weight
        ? { isWeightless: true }
        : destinationAt(tidyDomain(destination.host), namespace, config),
    ),
    delegate: rule.delegate ? `${rule.delegate.namespace || namespace}/${rule.delegate.name}` : undefined,
  };
}

function readMatch(match: z.output<typeof matchShape>, namespace: string): Match {
  const { uri, method, authority, headers, queryParams, sniHosts, gateways } = match;
  const needsMore = Object.keys({ ...headers, ...queryParams }).length > 0 || (method?.exact ?? 'GET') !== 'GET';
  const hosts = authority?.exact ? [authority.exact.replace(/:\d+$/, '')] : (sniHosts ?? []);
  return {
    takesRoot: !needsMore && isRootPath(uri?.exact ?? uri?.prefix ?? uri?.regex),
    hosts: hosts.map((host) => (host === '*' ? ANY_HOST : tidyDomain(host))),
    gateways: (gateways ?? []).map((reference) => istioGatewayKey(reference, namespace)),
  };
}

/** Istio takes any host with a dot as a full name, so `web.shop` is outside the cluster. */
function destinationAt(host: string, ownNamespace: string, { domains = [] }: ExporterConfig): Destination {
  if (!host.includes('.')) return { service: `${ownNamespace}/${host}` };
  const [, name, namespace, domain] = SERVICE_HOST.exec(host) ?? [];
  if (!domain || domain === CLUSTERSET) return {};
  const isOurs = domain === 'cluster.local' || domains.includes(domain);
  return { service: `${namespace}/${name}`, ...(!isOurs && { mayBeElsewhere: true }) };
}

/** The requests for one hostname that come through one Gateway. */
export interface IstioTraffic {
  hostname: string;
  gatewayKey: string;
  related: Related;
  followDelegate(key: string): BackendReference[];
}

export function backendsOfIstioRules(rules: IstioRule[], traffic: IstioTraffic): BackendReference[] {
  const { hostname, gatewayKey, related, followDelegate } = traffic;
  const applies = ({ hosts, gateways }: Match): boolean =>
    (gateways.length === 0 || gateways.includes(gatewayKey)) &&
    (hosts.length === 0 || hosts.some((host) => intersection(host, hostname)));
  const ifHere = (each: Destination): BackendReference => (each.mayBeElsewhere && isMissing(each, related) ? {} : each);

  return rules.flatMap(({ matches, destinations, delegate }) => {
    const applying = matches.filter(applies);
    if (applying.length === 0) return [];
    const backends = delegate ? followDelegate(delegate) : destinations.map(ifHere);
    return applying.some(({ takesRoot }) => takesRoot) ? backends : backends.map(onSidePath);
  });
}
