import { Problem } from '../api/problem.ts';
import { isLabel } from '../dns/name.ts';
import type { Scope } from '../resolver/context.ts';
import type { Topology } from '../resolver/topology.ts';
import { grantOf, headerToken, requireRole, unauthorized } from './access.ts';
import type { DnsRoute } from './dns-route.ts';

export function checkScope({ home, namespace }: Scope, topology: Topology): void {
  if (home !== undefined && !topology.clusters.has(home)) {
    throw new Problem(
      'not-found',
      `there is no cluster ${isLabel(home) ? home : 'with that id'}: see kubedoh clusters list`,
    );
  }
  if (namespace !== undefined && !isLabel(namespace))
    throw new Problem('invalid', 'the namespace must be one DNS label');
}

/** Lets a query in or refuses it, and finds its home cluster: the URL's, else the token's. */
export function admit(request: Request, route: DnsRoute, topology: Topology, now: number): Scope {
  const token = route.token ?? headerToken(request.headers.get('authorization'));
  const grant = token === undefined ? undefined : grantOf(token, topology, now);
  if (!grant && (token !== undefined || !topology.config.anonymousQueries)) throw unauthorized(token);
  if (grant) requireRole(grant, 'query');
  if (route.token !== undefined && grant?.role !== 'query') {
    throw new Problem('forbidden', 'URLs get logged, so only a token with the role query may stand in one');
  }
  checkScope(route, topology);
  return route.home === undefined && grant?.cluster ? { home: grant.cluster } : route;
}
