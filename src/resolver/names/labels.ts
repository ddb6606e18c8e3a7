import { unique } from '../../base/lists.ts';
import { LABELS, labelOwner } from '../../snapshot/families/labels.ts';
import { namespaceOf } from '../../snapshot/rows.ts';
import { bySeniority } from '../../snapshot/shared-service.ts';
import { spans } from '../catalog-view.ts';
import type { Visit } from '../context.ts';
import { absent, type Entry, NO_SUCH_SHAPE, PARENT } from '../entry.ts';
import { clustersBelow } from '../parents.ts';
import { isPortPath } from '../ports.ts';
import { type Candidate, candidatesOf, viaOutside } from '../steering/candidates.ts';
import { select } from '../steering/select.ts';
import { sharedEntry } from '../steering/shared-entry.ts';

/** The names below `app.<fleetDomain>`: `<label>` and `<label>.<region>`, each with its ports. */
export async function appEntry(visit: Visit, path: string[]): Promise<Entry> {
  visit.rule = 'dns-label-name';
  const [first, second] = path;
  if (first === undefined) return PARENT;
  if (second !== undefined && !isPortPath([second])) return labelEntry(visit, second, first, path.slice(2));

  const entry = await labelEntry(visit, first, undefined, path.slice(1));
  if (entry.kind !== 'absent' || second !== undefined) return entry;
  const labelled = await clustersBelow(visit, 'app');
  return labelled.some((cluster) => spans(cluster, { region: first })) ? PARENT : entry;
}

async function labelEntry(visit: Visit, label: string, region: string | undefined, below: string[]): Promise<Entry> {
  if (below.length > 0 && !isPortPath(below)) return NO_SUCH_SHAPE;
  const claims = await visit.context.rowReader.fleet(LABELS, label);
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
  return sharedEntry(visit, { candidates: claimants.filter((each) => !exclude(each)), chosen, below });
}
