import { unique } from '../base/lists.ts';
import { addressOf, type EndpointsRow, labelOf } from '../snapshot/rows.ts';
import { absent, type Entry, NO_SUCH_SHAPE, PARENT, type PortTarget } from './entry.ts';

export function isPortPath(path: string[]): boolean {
  return path[0]?.startsWith('_') ?? false;
}

/** `_<proto>` and `_<port>._<proto>` below a service. `path` is nearest the service first. */
export function portEntry([protocol, name, ...deeper]: string[], targets: PortTarget[], ttl: number): Entry {
  if (deeper.length > 0) return NO_SUCH_SHAPE;
  const matches = targets.filter(
    ({ port }) => port[0] !== '' && `_${port[1]}` === protocol && (name === undefined || `_${port[0]}` === name),
  );
  if (matches.length === 0) return absent('the service has no port of that name and protocol');
  return name === undefined ? PARENT : { kind: 'records', ttl, ports: () => matches };
}

export function endpointAddresses(rows: readonly EndpointsRow[]): string[] {
  return unique(rows.flatMap(({ endpoints }) => endpoints.map(addressOf)));
}

/** One target for each port of each endpoint, named `<endpoint>.<parent>`. */
export function endpointTargets(rows: readonly EndpointsRow[], parent: string): PortTarget[] {
  const addressesByLabel = new Map<string, string[]>();
  return rows.flatMap(({ ports, endpoints }) =>
    endpoints.flatMap((endpoint) => {
      const label = labelOf(endpoint);
      const addresses = addressesByLabel.get(label) ?? [];
      addressesByLabel.set(label, addresses);
      addresses.push(addressOf(endpoint));
      return ports.map((port) => ({ port, target: `${label}.${parent}`, addresses }));
    }),
  );
}

/** `<label>.<parent>`: the endpoints that have that name. */
export function endpointEntry(rows: readonly EndpointsRow[], label: string, parent: string, ttl: number): Entry {
  const named = rows.map(({ ports, endpoints }) => ({
    ports,
    endpoints: endpoints.filter((endpoint) => labelOf(endpoint) === label),
  }));
  const addresses = endpointAddresses(named);
  if (addresses.length === 0) return absent('the service has no ready endpoint of that name');
  return { kind: 'records', ttl, addresses, ports: () => endpointTargets(named, parent) };
}
