import { unique } from '../../base/lists.ts';
import { isHostname } from '../../dns/address.ts';
import { Ede } from '../../dns/codes.ts';
import { parentOf } from '../../dns/name.ts';
import type { PortName } from '../../fleet/names.ts';
import type { Port } from '../../snapshot/rows.ts';
import type { Visit } from '../context.ts';
import { type Entry, type PortTarget, portEntry, portNumber } from '../entry.ts';
import type { Candidate } from './candidates.ts';

const MAX_REASONS_SHOWN = 3;

export interface Selection {
  /** These are all that the name covers. Their ports are the name's ports. */
  candidates: Candidate[];
  chosen: Candidate[];
  /** This is set when the question is about a port below the name. */
  port?: PortName | undefined;
  /** The default is `sharedTTL`. */
  ttl?: number | undefined;
}

/** What the chosen candidates add up to: either an alias, or addresses and the hostnames to merge with them. */
interface Destination {
  alias?: string;
  addresses: string[];
  hostnames: string[];
}

/** The name exists, but nothing that it stands for is of use to this client. */
export function outOfReach(visit: Visit): Entry {
  const reasons = visit.verdicts
    .slice(0, MAX_REASONS_SHOWN)
    .map(({ cluster, reason }) => `${cluster}: ${visit.worded(reason)}`);
  const cause = `every cluster with this service is out of reach (${reasons.join('; ')})`;
  visit.errors.push({ code: Ede.OTHER, text: cause });
  return { kind: 'empty', cause };
}

/** Says what a shared name, or a port name below it, is once its candidates are chosen. */
export function sharedEntry(visit: Visit, selection: Selection): Entry {
  const { chosen, port } = selection;
  const ttl = ttlOf(visit, selection);
  const { alias, addresses, hostnames } = destinationOf(visit, chosen);
  const ports = (): PortTarget[] => {
    // Until the hostnames are merged the addresses are incomplete, so none may go in the additional section.
    const knownAddresses = hostnames.length > 0 ? [] : addresses;
    return unionOfPorts(selection, alias ?? nameAbovePort(visit.name, port), knownAddresses);
  };

  if (port) {
    const entry = portEntry(port, ports(), ttl);
    return chosen.length === 0 && entry.kind === 'records' ? outOfReach(visit) : entry;
  }
  if (chosen.length === 0) return outOfReach(visit);
  return alias ? { kind: 'alias', target: alias, ttl } : { kind: 'records', ttl, addresses, hostnames, ports };
}

function ttlOf({ context }: Visit, selection: Selection): number {
  let ttl = selection.ttl ?? context.view.config.sharedTTL;
  for (const { offer } of selection.chosen) {
    if (offer.validUntil !== undefined) ttl = Math.min(ttl, Math.floor((offer.validUntil - context.now) / 1000));
  }
  return ttl;
}

/** Merging hostnames takes an upstream. Without one, addresses win, and failing those the first hostname does. */
function destinationOf({ context }: Visit, chosen: Candidate[]): Destination {
  const addresses: string[] = [];
  const hostnames: string[] = [];
  for (const each of unique(chosen.flatMap((candidate) => candidate.addresses))) {
    if (isHostname(each)) hostnames.push(each);
    else addresses.push(each);
  }
  const [alias] = hostnames;
  const canMerge = context.forward !== undefined;
  if (alias && addresses.length === 0 && (hostnames.length === 1 || !canMerge)) {
    return { alias, addresses, hostnames: [] };
  }
  return { addresses, hostnames: canMerge ? hostnames : [] };
}

function nameAbovePort(name: string, port: PortName | undefined): string {
  if (!port) return name;
  return port.nameLabel === undefined ? parentOf(name) : parentOf(parentOf(name));
}

function portKey([name, protocol]: Port): string {
  return `${name}/${protocol}`;
}

/**
 * Gives every port of every candidate, with the number that goes with the chosen addresses where those have one.
 * The ports point at the shared `target` wherever that is safe.
 */
function unionOfPorts({ candidates, chosen }: Selection, target: string, addresses: string[]): PortTarget[] {
  const served = chosen.flatMap((candidate) => candidate.portTargets());
  const byName = Map.groupBy(served, ({ port }) => portKey(port));
  for (const port of candidates.flatMap(({ offer }) => offer.ports)) {
    if (!byName.has(portKey(port))) byName.set(portKey(port), [{ port, target, addresses }]);
  }

  return [...byName.values()].flatMap((ownTargets) => {
    const byNumber = [...Map.groupBy(ownTargets, portNumber).values()];
    // Where the number differs from address to address, one shared target would pair them wrongly.
    if (new Set(byNumber.map(serversOf)).size > 1) return ownTargets;
    const oneOfEachNumber = byNumber.flatMap((targets) => targets.slice(0, 1));
    return oneOfEachNumber.map(({ port }) => ({ port, target, addresses }));
  });
}

/** Gives a text that is the same for two lists of targets if they lead to the same servers. */
function serversOf(targets: PortTarget[]): string {
  const servers = targets.flatMap(({ target, addresses }) => (addresses.length > 0 ? addresses : [target]));
  return unique(servers).sort().join();
}
