import { pathBelow } from '../dns/name.ts';
import type { Lookup, Visit } from './context.ts';
import type { Entry } from './entry.ts';
import type { PortName } from './ports.ts';

/**
 * One family of names. A name fits a shape if it has that shape, or lies above or below a name that has, and holds
 * every fixed label of the shape. A rule is therefore asked about the parents of its names too.
 *
 * @example
 * const QUEUE_NAMES: NameRule<'queue'> = {
 *   shapes: ['<queue>.queue.<fleet domain>'],
 *   async answer(visit, { queue, isTooDeep }) {
 *     visit.rule = 'queue';
 *     if (queue === undefined) return PARENT;
 *     if (isTooDeep) return NO_SUCH_SHAPE;
 *     const rows = await visit.context.rowReader.fleet(QUEUES, queue);
 *     if (rows.length === 0) return absent(`there is no queue ${queue}`);
 *     return { kind: 'records', ttl: 5, addresses: rows.map(({ address }) => address) };
 *   },
 * };
 */
export interface NameRule<Field extends string = never> {
  /** Each is made of fixed labels and `<field>` labels, may start with `_<port>._<protocol>`, and ends in a ZoneKind. */
  shapes: readonly string[];
  /** Says which namespace a name lies in. A rule needs this only if its `<namespace>` label is not always one. */
  namespaceOf?(visit: Visit, fields: Fields<Field>): string | undefined;
  /** Says what the name is, or gives nothing to leave the name to the rules that follow. */
  answer(visit: Visit, fields: Fields<Field>, lookup: Lookup): Entry | undefined | Promise<Entry | undefined>;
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

function fits(shape: Shape, zone: ZoneKind, path: string[]): boolean {
  const isInZone = shape.zone === zone || (shape.zone === '<cluster domain>' && zone === '<cluster>.<fleet domain>');
  if (!isInZone) return false;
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
 * Reads a name by the first of a rule's shapes that has room for all its labels, or else by the longest that it fits.
 * `path` holds the labels below the zone, the nearest first.
 */
export function matchRule(rule: NameRule, zone: ZoneKind, path: string[]): Fields | undefined {
  let longest: Shape | undefined;
  for (const text of rule.shapes) {
    const shape = parsedShapes.get(text) ?? parseShape(text);
    if (!fits(shape, zone, path)) continue;
    if (shape.hasPort || path.length <= shape.labels.length) return fieldsOf(shape, path);
    if (!longest || shape.labels.length > longest.labels.length) longest = shape;
  }
  return longest && fieldsOf(longest, path);
}
