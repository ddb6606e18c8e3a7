import { z } from 'zod';
import { type Listener, listenerStatusesShape, listenersShape, readListeners } from '../gateway/listeners.ts';
import {
  conditionsShape,
  GATEWAY_API_KIND,
  readParentReference,
  referenceShape,
  verdictOf,
} from '../gateway/references.ts';
import { readHostAnnotations } from '../hostnames/host-annotations.ts';
import { readShape } from './fields.ts';
import { GATEWAY } from './gateway.ts';
import { type Kind, ownNamespaceOf } from './kind.ts';

const listenerSetShape = z.object({
  spec: z.object({ parentRef: referenceShape, listeners: listenersShape }),
  status: z.object({ conditions: conditionsShape, listeners: listenerStatusesShape }).nullish(),
});

export interface ListenerSet {
  namespace: string;
  gatewayKey: string;
  listeners: Listener[];
  /** These replace the Gateway's addresses. */
  targets: string[] | undefined;
}

/** A ListenerSet adds listeners to somebody else's Gateway, so only what that Gateway has accepted counts. */
export const LISTENER_SET: Kind<ListenerSet> = {
  ...GATEWAY_API_KIND,
  name: 'ListenerSet',
  plural: 'listenersets',
  versions: ['v1'],
  servesOtherNamespaces: true,

  trim(object, warn, config) {
    const annotations = readHostAnnotations(object, warn, config);
    if (annotations === 'ignored') return undefined;
    const shape = readShape(listenerSetShape, object, warn);
    if (!shape || verdictOf(shape.status?.conditions) !== 'accepted') return undefined;

    const namespace = ownNamespaceOf(object);
    const parent = readParentReference(shape.spec.parentRef, namespace);
    if (parent.group !== GATEWAY.group || parent.kind !== GATEWAY.name) return undefined;
    const listeners = readListeners(shape.spec.listeners, shape.status?.listeners, namespace, warn);
    return {
      namespace,
      gatewayKey: parent.key,
      listeners: listeners.filter(({ verdict }) => verdict === 'accepted'),
      targets: annotations.targets,
    };
  },
};

/** This is the name and the group that the kind had while it was experimental. */
export const EXPERIMENTAL_LISTENER_SET: Kind<ListenerSet> = {
  ...LISTENER_SET,
  name: 'XListenerSet',
  group: 'gateway.networking.x-k8s.io',
  plural: 'xlistenersets',
  versions: ['v1alpha1'],
};
