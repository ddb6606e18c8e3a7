// Istio's VirtualServices, which claim hostnames, and its Gateways, which say which of those are served, and where.

import { z } from 'zod';
import { unique } from '../../base/lists.ts';
import type { ExporterConfig } from '../../config/exporter.ts';
import { canonicalAddress } from '../../dns/address.ts';
import { isWildcard } from '../../dns/hostname.ts';
import { tidyDomain } from '../../dns/name.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import type { Obstacle } from '../../snapshot/families/hostnames.ts';
import { ANY_HOST, intersection } from '../gateway/listeners.ts';
import { lookUpParent } from '../gateway/parents.ts';
import type { ControllerService } from '../hostnames/controllers.ts';
import { SERVICES_SELECTING } from '../hostnames/controllers.ts';
import type { BackendReference } from '../hostnames/health.ts';
import { probeAmong, unfollowed, WEB_PORTS, wayInThrough } from '../hostnames/health.ts';
import type { HostAnnotations } from '../hostnames/host-annotations.ts';
import {
  chosenHostnames,
  claimOf,
  externalDnsKey,
  readHostAnnotations,
  readHostnames,
} from '../hostnames/host-annotations.ts';
import type { IstioRule, IstioTraffic } from '../hostnames/istio-rules.ts';
import {
  backendsOfIstioRules,
  isServiceHost,
  istioGatewayKey,
  istioRulesShape,
  readIstioRule,
} from '../hostnames/istio-rules.ts';
import { emitRoutedClaim } from '../hostnames/routed-claim.ts';
import { capped, optionalList, optionalText, readShape } from './fields.ts';
import { INGRESS } from './ingress.ts';
import type { Kind, Output, Related, Trimmed, Warn } from './kind.ts';
import { addOnTraits, ownNamespaceOf } from './kind.ts';
import { selectorPairs } from './service-object.ts';

// Each host of a VirtualService is compared with each host of each of its Gateways, so these limits bound the work.
const MAX_HOSTS = 1024;
const MAX_GATEWAYS = 64;
const MAX_RULES = 1024;
const WEB_PROTOCOL = /^(HTTP|GRPC)/i;

const ISTIO_KIND = { ...addOnTraits('istio', 'networking.istio.io'), versions: ['v1', 'v1beta1', 'v1alpha3'] };

const serverShape = z.object({
  port: z.object({ number: z.number(), protocol: optionalText }),
  hosts: optionalList(z.string()),
});
const gatewayShape = z.object({
  spec: z.object({ selector: z.unknown().optional(), servers: optionalList(serverShape) }),
});
const virtualServiceShape = z.object({
  spec: z.object({
    hosts: optionalList(z.string()),
    gateways: optionalList(z.string()),
    exportTo: optionalList(z.string()),
    http: istioRulesShape,
    tls: istioRulesShape,
    tcp: istioRulesShape,
  }),
});

/** One host of one of a Gateway's servers. */
interface Admission {
  /** This is the namespace whose VirtualServices may use it, or `*`. */
  namespace: string;
  hostname: string;
  port: number;
  isWeb: boolean;
}

interface Gateway {
  admissions: Admission[];
  targets: string[] | undefined;
  /** This is the key of the Ingress that stands in front of it. */
  ingress: string | undefined;
  /** This is written as in `app=edge,istio=ingress`. */
  selector: string;
}

interface VirtualService {
  annotations: HostAnnotations;
  /** This has `ANY_HOST` if it takes the hosts of its Gateways. */
  hostnames: string[];
  gatewayKeys: string[];
  /** These are namespaces, or `*`. */
  exportTo: string[];
  rules: IstioRule[];
}

/** A Gateway emits nothing itself. Its VirtualServices look for it. */
const ISTIO_GATEWAY: Kind<Gateway> = {
  ...ISTIO_KIND,
  name: 'Gateway',
  distinctName: 'IstioGateway',
  plural: 'gateways',
  servesOtherNamespaces: true,
  trim: trimGateway,
};

const VIRTUAL_SERVICE: Kind<VirtualService> = {
  ...ISTIO_KIND,
  name: 'VirtualService',
  plural: 'virtualservices',
  source: { name: 'istio', needs: [ISTIO_GATEWAY, INGRESS] },
  trim: trimVirtualService,
  emitRelated: emitVirtualService,
};

