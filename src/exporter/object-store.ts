import { MultiMap, unique } from '../base/lists.ts';
import { type ExporterConfig, type Labels, parseLabelSelector } from '../config/exporter.ts';
import { isLabel } from '../dns/name.ts';
import type { KubeObject } from '../kube/watch-stream.ts';
import type { Warning } from '../snapshot/warnings.ts';
import {
  isRead,
  type Kind,
  type Lookups,
  namespaceOfObject,
  type ObjectsOf,
  objectId,
  objectKey,
  trimmedOf,
  type Warn,
  warningAbout,
} from './kinds/kind.ts';

const MAX_WARNINGS_PER_OBJECT = 5;

/**
 * One object's change. A value is undefined where the object does not exist. It is null where the object exists but
 * gives no rows, which still shows that its namespace exists.
 */
export interface Change {
  kind: Kind;
  key: string;
  before: unknown;
  after: unknown;
}

/** What is kept of one kind. */
interface Shelf {
  kind: Kind;
  values: Map<string, unknown>;
  groups: MultiMap<unknown>;
  warnings: Map<string, string[]>;
}

/** Gives the groups that a stored value belongs to. */
export function groupsOfValue(kind: Kind, key: string, value: unknown): string[] {
  if (value === undefined || value === null) return [];
  return kind.groupsOf?.(trimmedOf(kind, key, value)) ?? [];
}

/** Keeps the trimmed objects of a cluster that pass the filters, and what was wrong with any of them. */
export class ObjectStore implements Lookups {
  /** This tells the cluster from others, whatever the filters say. */
  uid: string | null = null;
  readonly #shelves = new Map<string, Shelf>();
  readonly #config: ExporterConfig;
  readonly #beforeChange: (change: Change) => void;
  readonly #onlyNamespaces: Set<string>;
  readonly #excludedNamespaces: Set<string>;
  readonly #matchesSelector: (labels: Labels) => boolean;

  /** `beforeChange` is called while the store still has the old value. */
  constructor(config: ExporterConfig, beforeChange: (change: Change) => void) {
    this.#config = config;
    this.#beforeChange = beforeChange;
    this.#onlyNamespaces = new Set(config.namespaces);
    this.#excludedNamespaces = new Set(config.excludeNamespaces);
    this.#matchesSelector = parseLabelSelector(config.labelSelector ?? '') ?? (() => false);
  }

  readonly of: ObjectsOf = <Value>(kind: Kind<Value>) => this.#shelf(kind).values as Map<string, Value | null>;

  get<Value>(kind: Kind<Value>, key: string): Value | undefined {
    return this.of(kind).get(key) ?? undefined;
  }

  inGroup<Value>(kind: Kind<Value>, group: string): readonly Value[] {
    return this.#shelf(kind).groups.get(group) as readonly Value[];
  }

  isLeftOut(kind: Kind, key: string): boolean {
    const namespace = namespaceOfObject(kind, key);
    return this.of(kind).get(key) === null || this.#isHidden(kind, namespace);
  }

  /** Gives the warnings about the objects of one kind, or of all. */
  warnings(only?: Kind): Warning[] {
    const shelves = only ? [this.#shelf(only)] : [...this.#shelves.values()];
    return shelves.flatMap(({ kind, warnings }) =>
      [...warnings].flatMap(([key, messages]) => messages.map((message) => warningAbout(kind, key, message))),
    );
  }

  /** Adds or replaces an object, and says whether that can matter to the snapshot. */
  set(kind: Kind, object: KubeObject): boolean {
    const uid = kind.clusterUidOf?.(object);
    if (uid !== undefined) this.uid = uid || null;

    const key = objectKey(kind, object);
    const namespace = namespaceOfObject(kind, key);
    if (this.#isHidden(kind, namespace)) return false;

    const warnings: string[] = [];
    const value = this.#trim(kind, object, namespace, (message) => warnings.push(message)) ?? null;
    return this.#replace(kind, key, value, unique(warnings).sort().slice(0, MAX_WARNINGS_PER_OBJECT));
  }

  /** Removes an object, and says whether that can matter to the snapshot. */
  delete(kind: Kind, key: string): boolean {
    return this.#replace(kind, key, undefined, []);
  }

  #shelf(kind: Kind): Shelf {
    const id = objectId(kind, '');
    let shelf = this.#shelves.get(id);
    if (!shelf) {
      shelf = { kind, values: new Map(), groups: new MultiMap(), warnings: new Map() };
      this.#shelves.set(id, shelf);
    }
    return shelf;
  }

  #isHidden(kind: Kind, namespace: string | undefined): boolean {
    return namespace !== undefined && !kind.servesOtherNamespaces && !this.passesFilters(namespace);
  }

  passesFilters(namespace: string): boolean {
    if (this.#excludedNamespaces.has(namespace)) return false;
    return this.#onlyNamespaces.size === 0 || this.#onlyNamespaces.has(namespace);
  }

  #trim(kind: Kind, object: KubeObject, namespace: string | undefined, warn: Warn): unknown {
    const { name, labels } = object.metadata;
    if (namespace !== undefined && !isLabel(namespace)) {
      warn('skipped: its namespace is not a DNS label');
      return undefined;
    }
    if (kind.nameIsLabel && !isLabel(name)) {
      warn('skipped: its name is not a DNS label');
      return undefined;
    }
    if (kind.obeysLabelSelector && !this.#matchesSelector(labels ?? {})) return undefined;
    if (!isRead(kind, this.#config)) return undefined;
    return kind.trim(object, warn, this.#config);
  }

  #replace(kind: Kind, key: string, value: unknown, warnings: string[]): boolean {
    const warningsChanged = this.#replaceWarnings(kind, key, warnings);
    const valueChanged = this.#replaceValue(kind, key, value);
    return warningsChanged || valueChanged;
  }

  #replaceWarnings(kind: Kind, key: string, after: string[]): boolean {
    const { warnings } = this.#shelf(kind);
    const before = warnings.get(key) ?? [];
    if (after.length > 0) warnings.set(key, after);
    else warnings.delete(key);
    return before.join('\n') !== after.join('\n');
  }

  #replaceValue(kind: Kind, key: string, after: unknown): boolean {
    const { values, groups } = this.#shelf(kind);
    const before = values.get(key);
    // Most updates touch only fields that trimming drops.
    const isSame = before === undefined ? after === undefined : JSON.stringify(before) === JSON.stringify(after);
    if (isSame) return false;

    this.#beforeChange({ kind, key, before, after });
    for (const group of groupsOfValue(kind, key, before)) groups.remove(group, before);
    for (const group of groupsOfValue(kind, key, after)) groups.add(group, after);
    if (after === undefined) values.delete(key);
    else values.set(key, after);
    return true;
  }
}
