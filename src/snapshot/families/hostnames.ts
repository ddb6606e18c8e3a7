import { z } from 'zod';
import { label, rank, ttlSeconds } from '../../config/fields.ts';
import { probeInRow } from '../../config/probe.ts';
import { isClaimable, parentsOf } from '../../dns/hostname.ts';
import { canonicalValue, type DataType } from '../../dns/zone-values.ts';
import { ENDPOINTS_PER_ROW, MAX_BACKENDS } from '../limits.ts';
import type { Claim, Family, FleetRow } from '../rows.ts';
import { isStoredAddress, unixSeconds } from '../rows.ts';
import { POLICIES, type Policy } from './shared.ts';

export const HEALTH_MODES = ['all', 'root', 'any', 'ignore'] as const;

/** Which backends must be serving, as the annotation `kubedoh/health` says. The list has the strictest first. */
export type HealthMode = (typeof HEALTH_MODES)[number];

/** Something that takes a claim's traffic. A redirect or a fixed response is no backend. */
export interface Backend {
  /** This is `<service>.<namespace>`. A backend that is no Service, or has the weight 0, has none. */
  service?: string | undefined;
  /** A `side` backend serves only some paths, and a `self` is the claiming Service. Any other serves the root. */
  role?: 'side' | 'self' | undefined;
  /** A backend with no state is serving. */
  state?: 'unjudged' | 'missing' | 'unready' | 'unresolved' | undefined;
  /** This is set by the annotation `kubedoh/drain` on the Service. */
  drained?: true | undefined;
}

/** What keeps a claim from taking traffic, whatever the state of its backends. */
export type Obstacle =
  { kind: 'wayIn'; service: string } | { kind: 'weightless' | 'unprogrammed' | 'unresolved' | 'held' };

/** One object's claim to a hostname. A field that holds its default is left out, because a fleet has so many claims. */
export interface HostRow {
  namespace: string;
  /** The object as warnings name it, such as `Ingress shop/web`. */
  object: string;
  kind?: string | undefined;
  /** When the object was created, in seconds since 1970. */
  since: number;
  /** Without a type, the values are addresses and the hostnames of load balancers. */
  type?: 'CNAME' | DataType | undefined;
  /** This is empty while the object has no address. It then holds its place in the queue, and gives no answer. */
  values: string[];
  /** This is set if somebody wrote the values, and no controller put them in a status. */
  written?: true | undefined;
  /** This is set if the addresses are private to the cluster's network. */
  reach?: 'clusterIps' | 'pods' | undefined;
  backends?: Backend[] | undefined;
  obstacle?: Obstacle | undefined;
  /** A row may give a sentence here in place of the last two fields, on why the object cannot take traffic. */
  fault?: string | undefined;
  health?: HealthMode | undefined;
  /** This is set on an Ingress's wildcard, whose star stands for exactly one label. */
  oneLabel?: true | undefined;
  ttl?: number | undefined;
  policy?: Policy | undefined;
  priority?: number | undefined;
  weight?: number | undefined;
  /** Replicas test each of the values in this way. */
  probe?: string | undefined;
  /** This is Route 53's set identifier. Claims of one cluster that differ in it are weighed apart. */
  set?: string | undefined;
  /** This is set by the annotation `kubedoh/drain`. */
  drained?: true | undefined;
}

/** What the fleet index adds to a claim that has not been let in. */
export interface Admission {
  /** A `pending` claim holds its place as one with no address does. A `waiting` one owns nothing. */
  admission?: 'pending' | 'waiting' | undefined;
  /** This is where the real zone points the name of a waiting claim. */
  found?: string[] | undefined;
  /** This is set while the claim's exporter has still to look the name up. */
  isDue?: true | undefined;
}

export interface HostClaim extends HostRow, Claim, Admission {
  /** This is set, and never stored, on a claim that the reader may not see. It can only supply another's health. */
  isHidden?: true | undefined;
}

export const MAX_CLAIM_TEXT = 400;

export const hostnameKey = z.string().refine(isClaimable, 'must be a hostname');

const claimText = z.string().min(1).max(MAX_CLAIM_TEXT);

const mark = z.literal(true).optional();

const backend = z.strictObject({
  service: claimText.optional(),
  role: z.enum(['side', 'self']).optional(),
  state: z.enum(['unjudged', 'missing', 'unready', 'unresolved']).optional(),
  drained: mark,
});

const obstacle = z.union([
  z.strictObject({ kind: z.literal('wayIn'), service: claimText }),
  z.strictObject({ kind: z.enum(['weightless', 'unprogrammed', 'unresolved', 'held']) }),
]);

const hostRow = z
  .strictObject({
    namespace: label,
    object: claimText,
    kind: claimText.optional(),
    since: unixSeconds,
    type: z.enum(['CNAME', 'TXT', 'SRV', 'MX']).optional(),
    values: z.array(z.string()).max(ENDPOINTS_PER_ROW),
    written: mark,
    reach: z.enum(['clusterIps', 'pods']).optional(),
    backends: z.array(backend).max(MAX_BACKENDS).optional(),
    obstacle: obstacle.optional(),
    fault: claimText.optional(),
    health: z.enum(HEALTH_MODES).optional(),
    oneLabel: mark,
    ttl: ttlSeconds.optional(),
    policy: z.enum(POLICIES).optional(),
    priority: rank.optional(),
    weight: rank.optional(),
    probe: probeInRow.optional(),
    set: claimText.optional(),
    drained: mark,
  })
  .refine(hasStoredValues, 'has a value that does not suit its type');

function hasStoredValues({ type, values }: Pick<HostRow, 'type' | 'values'>): boolean {
  return values.every(
    (value) => (type === undefined && isStoredAddress(value)) || canonicalValue(type ?? 'CNAME', value) === value,
  );
}

/** Maps a hostname or wildcard to the objects that claim it, whether or not it lies in a host zone. */
export const HOSTNAMES: Family<HostRow> = { name: 'hostnames', key: hostnameKey, rows: z.array(hostRow) };

export interface HostParent extends FleetRow {
  namespaces: string[];
}

/** Maps a name to the namespaces that have hostnames below it, so that it answers NODATA and not NXDOMAIN. */
export const HOST_PARENTS: Family<string> = { name: 'hostParents', key: hostnameKey, rows: z.array(label) };

/** Gives the keys that a hostname marks. A top-level domain needs no mark, since it can only be a zone's apex. */
export function markedParentsOf(hostname: string): string[] {
  return parentsOf(hostname).slice(0, -1);
}
