import { unique } from '../base/lists.ts';
import type { PortName } from '../fleet/names.ts';
import type { Port } from '../snapshot/rows.ts';
import { addressOf, type EndpointsRow, endpointLabel } from '../snapshot/rows.ts';
import { absent, type Entry, NO_SUCH_SHAPE, PARENT, type PortTarget } from './entry.ts';

/** Says what a port's name is, given the targets of all the service's ports. A port with no name cannot be asked for. */
export function portEntry(
  { protocolLabel, nameLabel, isTooDeep }: PortName,
  targets: PortTarget[],
  ttl: number,
): Entry {
  if (isTooDeep) return NO_SUCH_SHAPE;
  const matches = targets.filter(({ port: [name, protocol] }) => {
    if (name === '' || protocolLabel !== `_${protocol}`) return false;
    return nameLabel === undefined || nameLabel === `_${name}`;
  });
  if (matches.length === 0) return absent('the service has no port of that name and protocol');
  return nameLabel === undefined ? PARENT : { kind: 'records', ttl, ports: () => matches };
}

export function portNumber({ port: [, , number] }: PortTarget): number {
  return number;
}

/** Points every port at the same target. */
export function portTargets(ports: Port[], target: string, addresses: string[]): PortTarget[] {
  return ports.map((port) => ({ port, target, addresses }));
}

export function endpointAddresses(rows: readonly EndpointsRow[]): string[] {
  return unique(rows.flatMap(({ endpoints }) => endpoints.map(addressOf)));
}

/** Gives one target for each port of each endpoint, named `<endpoint>.<parent>`. */
export function endpointTargets(rows: readonly EndpointsRow[], parent: string): PortTarget[] {
  const addressesByLabel = new Map<string, string[]>();
  return rows.flatMap(({ ports, endpoints }) =>
    endpoints.flatMap((endpoint) => {
      const label = endpointLabel(endpoint);
      // Endpoints with the same label share one list, so each of their targets ends up with all the addresses.
      const addresses = addressesByLabel.get(label) ?? [];
      addressesByLabel.set(label, addresses);
      addresses.push(addressOf(endpoint));
      return portTargets(ports, `${label}.${parent}`, addresses);
    }),
  );
}

/** Says what `<label>.<parent>` is, from the endpoints that have that label. */
export function endpointEntry(rows: readonly EndpointsRow[], label: string, parent: string, ttl: number): Entry {
  const named = rows.map(({ ports, endpoints }) => ({
    ports,
    endpoints: endpoints.filter((endpoint) => endpointLabel(endpoint) === label),
  }));
  const addresses = endpointAddresses(named);
  if (addresses.length === 0) return absent('the service has no ready endpoint of that name');
  return { kind: 'records', ttl, addresses, reach: 'pods', ports: () => endpointTargets(named, parent) };
}
