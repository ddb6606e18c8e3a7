// Builders for the objects of the Gateway API, with the status that a controller would give them.

import { hostMetadata } from './hostnames.ts';
import { multiclusterCrd } from './kubernetes.ts';

export const GATEWAY_GROUP = 'gateway.networking.k8s.io';
const apiVersion = `${GATEWAY_GROUP}/v1`;

/** `accepted` is true or false, or null if no controller has said. */
const conditions = (accepted = true) =>
  accepted === null ? [] : [{ type: 'Accepted', status: accepted ? 'True' : 'False' }];

/** Each listener is an HTTP one that is open to all namespaces, unless its fields say otherwise. */
function listenerParts(listeners = [{}]) {
  const named = listeners.map((listener, at) => ({ name: `l${at}`, ...listener }));
  const defaults = { port: 80, protocol: 'HTTP', allowedRoutes: { namespaces: { from: 'All' } } };
  return {
    specs: named.map(({ accepted: _, ...listener }) => ({ ...defaults, ...listener })),
    statuses: named.map(({ name, accepted }) => ({ name, conditions: conditions(accepted) })),
  };
}

export function gateway(path, options = {}) {
  const { addresses = ['192.0.2.1'], className = 'edge', listenerSets, accepted } = options;
  const { specs, statuses } = listenerParts(options.listeners);
  return {
    apiVersion,
    kind: 'Gateway',
    metadata: hostMetadata(path, options),
    spec: {
      gatewayClassName: className,
      listeners: specs,
      allowedListeners: listenerSets && { namespaces: listenerSets },
    },
    status: {
      addresses: addresses.map((each) => (typeof each === 'string' ? { value: each } : each)),
      conditions: conditions(accepted),
      listeners: statuses,
    },
  };
}

/** Turns `<namespace>/<name>` into a reference, with any further fields. */
export function reference(path, fields = {}) {
  const [namespace, name] = path.split('/');
  return { namespace, name, ...fields };
}

export function listenerSet(path, gatewayPath, options = {}) {
  const { specs, statuses } = listenerParts(options.listeners);
  return {
    apiVersion,
    kind: 'ListenerSet',
    metadata: hostMetadata(path, options),
    spec: { parentRef: reference(gatewayPath), listeners: specs },
    status: { conditions: conditions(options.accepted), listeners: statuses },
  };
}

/** By default a route's parent is the Gateway infra/edge, and every parent has accepted it. */
export function route(path, hostnames, options = {}) {
  const { kind = 'HTTPRoute', parents = [reference('infra/edge')], acceptedBy = parents, refusedBy = [] } = options;
  const backendRefs = (options.backends ?? []).map((each) => (typeof each === 'string' ? { name: each } : each));
  const statusOf = (accepted) => (parentRef) => ({ parentRef, conditions: conditions(accepted) });
  return {
    apiVersion,
    kind,
    metadata: hostMetadata(path, options),
    spec: { parentRefs: parents, hostnames, rules: options.rules ?? [{ backendRefs }] },
    status: { parents: [...acceptedBy.map(statusOf(true)), ...refusedBy.map(statusOf(false))] },
  };
}

/** A minimal CRD, which takes any fields and keeps the status apart as the real ones do. */
export function gatewayCrd(kind, version = 'v1', group = GATEWAY_GROUP) {
  const crd = multiclusterCrd(kind, version, group);
  crd.spec.versions[0].subresources = { status: {} };
  return crd;
}
