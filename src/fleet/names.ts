// The one parser of names. The resolver's rules, `names show`, drains, searches and the filter of events all read a
// name by the shapes here.

import { unique } from '../base/lists.ts';
import type { ResolverConfig } from '../config/resolver.ts';
import { isWithin, pathBelow } from '../dns/name.ts';
import { CLUSTERSET } from './zones.ts';

/**
 * The names of services. A shape is made of fixed labels and `<field>` labels, may start with `_<port>._<protocol>`,
 * and ends in a kind of zone. A name fits a shape if it has that shape, or lies above or below a name that has, and
 * holds every fixed label of the shape.
 */
export const SHAPES = {
  service: [
    '<service>.<namespace>.svc.<cluster domain>',
    '_<port>._<protocol>.<service>.<namespace>.svc.<cluster domain>',
    '<endpoint>.<service>.<namespace>.svc.<cluster domain>',
  ],
  federation: ['<service>.<namespace>.<federation>.svc.<cluster domain>'],
  federationTarget: [
    '<service>.<namespace>.<federation>.svc.<federation domain>',
    '<service>.<namespace>.<federation>.svc.<zoneOrRegion>.<federation domain>',
    '<service>.<namespace>.<federation>.svc.<zone>.<region>.<federation domain>',
  ],
  export: [
    '<service>.<namespace>.svc.clusterset.local',
    '_<port>._<protocol>.<service>.<namespace>.svc.clusterset.local',
    '<endpoint>.<cluster>.<service>.<namespace>.svc.clusterset.local',
    '<service>.<namespace>.svc.<fleet domain>',
    '_<port>._<protocol>.<service>.<namespace>.svc.<fleet domain>',
    '<endpoint>.<cluster>.<service>.<namespace>.svc.<fleet domain>',
  ],
  balancer: [
    '<service>.<namespace>.lb.<fleet domain>',
    '_<port>._<protocol>.<service>.<namespace>.lb.<fleet domain>',
    '<service>.<namespace>.lb.<cluster>.<fleet domain>',
    '_<port>._<protocol>.<service>.<namespace>.lb.<cluster>.<fleet domain>',
  ],
  label: [
    '<label>.app.<fleet domain>',
    '_<port>._<protocol>.<label>.app.<fleet domain>',
    '<label>.<region>.app.<fleet domain>',
    '_<port>._<protocol>.<label>.<region>.app.<fleet domain>',
  ],
};

/** The `_<port>._<protocol>` labels below a service, as they were asked, underscores included. */
export interface PortName {
  protocolLabel: string;
  /** The parent `_<protocol>` has none. */
  nameLabel: string | undefined;
  /** Whether more labels lie below these two. */
  isTooDeep: boolean;
}

/** The labels of a name, as its shape calls them. A parent lacks the fields that would lie below it. */
export type Fields<Field extends string = never> = { [Name in Field]?: string | undefined } & {
  namespace?: string | undefined;
  port?: PortName | undefined;
  /** Whether the name has more labels than the shape. */
  isTooDeep: boolean;
};

/** What a shape may end in. `<cluster>.<fleet domain>` also has all the names of a `<cluster domain>`. */
const ZONE_KINDS = [
  '<cluster domain>',
  '<cluster>.<fleet domain>',
  '<fleet domain>',
  '<federation domain>',
  '<host zone>',
  'clusterset.local',
  'in-addr.arpa',
  'ip6.arpa',
  'test.dnscrypt',
] as const;
export type ZoneKind = (typeof ZONE_KINDS)[number];

const PORT_LABELS = '_<port>._<protocol>.';

interface Shape {
  zone: ZoneKind;
  /** The label nearest the zone comes first. The text of a field is its name. */
  labels: { text: string; isField: boolean }[];
  hasPort: boolean;
}

const parsedShapes = new Map<string, Shape>();

function parseShape(text: string): Shape {
  const zone = ZONE_KINDS.find((kind) => text.endsWith(`.${kind}`));
  if (!zone) throw new Error(`the shape ${text} must end in one of ${ZONE_KINDS.join(', ')}`);
  const hasPort = text.startsWith(PORT_LABELS);
  const labels = pathBelow(hasPort ? text.slice(PORT_LABELS.length) : text, zone).map((label) => {
    const isField = label.startsWith('<');
    return { text: isField ? label.slice(1, -1) : label, isField };
  });
  const shape = { zone, labels, hasPort };
  parsedShapes.set(text, shape);
  return shape;
}

