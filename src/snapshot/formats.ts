// Each of these rises only when an earlier release would misread the data. A new field with a default is no such
// change. The Registry's own format is the number of its migrations.

import type { HostRow } from './families/hostnames.ts';
import { podPortsOf, type SharedService } from './families/shared.ts';
import type { ClusterManifest, HostSource } from './manifest.ts';
import { markedKinds } from './manifest.ts';
import { type EndpointsRow, type FleetRow, isEndpoints, isSummary } from './rows.ts';
import type { StoredWarning, Warning, Wording } from './warnings.ts';

/** The format of the push protocol's requests, and of shards and manifests, which are stored as they are pushed. */
export const PUSH_FORMAT = 1;

/**
 * The format of the catalog, and of how keys are laid out in KV. In format 1 the fleet index held endpoints, and until
 * format 3 each claim to a hostname carried a verdict on its own health.
 */
export const KV_FORMAT = 3;

/** The format of the file that `kubedoh backup` writes. */
export const BACKUP_FORMAT = 2;
/** Format 1 differs only in lacking fields, so its records are read as they are. */
export const READABLE_BACKUP_FORMATS = [1, BACKUP_FORMAT];

// Reads what earlier releases stored in shards, manifests and catalogs. Blobs are named by their hash and never
// rewritten, so these forms can turn up for as long as a cluster has not pushed the same key again.

/** 0.2.0 put a prefix on the hash of a token that is limited to namespaces. */
export function plainTokenHash(stored: string): string {
  return stored.replace(/^limited:/, '');
}

/** A manifest of 0.1.0 has no marks for its kinds, but these counts show that it has objects of them. */
const KIND_BEHIND_COUNT = { services: 'Service', endpoints: 'EndpointSliceDiscovery', pods: 'Pod' };

/** Gives the tags of the kinds that a snapshot is known to have objects of. */
export function kindsIn(manifest: ClusterManifest | undefined): string[] {
  const counts = manifest?.counts ?? {};
  const marked = markedKinds(counts);
  return marked.length > 0
    ? marked
    : Object.entries(KIND_BEHIND_COUNT).flatMap(([count, tag]) => (counts[count] ? [tag] : []));
}

/** 0.1.0 copied each cluster's endpoints into the fleet index, where they stay until that cluster changes the service. */
export type SharedFleetRow = SharedService | (EndpointsRow & FleetRow);

/** Gives the services that a key of the index holds. */
export function servicesIn(rows: readonly SharedFleetRow[]): SharedService[] {
  const copied = Map.groupBy(rows.filter(isEndpoints), ({ cluster }) => cluster);
  return rows.filter(isSummary).map((service) => {
    const endpoints = copied.get(service.cluster);
    return endpoints ? { ...service, podPorts: podPortsOf(endpoints) } : service;
  });
}

/** Until 0.3.0, a sentence named other namespaces in these two ways, and did not list where. */
const OWNER_IN_TEXT = /(?<=(?:belongs to|reserved for) )namespace ([-a-z0-9]+)/g;
const OBJECT_IN_TEXT = /\b([A-Z][A-Za-z]+) ([-a-z0-9]+)\/[-a-z0-9.]*[a-z0-9]/g;

export function earlierWording(message: string): Wording {
  const spanOf = (match: RegExpExecArray) => ({ from: match.index, to: match.index + match[0].length });
  const owners = Array.from(message.matchAll(OWNER_IN_TEXT), (match) => {
    return { ...spanOf(match), namespace: match[1] ?? '', otherwise: 'another namespace' };
  });
  const objects = Array.from(message.matchAll(OBJECT_IN_TEXT), (match) => {
    const [, kind = '', namespace = ''] = match;
    const article = /^[AEIOU]/.test(kind) ? 'an' : 'a';
    return { ...spanOf(match), namespace, otherwise: `${article} ${kind} in another namespace` };
  });
  return { message, mentions: [...owners, ...objects].sort((a, b) => a.from - b.from) };
}

/** Until 0.3.0, a warning gave its object's namespace only in the title, as in `Service shop/web`. */
export function currentWarning<Stored extends StoredWarning>(stored: Stored): Stored & Warning {
  if (stored.namespace !== undefined) return stored as Stored & Warning;
  const [, namespace = ''] = /^\S+ ([^/]*)\//.exec(stored.object) ?? [];
  return { ...stored, ...earlierWording(stored.message), namespace };
}

/** Until 0.3.0, a claim gave its kind only in the title. */
export function kindOfClaim({ kind, object }: HostRow): string {
  return kind ?? object.slice(0, object.indexOf(' '));
}

const gatewayTags = (...kinds: string[]) => Object.fromEntries(kinds.map((kind) => [kind, `${kind}Gateway`]));

/** A manifest of 0.2.0 does not list its sources, which were always these. */
const EARLIER_SOURCES: HostSource[] = [
  { name: 'service', kinds: { Service: 'Service' }, needs: {} },
  { name: 'ingress', kinds: { Ingress: 'IngressNetworking' }, needs: {} },
  { name: 'dnsendpoint', kinds: { DNSEndpoint: 'DNSEndpointExternaldns' }, needs: {} },
  {
    name: 'gateway',
    kinds: gatewayTags('HTTPRoute', 'GRPCRoute', 'TLSRoute', 'TCPRoute', 'UDPRoute'),
    needs: { ...gatewayTags('Gateway', 'ListenerSet', 'XListenerSet'), Namespace: 'Namespace' },
  },
];

export function sourcesOf(manifest: ClusterManifest | undefined): HostSource[] {
  return manifest?.sources ?? EARLIER_SOURCES;
}
