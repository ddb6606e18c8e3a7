import { unique } from '../../base/lists.ts';
import { HOST_SOURCES } from '../../config/exporter.ts';
import type { HostRow } from '../../snapshot/families/hostnames.ts';
import type { HoldReason } from './holds.ts';
import { kindOfClaim, lostClaims, sourceOfClaim } from './lost-claims.ts';

/** A route's claims depend on these kinds too. */
const ROUTE_PARENTS = ['Gateway', 'ListenerSet', 'XListenerSet'];

/** A kind's tag is its name and then this word, which is the same for all the kinds of one source. */
const GROUP_IN_TAG = { ingress: 'Networking', gateway: 'Gateway', service: '', dnsendpoint: 'Externaldns' };

/** Gives the kinds that a claim depends on, and that the files have no object of. */
function unlistedKindsBehind(claim: HostRow, unlisted: string[]): string[] {
  const source = sourceOfClaim(claim);
  const kinds = source === 'gateway' ? [kindOfClaim(claim), ...ROUTE_PARENTS] : [kindOfClaim(claim)];
  const missing = kinds.filter((kind) => unlisted.includes(kind + GROUP_IN_TAG[source]));
  // A listener may choose its routes by the labels of their Namespaces.
  return source === 'gateway' && unlisted.includes('Namespace') ? [...missing, 'Namespace'] : missing;
}

/**
 * Objects to a push from a file that leaves out a whole kind on which stored hostnames depend. Time does not confirm
 * it, because a script whose kubectl line lacks the kind will say the same on every run.
 */
export const UNLISTED_SOURCES: HoldReason = {
  name: 'sources',

  objectionTo(state, cluster, push) {
    const { unlisted, sourcesOff } = push;
    if (unlisted.length === 0) return undefined;
    const lost = lostClaims(state, cluster, push).filter((claim) => unlistedKindsBehind(claim, unlisted).length > 0);
    if (lost.length === 0) return undefined;

    const kinds = unique(lost.flatMap((claim) => unlistedKindsBehind(claim, unlisted))).sort();
    const toTurnOff = [...sourcesOff, ...unique(lost.map(sourceOfClaim))];
    const others = HOST_SOURCES.filter((source) => !toTurnOff.includes(source));
    return {
      loss: `has no ${kinds.join(' or ')}, which would delete stored hostnames`,
      evidence: kinds.join(),
      repeats: () => true,
      onlyWayOut: `add what is missing to the file, or confirm it with --sources ${others.join() || "''"} or --force`,
    };
  },
};
