import type { ExporterConfig } from '../../config/exporter.ts';
import { readsSource } from '../../config/exporter.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import type { Family } from '../../snapshot/rows.ts';
import type { Warning, Wording } from '../../snapshot/warnings.ts';

/** Records a warning about the object in hand. The exporter adds the object's kind and name. */
export type Warn = (message: string) => void;

/** An object after trimming. `namespace` is '' for a kind that has none. */
export interface Trimmed<Value> {
  /** This is `<namespace>/<name>`, or the name alone. */
  key: string;
  namespace: string;
  name: string;
  value: Value;
}

export type Count = 'services' | 'endpoints' | 'pods' | 'exports';

/** Takes what one object adds to the snapshot. */
export interface Output {
  row<Row>(family: Family<Row>, key: string, row: NoInfer<Row>): void;
  count(what: Count, amount: number): void;
  /** A message that names an object in another namespace must be a `Wording`. */
  warn(message: string | Wording): void;
}

/** Finds the other objects that an object's rows depend on. */
export interface Related {
  get<Value>(kind: Kind<Value>, key: string): Value | undefined;
  /** Gives the objects whose `groupsOf` names this group, in no fixed order. */
  inGroup<Value>(kind: Kind<Value>, group: string): readonly Value[];
  /** Whether the filters hide an object, or it was skipped. `get` does not find such an object, but it may exist. */
  isLeftOut(kind: Kind, key: string): boolean;
  ask<Answer>(question: Question<Answer>, subject: string): Answer;
}

/** A question is answered from the objects alone, and asks no other. */
export type Lookups = Omit<Related, 'ask'>;

/**
 * Something that many objects want to know, such as whether an ingress controller is up. Those that asked emit again
 * only when the answer changes, and not whenever one of the controller's pods does. The answer is plain JSON data.
 */
export interface Question<Answer = unknown> {
  name: string;
  answer(subject: string, lookups: Lookups): Answer;
}

/** Gives all objects of a kind by key. The value is null for one that was skipped, or that has no bearing on DNS. */
export type ObjectsOf = <Value>(kind: Kind<Value>) => ReadonlyMap<string, Value | null>;

/**
 * All that the exporter knows about one Kubernetes kind. `Value` is what it keeps of each object.
 *
 * The exporter does not remember which rows came from which object. To take an object's rows out, it emits them
 * again. So `emit` and `emitRelated` must always give the same output for the same input.
 *
 * @example
 * const QUEUE: Kind<string> = {
 *   name: 'Queue', group: 'example.com', plural: 'queues', versions: ['v1'], namespaced: true, optional: true,
 *   trim: (object) => object.metadata.labels?.address,
 *   emit: ({ name, value }, output) => output.row(QUEUES, name, { address: value }),
 * };
 */
export interface Kind<Value = unknown> {
  /** Kinds in different groups may have the same name. */
  name: string;
  /** The second kind of one name has this too, for the records that do not hold a group. */
  distinctName?: string;
  /** The core group is ''. */
  group: string;
  plural: string;
  /** The preferred version comes first. */
  versions: readonly string[];
  namespaced: boolean;
  /** A cluster may lack an optional kind, so the API server is asked which of its versions it serves. */
  optional?: boolean;
  /**
   * The exporter's RBAC need not cover this kind. If it has always been forbidden, the exporter warns and
   * passes over it. If it could be read before, the listing fails, because its objects are then unknown.
   */
  mayBeForbidden?: boolean;
  /** Once it has listed this kind, a watcher goes on reporting even while it cannot watch it. */
  mayLag?: boolean;
  /** How many objects to list at a time, if not the usual number. A page is in memory whole. */
  pageSize?: number;
  /** Each object is itself a namespace, so the namespace filters apply to its name. */
  isNamespace?: boolean;
  /** Objects in other namespaces depend on this kind, so the namespace filters do not apply to it. It emits nothing. */
  servesOtherNamespaces?: boolean;
  /** The object's name becomes part of a DNS name, so an object whose name is not a label is skipped. */
  nameIsLabel?: boolean;
  obeysLabelSelector?: boolean;
  /** Every whole object has this field, so a file whose last object lacks it was cut off. */
  requiredField?: string;

