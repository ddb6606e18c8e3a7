import { unique } from '../../base/lists.ts';
import { Ede } from '../../dns/codes.ts';
import type { Port } from '../../snapshot/rows.ts';
import { isHostname, isRetained } from '../../snapshot/shared-service.ts';
import type { Visit } from '../context.ts';
import { type Entry, NO_SUCH_SHAPE, type PortTarget } from '../entry.ts';
import { isPortPath, portEntry } from '../ports.ts';
import type { Candidate } from './candidates.ts';

export interface Selection {
  /** All that the name covers. Their ports are the name's ports. */
  candidates: Candidate[];
  chosen: Candidate[];
  /** The labels of the question below the name, nearest it first. */
  below?: string[];
  ttl?: number | undefined;
}

/** The name exists, but nothing that it stands for is of use to this client. */
export function outOfReach(visit: Visit): Entry {
  const reasons = visit.verdicts.slice(0, 3).map(({ cluster, reason }) => `${cluster}: ${reason}`);
  const cause = `every cluster with this service is out of reach (${reasons.join('; ')})`;
  visit.errors.push({ code: Ede.OTHER, text: cause });
  return { kind: 'empty', cause };
}

/** What a shared name, or a port name below it, answers once its candidates are chosen. */
export function sharedEntry(visit: Visit, selection: Selection): Entry {
  const { chosen, below = [] } = selection;
  const { view, forward, now } = visit.context;
  if (below.length > 0 && !isPortPath(below)) return NO_SUCH_SHAPE;

  let ttl = selection.ttl ?? view.config.sharedTTL;
  for (const { offer } of chosen) {
    if (isRetained(offer, now)) ttl = Math.min(ttl, Math.floor(((offer.heldUntil as number) - now) / 1000));
  }
  const all = unique(chosen.flatMap((candidate) => candidate.addresses));
  const addresses = all.filter((each) => !isHostname(each));
  const hostnames = addresses.length === all.length ? [] : all.filter(isHostname);
  const alias = addresses.length === 0 && (hostnames.length === 1 || !forward) ? hostnames[0] : undefined;
  const merged = forward && !alias ? hostnames : [];

  const name = visit.name.split('.').slice(below.length).join('.');
  const ports = (): PortTarget[] => portsOf(selection, alias ?? name, merged.length > 0 ? [] : addresses);
  if (below.length > 0) {
    const entry = portEntry(below, ports(), ttl);
    return chosen.length === 0 && entry.kind === 'records' ? outOfReach(visit) : entry;
  }
  if (chosen.length === 0) return outOfReach(visit);
  return alias ? { kind: 'alias', target: alias, ttl } : { kind: 'records', ttl, addresses, hostnames: merged, ports };
}

const portKey = ([name, protocol]: Port): string => `${name}/${protocol}`;

/** The union of the ports. Each has the number that goes with the chosen addresses, where those have one. */
function portsOf({ candidates, chosen }: Selection, target: string, addresses: string[]): PortTarget[] {
  const served = chosen.flatMap((candidate) => candidate.ports());
  const byName = Map.groupBy(served, ({ port }) => portKey(port));
  for (const port of candidates.flatMap(({ offer }) => offer.ports)) {
    if (!byName.has(portKey(port))) byName.set(portKey(port), [{ port, target, addresses }]);
  }
  return [...byName.values()].flatMap((targets) => {
    const numbers = [...Map.groupBy(targets, ({ port }) => port[2]).values()];
    const servers = numbers.map((same) =>
      unique(same.flatMap((each) => (each.addresses.length > 0 ? each.addresses : [each.target])))
        .sort()
        .join(),
    );
    // Where the number differs from address to address, one shared target would pair them wrongly.
    if (new Set(servers).size > 1) return targets;
    return numbers.map((same) => ({ port: (same[0] as PortTarget).port, target, addresses }));
  });
}
