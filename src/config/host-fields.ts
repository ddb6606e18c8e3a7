import { z } from 'zod';
import { unique } from '../base/lists.ts';
import { canonicalAddress, isHostname } from '../dns/address.ts';
import { isClaimable, isInternalName } from '../dns/hostname.ts';
import { isWithin, tidyDomain } from '../dns/name.ts';
import { isPrivateAddress } from '../dns/subnets.ts';
import { canonicalValue, completedIn, isDataType, RECORD_TYPES, VALUE_FORMS } from '../dns/zone-values.ts';
import { clusterDomain, labelGlob, type ObjectOf, rank, ttlSeconds } from './fields.ts';
import { canonicalProbe, PROBE_FORM } from './probe.ts';

// The parts of a ResolverConfiguration that are about hostnames.

export const MAX_HOST_ZONES = 1024;
export const MAX_RECORDS = 10_000;
const MAX_VALUES = 128;
const MAX_PATTERNS = 1000;

/** These zones are kubedoh's own, beside the fleet's. */
export const RESERVED_ZONES = ['cluster.local', 'clusterset.local', 'arpa'];

/** More would not fit a referral of 512 bytes. */
const MAX_NAME_SERVERS = 13;

function delegation(object: ObjectOf) {
  return object({
    nameServers: z.array(clusterDomain).min(1).max(MAX_NAME_SERVERS).describe("The names in the zone's NS records."),
    acmeChallenges: clusterDomain.optional().describe('_acme-challenge.NAME is a CNAME to NAME under this domain.'),
    privateAddresses: z.boolean().default(false).describe('Whether the name servers give out private addresses.'),
  });
}

export function hostZone(object: ObjectOf) {
  const patterns = z.array(labelGlob).max(MAX_PATTERNS).optional();
  return object({
    domain: clusterDomain.describe('Hostnames are served in this domain.'),
    unclaimed: z
      .enum(['forward', 'refuse', 'nxdomain'])
      .default('forward')
      .describe('What becomes of a name that nothing claims.'),
    namespaces: patterns.describe('Only these namespaces may claim names here, and they share them.'),
    clusters: patterns.describe('Only these clusters may claim names here.'),
    delegation: delegation(object).optional().describe('kubedoh nameserver serves the zone, which is wholly ours.'),
  }).overwrite((zone) => (zone.delegation ? { ...zone, unclaimed: 'nxdomain' as const } : zone));
}

export function staticRecord(object: ObjectOf) {
  return object({
    name: z.string().overwrite(tidyDomain).refine(isClaimable, 'must be a hostname, such as db.corp.example'),
    type: z.enum(RECORD_TYPES),
    values: z.array(z.string()).min(1).max(MAX_VALUES).describe('Each is written as in a zone file.'),
    ttl: ttlSeconds.optional().describe('By default, sharedTTL.'),
    probe: z
      .string()
      .refine(canonicalProbe, `must be ${PROBE_FORM}`)
      .optional()
      .describe('How replicas test each value.'),
    priority: rank.optional().describe('Of the entries of one name, the lowest that passes its probe answers.'),
    weight: rank.optional().describe('Of the entries of one name, one is drawn for each answer.'),
  });
}

export type HostZone = z.output<ReturnType<typeof hostZone>>;
export type Delegation = NonNullable<HostZone['delegation']>;
export type StaticRecord = z.output<ReturnType<typeof staticRecord>>;

/** Whether an entry is chosen among those of its name, as a claim is. */
export function isSteered({ probe, priority, weight }: StaticRecord): boolean {
  return (probe ?? priority ?? weight) !== undefined;
}

export function steeredNames({ records }: HostConfig): string[] {
  return unique(records.filter(isSteered).map(({ name }) => name));
}

export interface HostConfig {
  fleetDomain: string;
  hostZones: HostZone[];
  records: StaticRecord[];
}

type Refuse = (path: (string | number)[], message: string) => void;

/** Checks what no single field shows. A stored config has passed this, and is not checked again. */
export function checkHostConfig(config: HostConfig, context: z.RefinementCtx): void {
  const refuse: Refuse = (path, message) => context.addIssue({ code: 'custom', path, message });
  checkZones(config, refuse);
  checkDelegations(config, refuse);
  checkRecords(config, refuse);
}

/** Gives the zone of kubedoh's own that keeps a domain from being a host zone, if there is one. */
export function ownZoneOverlapping(domain: string, fleetDomain: string): string | undefined {
  return [fleetDomain, ...RESERVED_ZONES].find((zone) => isWithin(domain, zone) || isWithin(zone, domain));
}