function fits(shape: Shape, zone: ZoneKind | 'any', path: string[]): boolean {
  const isClusters = shape.zone === '<cluster domain>' && zone === '<cluster>.<fleet domain>';
  if (zone !== 'any' && shape.zone !== zone && !isClusters) return false;
  if (shape.hasPort && !path[shape.labels.length]?.startsWith('_')) return false;
  return shape.labels.every(({ text, isField }, index) => isField || path[index] === text);
}

function fieldsOf({ labels, hasPort }: Shape, path: string[]): Fields {
  const fields: Fields & Record<string, unknown> = { isTooDeep: !hasPort && path.length > labels.length };
  for (const [index, { text, isField }] of labels.entries()) {
    if (isField) fields[text] = path[index];
  }
  if (hasPort) {
    const [protocolLabel = '', nameLabel, ...deeper] = path.slice(labels.length);
    fields.port = { protocolLabel, nameLabel, isTooDeep: deeper.length > 0 };
  }
  return fields;
}

/**
 * Reads a name by the first of some shapes that has room for all its labels, or else by the longest that it fits.
 * `path` holds the labels below the zone, the nearest first.
 */
export function matchShapes(shapes: readonly string[], zone: ZoneKind | 'any', path: string[]): Fields | undefined {
  let longest: Shape | undefined;
  for (const text of shapes) {
    const shape = parsedShapes.get(text) ?? parseShape(text);
    if (!fits(shape, zone, path)) continue;
    if (shape.hasPort || path.length <= shape.labels.length) return fieldsOf(shape, path);
    if (!longest || shape.labels.length > longest.labels.length) longest = shape;
  }
  return longest && fieldsOf(longest, path);
}

/** Says where in the fleet index a shared name is. A service has one name for its export and one for its outside addresses. */
export interface NameKey {
  shape: 'hostname' | 'label' | 'export' | 'balancer';
  key: string;
}

export function nameOf({ shape, key }: NameKey, { fleetDomain }: ResolverConfig): string {
  if (shape === 'hostname') return key;
  if (shape === 'export') return `${key}.svc.${CLUSTERSET}`;
  return `${key}.${shape === 'label' ? 'app' : 'lb'}.${fleetDomain}`;
}

/** One way to read a name. */
export interface Reading extends Fields<'service' | 'federation' | 'label' | 'region' | 'cluster'> {
  form: 'service' | 'federation' | 'export' | 'balancer' | 'label';
  /** This is whatever follows the shape's labels, which may be nothing, or no zone of ours. */
  zone: string;
}

const FORMS: Reading['form'][] = ['service', 'federation', 'export', 'balancer', 'label'];

/** Reads a name in every way that it could be meant. A namespace may be called `svc`, or have a federation's name. */
export function readingsOf(name: string, { federations }: ResolverConfig): Reading[] {
  const labels = name.split('.');
  const readings = labels.flatMap((_, last) => {
    const path = labels.slice(0, last + 1).reverse();
    const zone = labels.slice(last + 1).join('.');
    return FORMS.flatMap((form): Reading | [] => {
      const fields = matchShapes(SHAPES[form], 'any', path);
      return fields ? { ...fields, form, zone } : [];
    });
  });
  return readings.filter(
    ({ form, federation }) => form !== 'federation' || federations.some((each) => each.name === federation),
  );
}

/** Gives the shared names that a text could mean. A label may stand alone, and so may `<service>.<namespace>`. */
export function meaningsOf(text: string, config: ResolverConfig): NameKey[] {
  const inFull = readingsOf(text, config).flatMap(
    ({ form, zone, service, namespace, label, ...rest }): NameKey | [] => {
      const isOurs = zone === config.fleetDomain || (form === 'export' && zone === CLUSTERSET);
      const isBelow = rest.isTooDeep || rest.port || rest.region || rest.cluster;
      if (!isOurs || isBelow || form === 'service' || form === 'federation') return [];
      const key = service ? `${service}.${namespace}` : label;
      return key ? { shape: form, key } : [];
    },
  );
  const bare = (['label', 'export', 'balancer'] as const).map((shape) => ({ shape, key: text }));
  return [{ shape: 'hostname', key: text }, ...inFull, ...bare];
}

/** Gives the services and labels whose changes bear on a name, which may be any of their DNS names or their bare keys. */
export function subjectsOf(name: string, config: ResolverConfig): { services: string[]; labels: string[] } {
  const readings = readingsOf(name, config).filter(
    ({ form, zone }) => (form !== 'balancer' && form !== 'label') || isWithin(zone, config.fleetDomain),
  );
  const services = readings.flatMap(({ service, namespace }) => (service ? `${service}.${namespace}` : []));
  const labels = readings.flatMap(({ label }) => label ?? []);
  const depth = name.split('.').length;
  return { services: depth === 2 ? [name] : unique(services), labels: depth === 1 ? [name] : labels };
}
