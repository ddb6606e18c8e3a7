// Istio and Traefik write no address into their objects, so their load balancers are found by a selector or a label.

import { compareText } from '../../base/lists.ts';
import type { Question } from '../kinds/kind.ts';
import { type Balanced, SERVICE_OBJECTS, type Service, selectorGroup, TRAEFIK_GROUP } from '../kinds/service-object.ts';

/** A controller's LoadBalancer Service. Its addresses are those in its status, since anyone can set the others. */
export interface ControllerService extends Pick<Balanced, 'portsByTarget'> {
  key: string;
  inStatus: string[];
  ports: Service['row']['ports'];
}

/** Any tenant can copy a label, so only the namespace of the oldest match counts. */
function inOldestNamespace(matches: readonly Service[]): ControllerService[] {
  const byAge = matches.toSorted((a, b) => a.since - b.since || compareText(a.key, b.key));
  const namespaceOf = (service: Service | undefined): string | undefined => service?.key.split('/')[0];
  return byAge
    .filter((service) => namespaceOf(service) === namespaceOf(byAge[0]))
    .map(({ key, balancer, row, balanced }) => ({
      key,
      inStatus: balancer,
      ports: row.ports,
      portsByTarget: balanced?.portsByTarget ?? {},
    }));
}

/** Finds the Services whose selector includes the subject, which is a list such as `app=edge,istio=ingress`. */
export const SERVICES_SELECTING: Question<ControllerService[]> = {
  name: 'selecting',
  answer(subject, related) {
    const pairs = subject.split(',');
    const candidates = related.inGroup(SERVICE_OBJECTS, selectorGroup(pairs[0] ?? ''));
    return inOldestNamespace(
      candidates.filter(({ balanced }) => pairs.every((pair) => balanced?.selector.includes(pair))),
    );
  },
};

export const TRAEFIK_SERVICES: Question<ControllerService[]> = {
  name: 'Traefik',
  answer: (_, related) => inOldestNamespace(related.inGroup(SERVICE_OBJECTS, TRAEFIK_GROUP)),
};