function checkZones({ hostZones, fleetDomain }: HostConfig, refuse: Refuse): void {
  const seen = new Set<string>();
  for (const [at, { domain }] of hostZones.entries()) {
    const path = ['hostZones', at, 'domain'];
    const taken = ownZoneOverlapping(domain, fleetDomain);
    if (taken) refuse(path, `overlaps ${taken}, whose names are not for hostnames: choose a domain beside it`);
    if (seen.has(domain)) refuse(path, `${domain} is listed twice: merge the two entries`);
    seen.add(domain);
  }
}

function checkDelegations({ hostZones, records, fleetDomain }: HostConfig, refuse: Refuse): void {
  const delegatedZoneOf = (name: string): HostZone | undefined =>
    hostZones.find(({ domain, delegation }) => delegation && isWithin(name, domain));

  for (const [at, { delegation }] of hostZones.entries()) {
    const path = ['hostZones', at, 'delegation'];
    const { nameServers = [], acmeChallenges } = delegation ?? {};
    for (const [serverAt, server] of nameServers.entries()) {
      const refuseServer = (message: string): void => refuse([...path, 'nameServers', serverAt], message);
      const zone = delegatedZoneOf(server);
      if (!isHostname(server)) refuseServer('must be a name, such as ns1.example.com, and not an address');
      if (nameServers.indexOf(server) < serverAt) refuseServer(`${server} is listed twice: remove one`);
      if (!zone) continue;
      const glue = glueAmong(records.filter(({ name }) => name === server));
      if (glue.length === 0)
        refuseServer(`lies in ${zone.domain}, and needs glue: add an A or AAAA record for it to records`);
      else if (!zone.delegation?.privateAddresses && glue.every(isPrivateAddress)) {
        refuseServer(
          'has only private addresses, which are not given out: give it a public one, or set privateAddresses',
        );
      }
    }
    const taken =
      acmeChallenges && (delegatedZoneOf(acmeChallenges)?.domain ?? ownZoneOverlapping(acmeChallenges, fleetDomain));
    if (taken)
      refuse([...path, 'acmeChallenges'], `lies in ${taken}, which kubedoh serves: name a domain at your DNS provider`);
    else if (acmeChallenges && isInternalName(acmeChallenges) && !delegation?.privateAddresses) {
      refuse(
        [...path, 'acmeChallenges'],
        'lies under .local or .internal, which no authority can reach: name a public domain',
      );
    }
  }
}

/** Gives the addresses in some records. */
export function glueAmong(records: readonly StaticRecord[]): string[] {
  const values = records.flatMap(({ type, values }) => (type === 'A' || type === 'AAAA' ? values : []));
  return values.flatMap((value) => canonicalAddress(value.trim()) ?? []);
}

interface NameTraits {
  count: number;
  hasData: boolean;
  hasSteering: boolean;
  hasPriority: boolean;
}

function traitsOf(records: StaticRecord[]): NameTraits {
  return {
    count: records.length,
    hasData: records.some(({ type }) => isDataType(type)),
    hasSteering: records.some(isSteered),
    hasPriority: records.some(({ priority }) => priority !== undefined),
  };
}

function checkRecords({ hostZones, records }: HostConfig, refuse: Refuse): void {
  const byName = new Map([...Map.groupBy(records, ({ name }) => name)].map(([name, own]) => [name, traitsOf(own)]));
  for (const [at, record] of records.entries()) {
    const { name, type, values } = record;
    if (!hostZones.some(({ domain }) => isWithin(name, domain))) {
      refuse(['records', at, 'name'], 'lies in no host zone: add its domain to hostZones');
    }
    for (const [valueAt, value] of values.entries()) {
      if (canonicalValue(type, completedIn('zone', type, value)) !== undefined) continue;
      refuse(['records', at, 'values', valueAt], `must be ${VALUE_FORMS[type]}`);
    }
    const { count, hasData, hasSteering, hasPriority } = byName.get(name) as NameTraits;
    if (isDataType(type) && isSteered(record)) {
      refuse(['records', at, 'type'], 'only A, AAAA and CNAME records take a probe, a priority or a weight');
    }
    if (hasPriority && record.weight !== undefined) {
      refuse(['records', at, 'weight'], `the records of ${name} have a priority too: choose one of the two`);
    }
    if (type !== 'CNAME') continue;
    if (values.length > 1) refuse(['records', at, 'values'], 'a CNAME has one value: keep one, or use A records');
    if (hasData || (count > 1 && !hasSteering)) {
      const orSteer = hasData ? '' : ', or give each a priority or a weight';
      refuse(['records', at, 'type'], `a CNAME must be the only record of ${name}: remove it, or the others${orSteer}`);
    }
  }
}
