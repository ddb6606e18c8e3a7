import { z } from 'zod';
import type { ExporterConfig } from '../../config/exporter.ts';
import { ttlSeconds } from '../../config/fields.ts';
import { canonicalValue, isDataType, VALUE_FORMS, VALUE_TYPES, type ValueType } from '../../dns/zone-values.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import type { HostRow } from '../../snapshot/families/hostnames.ts';
import { emitClaim } from '../hostnames/claim.ts';
import { wayInObstacle } from '../hostnames/health.ts';
import { claimOf, type HostAnnotations, readHostAnnotations, readHostnames } from '../hostnames/host-annotations.ts';
import type { Steering } from '../hostnames/provider-steering.ts';
import { withProviderSteering } from '../hostnames/provider-steering.ts';
import { optionalList, optionalText, quoted, readShape } from './fields.ts';
import type { Kind, Warn } from './kind.ts';

interface HostRecord extends Pick<HostRow, 'type' | 'values' | 'ttl'> {
  hostname: string;
  steering?: Steering;
}

interface DnsEndpoint {
  annotations: HostAnnotations;
  records: HostRecord[];
}

const endpointShape = z.object({
  dnsName: optionalText,
  recordType: optionalText,
  recordTTL: z.unknown().optional(),
  targets: optionalList(z.unknown()),
  setIdentifier: optionalText,
  providerSpecific: optionalList(z.object({ name: optionalText, value: z.unknown().optional() })),
});
const objectShape = z.object({ spec: z.object({ endpoints: optionalList(endpointShape) }).nullish() });

/** This is external-dns's own kind, in which records are written out by hand. */
export const DNS_ENDPOINT: Kind<DnsEndpoint> = {
  name: 'DNSEndpoint',
  group: 'externaldns.k8s.io',
  plural: 'dnsendpoints',
  versions: ['v1alpha1'],
  namespaced: true,
  optional: true,
  mayBeForbidden: true,
  source: { name: 'dnsendpoint' },
  trim: trimDnsEndpoint,

  emitRelated(object, output, related) {
    const claim = claimOf('DNSEndpoint', object, object.value.annotations);
    for (const { hostname, type, values, ttl, steering } of object.value.records) {
      const obstacle = isDataType(type) ? undefined : wayInObstacle({ inStatus: [], targets: values }, related);
      emitClaim(output, hostname, {
        ...claim,
        ...steering,
        type,
        values,
        written: true,
        obstacle,
        ttl: ttl ?? claim.ttl,
      });
    }
  },
};

function trimDnsEndpoint(object: KubeObject, warn: Warn, config: ExporterConfig): DnsEndpoint | undefined {
  const annotations = readHostAnnotations(object, warn, config);
  if (annotations === 'ignored') return undefined;
  const endpoints = readShape(objectShape, object, warn)?.spec?.endpoints ?? [];
  const records = endpoints.flatMap((endpoint) => {
    const record = readRecord(endpoint, annotations, warn);
    return record ? [{ ...record, ...readSteering(endpoint, annotations, warn) }] : [];
  });
  return records.length > 0 ? { annotations, records } : undefined;
}

function readRecord(
  { dnsName, recordType, recordTTL, targets }: z.output<typeof endpointShape>,
  annotations: HostAnnotations,
  warn: Warn,
): HostRecord | undefined {
  if (!dnsName) warn('an endpoint with no dnsName is left out');
  const [hostname] = readHostnames([dnsName], warn);
  if (!hostname) return undefined;
  const type = VALUE_TYPES.find((each) => each === recordType?.toUpperCase());
  if (!type) {
    warn(`${hostname} is left out: its recordType ${quoted(recordType)} is not one of ${VALUE_TYPES.join(', ')}`);
    return undefined;
  }

  const ttl = readTtl(recordTTL, warn);
  if (annotations.targets && !isDataType(type)) return { hostname, values: annotations.targets, ttl };
  const values = readValues(type, targets ?? [], warn);
  return { hostname, type: type === 'A' || type === 'AAAA' ? undefined : type, values, ttl };
}

/** An endpoint spells the annotation `aws-weight` as `aws/weight`. */
function readSteering(
  { setIdentifier, providerSpecific }: z.output<typeof endpointShape>,
  { policy, priority, weight, set }: HostAnnotations,
  warn: Warn,
): Pick<HostRecord, 'steering'> {
  if (!providerSpecific?.length) return {};
  const given = [...providerSpecific, { name: 'set-identifier', value: setIdentifier ?? '' }];
  const settings = given.map(({ name, value }) => {
    return { name: (name ?? '').replace('/', '-'), title: `the providerSpecific setting ${quoted(name)}`, value };
  });
  return { steering: withProviderSteering({ policy, priority, weight, set }, settings, warn) };
}

/** To external-dns, a `recordTTL` of 0 means that none is set. */
function readTtl(given: unknown, warn: Warn): number | undefined {
  if (!given) return undefined;
  const ttl = ttlSeconds.safeParse(given).data;
  if (!ttl) warn(`the recordTTL ${quoted(given)} is ignored: it is not a whole number up to ${ttlSeconds.maxValue}`);
  return ttl;
}

function readValues(type: ValueType, targets: unknown[], warn: Warn): string[] {
  return targets.flatMap((given) => {
    const value = typeof given === 'string' ? canonicalValue(type, given) : undefined;
    if (!value) warn(`the ${type} target ${quoted(given)} is left out: it must be ${VALUE_FORMS[type]}`);
    return value ?? [];
  });
}