export const ISTIO_KINDS: readonly Kind[] = [ISTIO_GATEWAY, VIRTUAL_SERVICE];

/** The mesh's own names and addresses are no hostnames, and no mistake either. */
function readHosts(hosts: string[], warn: Warn): string[] {
  const named = hosts.filter((host) => !isServiceHost(tidyDomain(host)) && !canonicalAddress(host));
  return [...(hosts.includes('*') ? [ANY_HOST] : []), ...readHostnames(named, warn)];
}

function trimGateway(object: KubeObject, warn: Warn, config: ExporterConfig): Gateway | undefined {
  const annotations = readHostAnnotations(object, warn, config);
  if (annotations === 'ignored') return undefined;
  const spec = readShape(gatewayShape, object, warn)?.spec;
  if (!spec) return undefined;

  const namespace = ownNamespaceOf(object);
  const admissions = (spec.servers ?? []).flatMap((server) => admissionsOf(server, namespace, warn));
  const ingressKey = externalDnsKey(object, 'ingress', config);
  const ingress = ingressKey && String(object.metadata.annotations?.[ingressKey]).trim();
  return {
    admissions: capped(admissions, MAX_HOSTS, 'hosts', warn),
    targets: annotations.targets,
    ingress: ingress && !ingress.includes('/') ? `${namespace}/${ingress}` : ingress,
    selector: selectorPairs(spec.selector).join(),
  };
}

function admissionsOf({ port, hosts }: z.output<typeof serverShape>, ownNamespace: string, warn: Warn): Admission[] {
  return (hosts ?? []).flatMap((text) => {
    const [host = '', namespace = '*'] = text.split('/').reverse();
    return readHosts([host], warn).map((hostname) => ({
      namespace: namespace === '.' ? ownNamespace : namespace,
      hostname,
      port: port.number,
      isWeb: WEB_PROTOCOL.test(port.protocol ?? ''),
    }));
  });
}

function trimVirtualService(object: KubeObject, warn: Warn, config: ExporterConfig): VirtualService | undefined {
  const spec = readShape(virtualServiceShape, object, warn)?.spec;
  if (!spec) return undefined;
  const gateways = (spec.gateways ?? []).filter((name) => name !== 'mesh');
  const isDelegate = !spec.hosts?.length;
  if (gateways.length === 0 && !isDelegate) return undefined;
  const annotations = readHostAnnotations(object, warn, config, 'ingress-hostname-source');
  if (annotations === 'ignored') return undefined;

  const namespace = ownNamespaceOf(object);
  const hostnames = chosenHostnames(annotations, () => readHosts(spec.hosts ?? [], warn));
  const gatewayKeys = unique(gateways.map((reference) => istioGatewayKey(reference, namespace)));
  const rules = [spec.http, spec.tls, spec.tcp].flatMap((each) => each ?? []);
  return {
    annotations,
    hostnames: capped(hostnames, MAX_HOSTS, 'hosts', warn),
    gatewayKeys: capped(gatewayKeys, MAX_GATEWAYS, 'gateways', warn),
    exportTo: spec.exportTo?.length ? spec.exportTo.map((each) => (each === '.' ? namespace : each)) : ['*'],
    rules: capped(rules, MAX_RULES, 'routes', warn).map((rule) => readIstioRule(rule, namespace, config)),
  };
}

function isExportedTo({ exportTo }: VirtualService, namespace: string | undefined): boolean {
  return exportTo.some((each) => each === '*' || each === namespace);
}

/** Each Gateway makes claims of its own, so that one that is down does not take the others with it. */
function emitVirtualService(service: Trimmed<VirtualService>, output: Output, related: Related): void {
  const { annotations, gatewayKeys } = service.value;
  for (const gatewayKey of gatewayKeys) {
    const gateway = lookUpParent(ISTIO_GATEWAY, gatewayKey, related, output.warn);
    if (!gateway) continue;
    const targets = annotations.targets ?? gateway.targets;
    for (const [hostname, admissions] of admissionsByHostname(service, gateway)) {
      const doors = doorsOf(gateway, admissions, related);
      // A selector may match in any namespace, so the Gateway's pods and its Services need not lie in its own.
      const namespaces = [gatewayKey, ...doors.flatMap(({ key }) => key ?? [])].map((key) => key.split('/')[0]);
      if (!namespaces.some((namespace) => isExportedTo(service.value, namespace))) continue;
      if (doors.length === 0 && !targets) output.warn(lackOfDoor(gateway));

      const backends = backendsOf(service, { hostname, gatewayKey }, related, output.warn);
      for (const { inStatus, ports, probe, obstacle } of doors.length > 0 ? doors : [doorAt([], admissions)]) {
        const claim = claimOf('VirtualService', service, annotations, probe);
        emitRoutedClaim(
          { hostname, claim, entrance: { inStatus, targets, ports }, backends, obstacle },
          output,
          related,
        );
      }
    }
  }
}

