import type { HostRow, Obstacle } from '../../snapshot/families/hostnames.ts';
import type { Output, Related } from '../kinds/kind.ts';
import { emitClaim } from './claim.ts';
import {
  addressesOf,
  type BackendReference,
  type Entrance,
  judgedBackends,
  wayInObstacle,
  weightObstacle,
} from './health.ts';

/** A hostname whose traffic arrives at a controller, which passes it on to some backends. */
export interface RoutedClaim {
  hostname: string;
  claim: Omit<HostRow, 'values'>;
  entrance: Entrance;
  backends: readonly BackendReference[];
  /** This is a fault of the controller that its addresses do not show. */
  obstacle?: Obstacle | undefined;
}

/** Adds such a claim, with the facts that its health rests on. */
export function emitRoutedClaim(routed: RoutedClaim, output: Output, related: Related): void {
  const { hostname, claim, entrance } = routed;
  const backends = judgedBackends(routed.backends, related, output.warn);
  const obstacle = weightObstacle(routed.backends) ?? routed.obstacle ?? wayInObstacle(entrance, related);
  for (const addresses of addressesOf(entrance, related)) {
    emitClaim(output, hostname, { ...claim, ...addresses, backends, obstacle });
  }
}
