// Builders for the objects of Istio, Traefik and OpenShift.

import { hostMetadata } from './hostnames.ts';

const object = (apiVersion, kind) => (path, spec, options) => ({
  apiVersion,
  kind,
  metadata: hostMetadata(path, options),
  spec,
});

export const ISTIO_SELECTOR = { istio: 'ingressgateway' };
export const TRAEFIK_LABEL = { 'app.kubernetes.io/name': 'traefik' };

export const istioServer = (hosts, number = 80, protocol = 'HTTP') => ({
  hosts,
  port: { number, protocol, name: `p${number}` },
});

export function istioGateway(path, servers = [istioServer(['*'])], options = {}) {
  return object('networking.istio.io/v1', 'Gateway')(path, { selector: ISTIO_SELECTOR, servers }, options);
}

/** Gives a route of a VirtualService to one host. */
export const istioRoute = (host, ...match) => ({ match, route: [{ destination: { host } }] });

export function virtualService(path, spec = {}, options = {}) {
  const usual = { hosts: ['a.test'], gateways: ['infra/edge'], http: [istioRoute('web')] };
  return object('networking.istio.io/v1', 'VirtualService')(path, { ...usual, ...spec }, options);
}

/** `routes` maps each rule to its services, each of which is a name or a whole reference. */
export function ingressRoute(path, routes, { kind = 'IngressRoute', spec = {}, ...options } = {}) {
  const reference = (each) => (typeof each === 'string' ? { name: each, port: 80 } : each);
  const list = Object.entries(routes).map(([match, services]) => ({ match, services: services.map(reference) }));
  return object('traefik.io/v1alpha1', kind)(path, { routes: list, ...spec }, options);
}

export const traefikService = object('traefik.io/v1alpha1', 'TraefikService');

export function openshiftRoute(path, entries, { spec = {}, ...options } = {}) {
  const ingress = entries.map(({ admitted = 'True', ...entry }) => ({
    routerName: 'default',
    routerCanonicalHostname: 'router.ocp.example',
    conditions: [{ type: 'Admitted', status: admitted }],
    ...entry,
  }));
  const route = object('route.openshift.io/v1', 'Route')(
    path,
    { to: { kind: 'Service', name: 'web' }, ...spec },
    options,
  );
  return { ...route, status: { ingress } };
}
