import type { ExporterConfig } from '../config/exporter.ts';
import { type Labels, parseLabelSelector } from '../config/label-selector.ts';
import { isLabel } from '../dns/name.ts';
import { KINDS, type Kind, type KubeObject, objectKey } from './kinds.ts';
import { TRIM, type Trimmed } from './trim.ts';

export type Filters = Pick<ExporterConfig, 'namespaces' | 'excludeNamespaces' | 'labelSelector' | 'pods'>;

/** Told of each object that comes (`sign` 1) or goes (-1). `value` is null for one that only names its namespace. */
export type Listener = <K extends Kind>(kind: K, key: string, value: Trimmed[K] | null, sign: 1 | -1) => void;

const NAMED_BY_LABEL: readonly Kind[] = ['Service', 'ServiceExport', 'ServiceImport'];
const MAX_WARNINGS_PER_OBJECT = 5;

/** The trimmed objects of a cluster that pass the filters, and what was wrong with any of them. */
export class ObjectStore {
  /** The `kube-system` namespace's, which tells this cluster from others whatever the filters say. */
  uid: string | null = null;
  /** By `<kind> <key>`. */
  readonly warnings = new Map<string, string[]>();
  readonly #objects = new Map<Kind, Map<string, unknown>>(KINDS.map((kind) => [kind, new Map()]));
  readonly #listener: Listener;
  readonly #only: Set<string> | undefined;
  readonly #excluded: Set<string>;
  readonly #selects: (labels: Labels) => boolean;
  readonly #readsPods: boolean;

  constructor({ namespaces, excludeNamespaces, labelSelector = '', pods }: Filters, listener: Listener) {
    this.#listener = listener;
    this.#only = namespaces?.length ? new Set(namespaces) : undefined;
    this.#excluded = new Set(excludeNamespaces);
    this.#selects = parseLabelSelector(labelSelector) ?? (() => false);
    this.#readsPods = pods === 'verified';
  }

  of<K extends Kind>(kind: K): ReadonlyMap<string, Trimmed[K] | null> {
    return this.#objects.get(kind) as Map<string, Trimmed[K] | null>;
  }

  /** Adds or replaces an object, and says whether that can matter to the snapshot. */
  set<K extends Kind>(kind: K, object: KubeObject): boolean {
    const { name, uid, labels } = object.metadata;
    const key = objectKey(kind, object);
    const [namespace = ''] = kind === 'Node' ? [] : key.split('/', 1);
    if (kind === 'Namespace' && name === 'kube-system' && typeof uid === 'string') this.uid = uid || null;
    if (kind !== 'Node' && (this.#excluded.has(namespace) || this.#only?.has(namespace) === false)) return false;

    const warnings: string[] = [];
    let value: Trimmed[K] | null = null;
    if (kind !== 'Node' && !isLabel(kind === 'Namespace' ? name : namespace))
      warnings.push('skipped: its namespace is not a DNS label');
    else if (NAMED_BY_LABEL.includes(kind) && !isLabel(name)) warnings.push('skipped: its name is not a DNS label');
    else if (kind === 'Service' ? this.#selects(labels ?? {}) : kind !== 'Pod' || this.#readsPods) {
      value = TRIM[kind](object, (message) => warnings.push(message)) ?? null;
    }
    return this.#replace(kind, key, value, [...new Set(warnings)].sort().slice(0, MAX_WARNINGS_PER_OBJECT));
  }

  delete(kind: Kind, key: string): boolean {
    return this.#replace(kind, key, undefined, []);
  }

  #replace<K extends Kind>(kind: K, key: string, value: Trimmed[K] | null | undefined, warnings: string[]): boolean {
    const objects = this.#objects.get(kind) as Map<string, Trimmed[K] | null>;
    const before = objects.get(key);
    const object = `${kind} ${key}`;
    const warningsChanged =
      this.warnings.size + warnings.length > 0 && String(this.warnings.get(object) ?? []) !== String(warnings);
    if (warnings.length > 0) this.warnings.set(object, warnings);
    else if (warningsChanged) this.warnings.delete(object);

    if (before === undefined ? value === undefined : JSON.stringify(before) === JSON.stringify(value))
      return warningsChanged;
    if (before !== undefined) this.#listener(kind, key, before, -1);
    if (value === undefined) objects.delete(key);
    else {
      objects.set(key, value);
      this.#listener(kind, key, value, 1);
    }
    return true;
  }
}
