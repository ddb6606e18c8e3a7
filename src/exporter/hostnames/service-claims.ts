import { unique } from '../../base/lists.ts';
import type { ExporterConfig } from '../../config/exporter.ts';
import { isClaimable } from '../../dns/hostname.ts';
import type { HostRow } from '../../snapshot/families/hostnames.ts';
import { MAX_HEADLESS_HOSTNAMES } from '../../snapshot/limits.ts';
import { addressOf, type Endpoint, hostnameOf } from '../../snapshot/rows.ts';
import { ENDPOINT_SLICE } from '../kinds/endpoint-slice.ts';
import { capped } from '../kinds/fields.ts';
import type { KubeObject, Output, Related, Trimmed, Warn } from '../kinds/kind.ts';
import type { Service } from '../kinds/service.ts';
import { emitClaim } from './claim.ts';
import { judgedBackends, wayInObstacle } from './health.ts';
import { claimOf, externalDnsKey, type HostAnnotations, readHostAnnotations, readTargets } from './host-annotations.ts';

/** Some hostnames, and what they lead to. With the reach `pods`, the values come from the Service's endpoints. */
interface Names extends Pick<HostRow, 'values' | 'written' | 'reach'> {
  hostnames: string[];
}

export interface ServiceHosts {
  annotations: HostAnnotations;
  names: Names[];
}

/** These facts of a Service decide where its hostnames lead. */
interface Addressed extends Pick<Service, 'row' | 'externalIPs' | 'balancer'> {
  type: string | null | undefined;
}

/** Gives the hostnames that a Service's annotations ask for. Most Services have none, and get nothing. */
export function readServiceHosts(
  object: KubeObject,
  service: Addressed,
  warn: Warn,
  config: ExporterConfig,
): ServiceHosts | undefined {
  if (!object.metadata.annotations) return undefined;
  const annotations = readHostAnnotations(object, warn, config);
  if (annotations === 'ignored' || !(annotations.hostnames || annotations.internalHostnames)) return undefined;
  const names = namesOf(service, annotations, externalDnsKey(object, 'endpoints-type', config), warn);
  return names.length > 0 ? { annotations, names } : undefined;
}

function namesOf(
  service: Addressed,
  annotations: HostAnnotations,
  endpointsType: string | undefined,
  warn: Warn,
): Names[] {
  const { hostnames = [], internalHostnames = [], targets } = annotations;
  const { ips, alias } = service.row;
  const all = unique([...hostnames, ...internalHostnames]).sort();
  const isHeadless = ips.length === 0 && alias === undefined;

  if (targets) return [{ hostnames: all, values: targets, written: true }];
  if (endpointsType)
    warn(`the annotation ${endpointsType} is not supported: give the addresses in a target annotation`);
  if (isHeadless) {
    // Such a Service asks for its nodes' addresses, so its pods' addresses would be a wrong answer.
    if (endpointsType) return [];
    return [{ hostnames: capped(all, MAX_HEADLESS_HOSTNAMES, 'hostnames', warn), values: [], reach: 'pods' }];
  }

  const names: Names[] = [];
  const outside = hostnames.length > 0 && outsideValues(service, warn);
  if (outside) names.push({ hostnames, ...outside });
  if (internalHostnames.length > 0 && ips.length > 0) {
    names.push({ hostnames: internalHostnames, values: ips, reach: 'clusterIps' });
  }
  return names;
}

/** Gives nothing for a type of Service that never has an outside address, and an empty list for one that awaits it. */
function outsideValues(
  { type, row, externalIPs, balancer }: Addressed,
  warn: Warn,
): Omit<Names, 'hostnames'> | undefined {
  if (type === 'NodePort') {
    warn("the hostname of a NodePort Service is not supported: give its nodes' addresses in a target annotation");
  }
  if (type !== 'LoadBalancer' && type !== 'ExternalName') return undefined;
  if (externalIPs.length > 0) return { values: externalIPs, written: true };
  return type === 'ExternalName' ? { values: readTargets([row.alias], warn), written: true } : { values: balancer };
}

export function emitServiceClaims(service: Trimmed<Service>, output: Output, related: Related): void {
  if (!service.value.hosts) return;
  const { annotations, names } = service.value.hosts;
  const { health, targets } = annotations;
  const backends = judgedBackends([{ service: service.key, role: 'self' }], related, output.warn);
  // A target may be the Service's own load balancer, and `ignore` would do nothing if that counted as its way in.
  const obstacle = health === 'ignore' ? undefined : wayInObstacle({ inStatus: [], targets }, related);
  for (const { hostnames, values, written, reach } of names) {
    const claim = { ...claimOf('Service', service, annotations), values, written, reach, backends, obstacle };
    if (reach === 'pods') {
      const endpoints = related.inGroup(ENDPOINT_SLICE, service.key).flatMap((slice) => slice.endpoints);
      emitHeadlessClaims(hostnames, endpoints, claim, output);
    } else {
      for (const hostname of hostnames) emitClaim(output, hostname, claim);
    }
  }
}

/** Each hostname leads to all the endpoints, and `<endpoint hostname>.<hostname>` to those that have that name. */
function emitHeadlessClaims(hostnames: string[], endpoints: Endpoint[], claim: HostRow, output: Output): void {
  for (const hostname of hostnames) emitClaim(output, hostname, { ...claim, values: endpoints.map(addressOf) });

  const byLabel = Map.groupBy(endpoints, (endpoint) => hostnameOf(endpoint) ?? '');
  byLabel.delete('');
  for (const label of [...byLabel.keys()].sort()) {
    const values = (byLabel.get(label) ?? []).map(addressOf);
    const ownNames = hostnames.map((hostname) => `${label}.${hostname}`).filter(isClaimable);
    for (const name of ownNames) emitClaim(output, name, { ...claim, values });
  }
}
