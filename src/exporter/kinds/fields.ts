// Readers for the fields that several kinds have. Each leaves out what it cannot use, with a warning.

import { z } from 'zod';
import { unique } from '../../base/lists.ts';
import { describeIssues } from '../../base/validation.ts';
import { canonicalAddress } from '../../dns/address.ts';
import { isLabel, labelOf } from '../../dns/name.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import { MAX_PORTS } from '../../snapshot/limits.ts';
import { type Port, PROTOCOLS } from '../../snapshot/rows.ts';
import type { Warn } from './kind.ts';

const MAX_QUOTED_LENGTH = 80;

export const optionalText = z.string().nullish();
export const optionalList = <Item>(item: z.ZodType<Item>) => z.array(item).nullish();
export const portsShape = optionalList(
  z.object({
    name: optionalText,
    protocol: optionalText,
    port: z.number().nullish(),
    targetPort: z.unknown().optional(),
  }),
);
export const balancerShape = z.object({
  ingress: optionalList(z.object({ ip: optionalText, hostname: optionalText })),
});

/** Shows a value from an object inside a warning. */
export function quoted(value: unknown): string {
  const text = JSON.stringify(value) ?? 'nothing';
  return text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH - 1)}…` : text;
}

/** Gives the fields that `shape` names, or nothing if any of them has the wrong type. */
export function readShape<Shape>(shape: z.ZodType<Shape>, object: KubeObject, warn: Warn): Shape | undefined {
  const result = shape.safeParse(object);
  if (!result.success) {
    const [firstIssue] = describeIssues(result.error).split('\n');
    warn(`skipped: ${firstIssue}`);
  }
  return result.data;
}

/** Gives the time of an object's creation in seconds since 1970, or 0 if it does not say. */
export function createdAt({ metadata }: KubeObject): number {
  const ms = Date.parse(String(metadata.creationTimestamp));
  return ms > 0 ? Math.floor(ms / 1000) : 0;
}

export function readAddresses(texts: readonly (string | null | undefined)[], warn: Warn): string[] {
  return texts.flatMap((given) => {
    if (!given) return [];
    const address = canonicalAddress(given);
    if (!address) warn(`${quoted(given)} is not an IP address, and is left out`);
    return address ?? [];
  });
}

/** A service has at most two cluster IPs, one of each family. */
export function readClusterIps(texts: readonly (string | null | undefined)[], warn: Warn): string[] {
  return unique(readAddresses(texts, warn)).sort().slice(0, 2);
}

export function capped<Item>(items: Item[], limit: number, what: string, warn: Warn): Item[] {
  if (items.length > limit) warn(`only ${limit} of its ${items.length} ${what} are exported`);
  return items.slice(0, limit);
}

export function readPorts(ports: z.output<typeof portsShape>, warn: Warn): Port[] {
  const usable = (ports ?? []).flatMap((given): Port[] => {
    // In an EndpointSlice, no number means every port, which SRV cannot say.
    if (given.port === null || given.port === undefined) return [];
    const name = given.name ?? '';
    const protocol = PROTOCOLS.find((each) => each === (given.protocol || 'TCP').toLowerCase());
    const isPort = Number.isInteger(given.port) && given.port >= 1 && given.port <= 65_535;
    if (protocol && isPort && (name === '' || isLabel(name))) return [[name, protocol, given.port]];
    warn(`the port ${quoted(given)} is not valid, and is left out`);
    return [];
  });
  return capped(usable.sort(), MAX_PORTS, 'ports', warn);
}

/** Zones and regions become parts of DNS names, so `Old Zone` turns into `old-zone`. */
export function asLabel(value: unknown): string | undefined {
  if (typeof value !== 'string' && typeof value !== 'number') return undefined;
  return labelOf(String(value)) || undefined;
}