  /** This is set on a kind whose objects claim hostnames. `needs` are the other kinds that those claims depend on. */
  source?: { name: string; needs?: readonly Kind[] };
  /** Says whether the config has any use for the kind. Without this, it is read unless its source is turned off. */
  isWanted?(config: ExporterConfig): boolean;
  /** Gives the cluster's identity, if this object carries it. It is asked before any filter. */
  clusterUidOf?(object: KubeObject): string | undefined;
  /** Reads the fields that `trim` needs. With this, a long list comes from the API server's cache in one stream. */
  fromProtobuf?(bytes: Uint8Array): KubeObject;
  /** Cuts an object down to plain JSON data. Gives nothing if it has no bearing on DNS, or cannot be used. */
  trim(object: KubeObject, warn: Warn, config: ExporterConfig): Value | undefined;
  /** Names the groups in which `Related.inGroup` finds this object. */
  groupsOf?(object: Trimmed<Value>): string[];
  /** Gives the rows that depend on this object alone. They cost no bookkeeping. */
  emit?(object: Trimmed<Value>, output: Output): void;
  /** Gives the rows that depend on other objects too. It runs again when anything that it looked for changes. */
  emitRelated?(object: Trimmed<Value>, output: Output, related: Related): void;
  /** Gives warnings that no one usable object accounts for. It runs for every snapshot. */
  review?(objectsOf: ObjectsOf, config: ExporterConfig): Warning[];
}

/** Gives `<namespace>/<name>`, or the name alone for a kind that is not namespaced. */
export function objectKey(kind: Kind, { metadata }: KubeObject): string {
  if (!kind.namespaced) return metadata.name;
  // A hand-written namespace may hold a slash, and must not pass for the namespace that comes before it.
  const namespace = String(metadata.namespace || 'default').replaceAll('/', '%2F');
  return `${namespace}/${metadata.name}`;
}

/** A reference that names no namespace means this one. */
export function ownNamespaceOf({ metadata }: KubeObject): string {
  return metadata.namespace || 'default';
}

/** Gives the namespace that an object lies in or is, and nothing for an object such as a Node. */
export function namespaceOfObject(kind: Kind, key: string): string | undefined {
  if (kind.namespaced) return key.slice(0, key.indexOf('/'));
  return kind.isNamespace ? key : undefined;
}

export function isRead({ isWanted, source }: Kind, config: ExporterConfig): boolean {
  return isWanted?.(config) ?? (!source || readsSource(config, source.name));
}

export function warningAbout(kind: Kind, key: string, message: string | Wording): Warning {
  const namespace = kind.namespaced ? key.slice(0, key.indexOf('/')) : '';
  return { object: `${kind.name} ${key}`, namespace, ...(typeof message === 'string' ? { message } : message) };
}

export function trimmedOf<Value>(kind: Kind<Value>, key: string, value: Value): Trimmed<Value> {
  if (!kind.namespaced) return { key, namespace: '', name: key, value };
  const slash = key.indexOf('/');
  return { key, namespace: key.slice(0, slash), name: key.slice(slash + 1), value };
}

/** Tells an object from all others, even from one whose kind has the same name in another group. */
export function objectId(kind: Kind, key: string): string {
  return `${kind.plural}.${kind.group} ${key}`;
}

/** Names a kind in the plural for a message, as in `EndpointSlices`. */
export function pluralTitle({ name, plural }: Kind): string {
  return plural.startsWith(name.toLowerCase()) ? name + plural.slice(name.length) : plural;
}

/** A key of a manifest's `counts` has 32 characters, of which the mark takes three. */
const MAX_TAG_LENGTH = 29;

/**
 * Names a kind in the record of which kinds a revision has objects of, which `GET head` gives as `kinds`. The tag is
 * the kind's name and the first word of its group, as in `Pod` and `EndpointSliceDiscovery`.
 *
 * @example
 * const hadObjects = head.kinds?.includes(kindTag(kind));
 */
export function kindTag({ name, group }: Kind): string {
  const [word = ''] = group.split(/[.-]/);
  return (name + word.charAt(0).toUpperCase() + word.slice(1)).slice(0, MAX_TAG_LENGTH);
}

/** This tag records that a revision rests on objects of a kind from namespaces that the filters leave out. */
export function outsideTag({ name, distinctName = name }: Kind): string {
  return `${distinctName}Outside`;
}

/** Gives the traits that the kinds of a source have in common, where a cluster may lack that source's API. */
export function addOnTraits(
  source: string,
  group: string,
): Pick<Kind, 'group' | 'namespaced' | 'optional' | 'mayBeForbidden' | 'requiredField' | 'isWanted'> {
  return {
    group,
    namespaced: true,
    optional: true,
    mayBeForbidden: true,
    requiredField: 'spec',
    isWanted: (config) => readsSource(config, source),
  };
}
