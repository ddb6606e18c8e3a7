import { unique } from '../../base/lists.ts';
import { bySeniority, labelOwner } from '../../snapshot/offers.ts';
import { namespaceOf } from '../../snapshot/rows.ts';
import { spans } from '../catalog-view.ts';
import type { Visit } from '../context.ts';
import { absent, NO_SUCH_SHAPE, type Node, PARENT } from '../entry.ts';
import { clustersBelow } from '../parents.ts';
import { isPortPath } from '../ports.ts';
import { type Candidate, candidatesOf, viaOutside } from '../steering/candidates.ts';
import { select } from '../steering/select.ts';
import { sharedNode } from '../steering/shared-entry.ts';

/** The names below `app.<fleetDomain>`: `<label>` and `<label>.<region>`, each with its ports. */
export async function appNode(visit: Visit, path: string[]): Promise<Node> {
  visit.rule = 'dns-label-name';
  const [first, second] = path;
  if (first === undefined) return PARENT;
  if (second !== undefined && !isPortPath([second])) return labelNode(visit, second, first, path.slice(2));

  const node = await labelNode(visit, first, undefined, path.slice(1));
  if (node.kind !== 'absent' || second !== undefined) return node;
  const labelled = await clustersBelow(visit, 'app');
  return labelled.some((cluster) => spans(cluster, { region: first })) ? PARENT : node;
}

async function labelNode(visit: Visit, label: string, region: string | undefined, below: string[]): Promise<Node> {
  if (below.length > 0 && !isPortPath(below)) return NO_SUCH_SHAPE;
  const claims = await visit.context.source.fleet('labels', label);
  const owner = labelOwner(claims);
  const services = unique(claims.map(({ service }) => service));
  const claimants = (await Promise.all(services.map((service) => candidatesOf(visit, service))))
    .flat()
    .filter(({ cluster, service }) => claims.some((claim) => claim.cluster === cluster.id && claim.service === service))
    .sort((a, b) => bySeniority(a.offer, b.offer))
    .map((offered) => viaOutside(visit, offered));

  const exclude = ({ cluster, service, addresses, route }: Candidate): string | undefined => {
    if (namespaceOf(service) !== owner) return `the label belongs to namespace ${owner}`;
    if (region && !spans(cluster, { region })) return `not in region ${region}`;
    return addresses.length > 0 ? undefined : route;
  };
  const chosen = select(visit, claimants, { health: 'fail open', policy: true, exclude });
  if (chosen.length === 0) {
    return absent(`no service with an outside address has the label ${label}${region ? ` in region ${region}` : ''}`);
  }
  return sharedNode(visit, { candidates: claimants.filter((each) => !exclude(each)), chosen, below });
}
