import { Failure } from '../base/errors.ts';
import type { ExporterConfig } from '../config/exporter.ts';
import { isLabel } from '../dns/name.ts';
import { blockOf, PODS } from '../snapshot/families/addresses.ts';
import type { Family } from '../snapshot/families/family.ts';
import { FAMILIES } from '../snapshot/families/index.ts';
import { PARENTS } from '../snapshot/families/parents.ts';
import { IMPORTS, NAMESPACES, type ServiceRow } from '../snapshot/families/services.ts';
import { PUSH_FORMAT } from '../snapshot/formats.ts';
import { MAX_SHARDS, MAX_SNAPSHOT_BYTES, MAX_WARNING_LENGTH, MAX_WARNINGS } from '../snapshot/limits.ts';
import type { ClusterManifest, Warning } from '../snapshot/manifest.ts';
import { type Blob, blobOf } from '../snapshot/partition.ts';
import type { Domains } from './domain.ts';
import type { Kind } from './kinds.ts';
import { ObjectStore } from './object-store.ts';
import { placesOf } from './places.ts';
import { type Emit, emitServiceRows, isExported, type ServiceInputs } from './service-rows.ts';
import { Table } from './table.ts';
import type { Slice } from './trim.ts';

export interface Snapshot {
  manifest: ClusterManifest;
  /** The manifest as it is pushed. */
  blob: Blob;
  shards: Blob[];
  bytes: number;
  uid: string | null;
}

/** Keeps a cluster's snapshot up to date as objects come and go. The same objects always give the same bytes. */
export class ClusterModel {
  readonly objects: ObjectStore;
  readonly #config: ExporterConfig;
  readonly #tables = new Map<Family, Table>(FAMILIES.map((family) => [family, new Table(family.name)]));
  readonly #namespaceUses = new Map<string, number>();
  /** These three are keyed `<namespace>/<service>`. */
  readonly #slices = new Map<string, Slice[]>();
  readonly #built = new Map<string, ServiceInputs>();
  readonly #changedServices = new Set<string>();
  readonly #counts = { endpoints: 0, pods: 0, exports: 0 };

  constructor(config: ExporterConfig) {
    this.#config = config;
    this.objects = new ObjectStore(config, (kind, key, value, sign) => this.#apply(kind, key, value, sign));
  }

  snapshot({ domains, source }: Domains): Snapshot {
    for (const key of this.#changedServices) this.#rebuildService(key);
    this.#changedServices.clear();
    const built = [...this.#tables]
      .map(([family, table]) => ({ family, ...table.build() }))
      .filter(({ index }) => index.keys > 0);
    const shards = built.flatMap((each) => each.shards);
    const bytes = shards.reduce((sum, { text }) => sum + text.length, 0);
    if (bytes > MAX_SNAPSHOT_BYTES || shards.length > MAX_SHARDS) {
      const size = `${bytes} bytes in ${shards.length} shards`;
      throw new Failure(
        `the snapshot is ${size}, over the limit of ${MAX_SNAPSHOT_BYTES} or ${MAX_SHARDS}: export fewer namespaces`,
      );
    }

    const { network, routable, pods, ttl } = this.#config;
    const places = placesOf(
      [...this.objects.of('Node').values()].map((place) => place ?? {}),
      this.#config,
    );
    const warnings = this.#warnings();
    const manifest: ClusterManifest = {
      format: PUSH_FORMAT,
      facts: { domains, domainSource: source, places, network, routable, pods, ttl },
      counts: {
        namespaces: this.#namespaceUses.size,
        services: this.#built.size,
        ...this.#counts,
        warnings: warnings.length,
      },
      warnings: warnings.slice(0, MAX_WARNINGS),
      families: Object.fromEntries(built.map(({ family, index }) => [family.name, index])),
    };
    return { manifest, blob: blobOf(JSON.stringify(manifest)), shards, bytes, uid: this.objects.uid };
  }

  #emitter(sign: 1 | -1): Emit {
    return (family, key, row) => this.#tables.get(family)?.[sign > 0 ? 'add' : 'remove'](key, JSON.stringify(row));
  }

  #apply(kind: Kind, key: string, value: unknown, sign: 1 | -1): void {
    const [namespace = '', name] = key.split('/');
    if (kind === 'Node' || !isLabel(namespace)) return;
    const emit = this.#emitter(sign);
    const uses = (this.#namespaceUses.get(namespace) ?? 0) + sign;
    if (uses > 0) this.#namespaceUses.set(namespace, uses);
    else this.#namespaceUses.delete(namespace);
    if (uses === (sign > 0 ? 1 : 0)) emit(NAMESPACES, namespace, '');
    if (value === null) return;

    if (kind === 'Service' || kind === 'ServiceExport') {
      this.#changedServices.add(key);
    } else if (kind === 'EndpointSlice') {
      const service = `${namespace}/${(value as Slice).service}`;
      const others = (this.#slices.get(service) ?? []).filter((slice) => slice !== value);
      if (sign > 0 || others.length > 0) this.#slices.set(service, sign > 0 ? [...others, value as Slice] : others);
      else this.#slices.delete(service);
      this.#changedServices.add(service);
    } else if (kind === 'Pod') {
      this.#counts.pods += sign;
      for (const [block, lastByte] of (value as string).split(' ').map(blockOf))
        emit(PODS, block, [lastByte, namespace]);
    } else if (kind === 'ServiceImport') {
      emit(IMPORTS, `${name}.${namespace}`, value as ServiceRow);
      emit(PARENTS, `import/${namespace}`, {});
    }
  }

  /** A service's old rows are found by making them again from its old objects, which is cheaper than keeping them. */
  #rebuildService(key: string): void {
    const count = (inputs: ServiceInputs, sign: 1 | -1): void => {
      const { endpoints, exports } = emitServiceRows(key.split('/').reverse().join('.'), inputs, this.#emitter(sign));
      this.#counts.endpoints += sign * endpoints;
      this.#counts.exports += sign * exports;
    };
    const before = this.#built.get(key);
    if (before) count(before, -1);
    this.#built.delete(key);
    const service = this.objects.of('Service').get(key);
    if (!service) return;
    const serviceExport = this.objects.of('ServiceExport').get(key) ?? undefined;
    const after = { service, slices: this.#slices.get(key) ?? [], serviceExport };
    this.#built.set(key, after);
    count(after, 1);
  }

  #warnings(): Warning[] {
    const found = [...this.objects.warnings].flatMap(([object, messages]) =>
      messages.map((message) => [object, message]),
    );
    for (const key of this.objects.of('ServiceExport').keys()) {
      if (!this.objects.of('Service').has(key))
        found.push([`ServiceExport ${key}`, 'ignored: there is no Service of that name']);
    }
    for (const [key, inputs] of this.#built) {
      if (inputs.service.row.alias && isExported(inputs))
        found.push([`Service ${key}`, 'an ExternalName service cannot be exported']);
    }
    for (const namespace of new Set(this.#config.namespaces)) {
      if (!this.#namespaceUses.has(namespace))
        found.push([`Namespace ${namespace}`, 'the namespaces filter names it, but it was not found']);
    }
    const services = this.objects.of('Service');
    if (this.#config.labelSelector && services.size > 0 && this.#built.size === 0)
      found.push(['labelSelector', `it matches none of the ${services.size} services`]);
    return found.sort().map(([object = '', message = '']) => ({
      object: object.slice(0, MAX_WARNING_LENGTH),
      message: message.slice(0, MAX_WARNING_LENGTH),
    }));
  }
}
