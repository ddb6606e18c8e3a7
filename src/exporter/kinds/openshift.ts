// OpenShift's Routes. A router says in a Route's status which host it has admitted, and under what name it is reached.

import { z } from 'zod';
import type { ExporterConfig } from '../../config/exporter.ts';
import { parentOf } from '../../dns/name.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import { conditionOf, conditionsShape } from '../gateway/references.ts';
import type { BackendReference } from '../hostnames/health.ts';
import { isRootPath, WEB_PORTS, wayInThrough, webProbe } from '../hostnames/health.ts';
import type { HostAnnotations } from '../hostnames/host-annotations.ts';
import {
  chosenHostnames,
  claimOf,
  readHostAnnotations,
  readHostnames,
  readTargets,
} from '../hostnames/host-annotations.ts';
import { emitRoutedClaim } from '../hostnames/routed-claim.ts';
import { capped, optionalList, optionalText, readShape } from './fields.ts';
import type { Kind, Output, Related, Trimmed, Warn } from './kind.ts';
import { addOnTraits, ownNamespaceOf } from './kind.ts';

/** A cluster has one router for each shard of its Routes, and seldom more than a few. */
const MAX_ROUTERS = 64;
const ROUTER_NAMESPACE = 'openshift-ingress';

const backendShape = z.object({ kind: optionalText, name: optionalText, weight: z.number().nullish() });
const entryShape = z.object({
  host: optionalText,
  wildcardPolicy: optionalText,
  routerName: optionalText,
  routerCanonicalHostname: optionalText,
  conditions: conditionsShape,
});
const routeShape = z.object({
  spec: z.object({
    path: optionalText,
    to: backendShape.nullish(),
    alternateBackends: optionalList(backendShape),
    tls: z.object({}).nullish(),
  }),
  status: z.object({ ingress: optionalList(entryShape) }).nullish(),
});

interface Route {
  annotations: HostAnnotations;
  hasTls: boolean;
  backends: BackendReference[];
  /** These are the routers that have admitted it. */
  routers: { name: string; hostnames: string[]; inStatus: string[] }[];
}

export const OPENSHIFT_ROUTE: Kind<Route> = {
  ...addOnTraits('openshift', 'route.openshift.io'),
  name: 'Route',
  plural: 'routes',
  versions: ['v1'],
  source: { name: 'openshift' },
  // Routes come from an API server of their own. Its outage stops no traffic, and must not make the cluster stale.
  mayLag: true,
  trim: trimRoute,
  emitRelated: emitRoute,
};

function trimRoute(object: KubeObject, warn: Warn, config: ExporterConfig): Route | undefined {
  const annotations = readHostAnnotations(object, warn, config, 'ingress-hostname-source');
  if (annotations === 'ignored') return undefined;
  const route = readShape(routeShape, object, warn);
  if (!route) return undefined;

  const admitted = (route.status?.ingress ?? []).filter(({ conditions }) => conditionOf(conditions, 'Admitted'));
  const routers = capped(admitted, MAX_ROUTERS, 'routers', warn).map((entry) => ({
    name: entry.routerName ?? '',
    hostnames: chosenHostnames(annotations, () => admittedHostnames(entry, warn)),
    inStatus: readTargets([entry.routerCanonicalHostname], warn),
  }));
  if (routers.length === 0) return undefined;
  if (!annotations.targets && routers.every(({ inStatus }) => inStatus.length === 0)) {
    warn('its router gives no routerCanonicalHostname, so it has no address: add a target annotation');
  }
  const backends = backendsOf(route.spec, ownNamespaceOf(object));
  return { annotations, hasTls: Boolean(route.spec.tls), backends, routers };
}

/** With the policy `Subdomain`, the host `www.example.com` stands for all its siblings too. */
function admittedHostnames({ host, wildcardPolicy }: z.output<typeof entryShape>, warn: Warn): string[] {
  const own = readHostnames([host], warn);
  const wildcards = wildcardPolicy === 'Subdomain' ? own.map((hostname) => `*.${parentOf(hostname)}`) : [];
  return readHostnames([...own, ...wildcards], warn);
}

function backendsOf(spec: z.output<typeof routeShape>['spec'], namespace: string): BackendReference[] {
  const given = [...(spec.to ? [spec.to] : []), ...(spec.alternateBackends ?? [])];
  return given.map(({ kind, name, weight }) => ({
    ...(name && (kind || 'Service') === 'Service' && { service: `${namespace}/${name}` }),
    ...(!isRootPath(spec.path) && { role: 'side' as const }),
    ...(weight === 0 && { isWeightless: true as const }),
  }));
}

function emitRoute(route: Trimmed<Route>, output: Output, related: Related): void {
  const { annotations, hasTls, backends, routers } = route.value;
  const claim = { ...claimOf('Route', route, annotations, webProbe(hasTls)), oneLabel: true as const };
  for (const { name, hostnames, inStatus } of routers) {
    const entrance = { inStatus, targets: annotations.targets, ports: WEB_PORTS };
    // No Service has the router's canonical name, but the ingress operator names two after the router.
    const routerServices = [`router-${name}`, `router-internal-${name}`].map((each) => `${ROUTER_NAMESPACE}/${each}`);
    const obstacle = wayInThrough(routerServices, related);
    for (const hostname of hostnames)
      emitRoutedClaim({ hostname, claim, entrance, backends, obstacle }, output, related);
  }
}