function admissionsByHostname(
  { namespace, value }: Trimmed<VirtualService>,
  gateway: Gateway,
): Map<string, Admission[]> {
  const open = gateway.admissions.filter((admission) => ['*', namespace].includes(admission.namespace));
  const onlyRedirects = value.rules.every(({ destinations, delegate }) => destinations.length === 0 && !delegate);
  const admitted = open.flatMap((admission) =>
    value.hostnames.flatMap((own) => {
      const hostname = intersection(own, admission.hostname);
      // One that redirects every host does not mean to take the names that its Gateway could have.
      const isOverreach = onlyRedirects && hostname !== own && isWildcard(hostname ?? '');
      return hostname === undefined || isOverreach ? [] : { ...admission, hostname };
    }),
  );
  return Map.groupBy(admitted, ({ hostname }) => hostname);
}

/** A load balancer through which clients reach a Gateway. */
interface Door {
  /** This is the key of its Service, if it is one. */
  key?: string;
  inStatus: string[];
  ports: string[];
  probe: string | undefined;
  obstacle?: Obstacle | undefined;
}

function doorAt(inStatus: string[], admissions: Admission[]): Door {
  const portsOf = (some: Admission[]): string[] => unique(some.map(({ port }) => `tcp/${port}`));
  return { inStatus, ports: portsOf(admissions), probe: probeAmong(portsOf(admissions.filter(({ isWeb }) => isWeb))) };
}

function doorsOf(gateway: Gateway, admissions: Admission[], related: Related): Door[] {
  if (gateway.ingress) {
    const ingress = related.get(INGRESS, gateway.ingress);
    if (!ingress) return [];
    return [
      { ...doorAt(ingress.inStatus, admissions), ports: WEB_PORTS, obstacle: wayInThrough(ingress.services, related) },
    ];
  }
  const services = related.ask(SERVICES_SELECTING, gateway.selector);
  const carrying = services.filter((service) => carriedBy(service, admissions).length > 0);
  // A port that is forwarded by name cannot be followed, so if none seems to carry the servers, any may.
  if (carrying.length === 0)
    return services.map(({ key, inStatus }) => ({ key, ...doorAt(inStatus, admissions), ports: [] }));
  return carrying.map((service) => ({ key: service.key, ...doorAt(service.inStatus, carriedBy(service, admissions)) }));
}

/** A server's port is that of the Service, or else that of its pods. This gives each with the port that clients use. */
function carriedBy({ ports, portsByTarget }: ControllerService, admissions: Admission[]): Admission[] {
  return admissions.flatMap((admission) => {
    const port = ports.some(([, , own]) => own === admission.port) ? admission.port : portsByTarget[admission.port];
    return port === undefined ? [] : { ...admission, port };
  });
}

function lackOfDoor({ ingress }: Gateway): string {
  const wanted = ingress
    ? "Ingress that its Gateway's annotation names"
    : "LoadBalancer Service with its Gateway's selector";
  return `the exporter sees no ${wanted}, so it has no address: add a target annotation`;
}

/** Istio follows only one level of delegates. */
function backendsOf(
  { namespace, value }: Trimmed<VirtualService>,
  where: Pick<IstioTraffic, 'hostname' | 'gatewayKey'>,
  related: Related,
  warn: Output['warn'],
): BackendReference[] {
  const followDelegate = (key: string): BackendReference[] => {
    const delegate = related.get(VIRTUAL_SERVICE, key);
    if (!delegate || !isExportedTo(delegate, namespace)) return [unfollowed(VIRTUAL_SERVICE, key, related, warn)];
    return backendsOfIstioRules(delegate.rules, { ...where, related, followDelegate: () => [] });
  };
  return backendsOfIstioRules(value.rules, { ...where, related, followDelegate });
}
