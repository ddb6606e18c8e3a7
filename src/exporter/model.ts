import { compareText, unique } from '../base/lists.ts';
import type { ExporterConfig } from '../config/exporter.ts';
import { readsSource } from '../config/exporter.ts';
import { isLabel } from '../dns/name.ts';
import { HOSTNAMES } from '../snapshot/families/hostnames.ts';
import { FAMILIES } from '../snapshot/families/index.ts';
import { NAMESPACES } from '../snapshot/families/services.ts';
import { PUSH_FORMAT } from '../snapshot/formats.ts';
import type { HostSource } from '../snapshot/manifest.ts';
import { type ClusterManifest, marksForKinds, UNDECLARED_NETWORK } from '../snapshot/manifest.ts';
import { type Blob, blobOf } from '../snapshot/partition.ts';
import type { Warning } from '../snapshot/warnings.ts';
import { warningsThatFit } from '../snapshot/warnings.ts';
import { type Action, Contents } from './contents.ts';
import type { Domains } from './domain.ts';
import { hostSources, KINDS, kindsToRead } from './kinds/index.ts';
import { type Kind, kindTag, namespaceOfObject, outsideTag, trimmedOf, warningAbout } from './kinds/kind.ts';
import { NAMESPACE } from './kinds/namespace.ts';
import { placesOf } from './kinds/node.ts';
import { type Change, ObjectStore } from './object-store.ts';
import { RelatedRows } from './related-rows.ts';

export interface Snapshot {
  manifest: ClusterManifest;
  /** This is the manifest as it is pushed. */
  blob: Blob;
  shards: Blob[];
  bytes: number;
  uid: string | null;
  /** For a snapshot from files, these are the tags of the stored kinds that the files have no object of. */
  unlisted?: string[];
  /** These are the sources of hostnames that the config leaves out. */
  sourcesOff: string[];
  /** This is set if the config leaves out some namespaces. */
  isFiltered: boolean;
}

/** Keeps a cluster's snapshot up to date as objects come and go. The same objects always give the same bytes. */
export class ClusterModel {
  readonly objects: ObjectStore;
  readonly #config: ExporterConfig;
  readonly #contents = new Contents();
  readonly #relatedRows: RelatedRows;
  /** A namespace exists while any object names it, because a file may leave the Namespaces out. */
  readonly #objectsPerNamespace = new Map<string, number>();

  constructor(config: ExporterConfig) {
    this.#config = config;
    this.objects = new ObjectStore(config, (change) => this.#beforeChange(change));
    this.#relatedRows = new RelatedRows(this.objects, this.#contents);
  }

  /** Gives the same as `snapshot` in less memory, for a model that has had no snapshot and will not change again. */
  onlySnapshot(domains: Domains): Snapshot {
    this.#relatedRows.emitForGood();
    return this.snapshot(domains);
  }

  snapshot({ domains, source }: Domains): Snapshot {
    this.#relatedRows.emitWaiting();
    const { families, shards, leftOut } = this.#buildFamilies();
    const bytes = shards.reduce((sum, { text }) => sum + text.length, 0);

    const { network = UNDECLARED_NETWORK, routable = 'pods', pods, ttl, namespaces, excludeNamespaces } = this.#config;
    const places = placesOf(this.objects.of, this.#config);
    // Word of what is left out comes first, so that a namespace's lesser warnings cannot push it out.
    const warnings = [...inOrder(leftOut), ...inOrder(this.#warnings())];
    const presentKinds = kindsToRead(this.#config).filter((kind) => this.objects.of(kind).size > 0);
    const hostnames = families[HOSTNAMES.name]?.keys;
    const isOn = ({ name }: HostSource): boolean => readsSource(this.#config, name);
    const manifest: ClusterManifest = {
      format: PUSH_FORMAT,
      facts: { domains, domainSource: source, places, network, routable, pods, ttl },
      counts: {
        namespaces: this.#objectsPerNamespace.size,
        ...this.#contents.counts,
        ...(hostnames && { hostnames }),
        warnings: warnings.length,
        ...marksForKinds(presentKinds.map(kindTag)),
        ...marksForKinds(presentKinds.filter((kind) => this.#hasObjectsOutsideFilters(kind)).map(outsideTag)),
      },
      warnings: warningsThatFit(warnings),
      sources: hostSources().filter(isOn),
      families,
    };
    const sourcesOff = hostSources().flatMap((each) => (isOn(each) ? [] : each.name));
    const isFiltered = Boolean(namespaces?.length || excludeNamespaces?.length);
    const blob = blobOf(JSON.stringify(manifest));
    return { manifest, blob, shards, bytes, uid: this.objects.uid, sourcesOff, isFiltered };
  }

  #hasObjectsOutsideFilters(kind: Kind): boolean {
    if (!kind.servesOtherNamespaces) return false;
    const keys = [...this.objects.of(kind).keys()];
    return keys.some((key) => !this.objects.passesFilters(namespaceOfObject(kind, key) ?? ''));
  }

  #beforeChange(change: Change): void {
    const { kind, key, before, after } = change;
    this.#relatedRows.beforeChange(change);
    if (before !== undefined) this.#emit(kind, key, before, 'remove');
    if (after !== undefined) this.#emit(kind, key, after, 'add');
  }

  /** Adds or removes what an object gives by itself. */
  #emit(kind: Kind, key: string, value: unknown, action: Action): void {
    const output = this.#contents.outputFor(kind, key, action);
    const namespace = namespaceOfObject(kind, key);
    if (namespace !== undefined && isLabel(namespace) && this.objects.passesFilters(namespace)) {
      const before = this.#objectsPerNamespace.get(namespace) ?? 0;
      const after = action === 'add' ? before + 1 : before - 1;
      if (after > 0) this.#objectsPerNamespace.set(namespace, after);
      else this.#objectsPerNamespace.delete(namespace);
      // The namespace's own row comes with its first object, and goes with its last.
      if (before === 0 || after === 0) {
        this.#contents.outputFor(NAMESPACE, namespace, action).row(NAMESPACES, namespace, '');
      }
    }
    if (value !== null) kind.emit?.(trimmedOf(kind, key, value), output);
  }

  #buildFamilies(): { families: ClusterManifest['families']; shards: Blob[]; leftOut: Warning[] } {
    const excess = this.#contents.leaveOutExcess();
    const built = FAMILIES.map((family) => ({ name: family.name, ...this.#contents.table(family).build() }));
    const inUse = built.filter(({ index }) => index.keys > 0);
    return {
      families: Object.fromEntries(inUse.map(({ name, index }) => [name, index])),
      shards: inUse.flatMap(({ shards }) => shards),
      leftOut: [...excess, ...built.flatMap(({ warnings }) => warnings)],
    };
  }

  #warnings(): Warning[] {
    const missingNamespaces = unique(this.#config.namespaces ?? []).filter(
      (name) => !this.#objectsPerNamespace.has(name),
    );
    return [
      ...this.objects.warnings(),
      ...this.#contents.warnings(),
      ...KINDS.flatMap((kind) => kind.review?.(this.objects.of, this.#config) ?? []),
      ...missingNamespaces.map((name) =>
        warningAbout(NAMESPACE, name, 'the namespaces filter names it, but it was not found'),
      ),
    ];
  }
}

function inOrder(warnings: Warning[]): Warning[] {
  return warnings.toSorted((a, b) => compareText(`${a.object},${a.message}`, `${b.object},${b.message}`));
}
