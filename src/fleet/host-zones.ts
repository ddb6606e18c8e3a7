import type { HostConfig, HostZone, StaticRecord } from '../config/host-fields.ts';
import { canonicalProbe } from '../config/probe.ts';
import { parentsOf } from '../dns/hostname.ts';
import { parentOf } from '../dns/name.ts';
import { canonicalValue, completedIn } from '../dns/zone-values.ts';

const indexes = new WeakMap<HostConfig, HostZones>();

/** A config's host zones and static records, indexed by name. */
export class HostZones {
  readonly delegated: readonly HostZone[];
  readonly #zones: Map<string, HostZone>;
  readonly #records: Map<string, StaticRecord[]>;
  readonly #parents: Set<string>;

  /** Builds the index once for each config. */
  static of(config: HostConfig): HostZones {
    const index = indexes.get(config) ?? new HostZones(config);
    indexes.set(config, index);
    return index;
  }

  private constructor({ hostZones, records }: HostConfig) {
    this.#zones = new Map(hostZones.map((zone) => [zone.domain, zone]));
    this.delegated = hostZones.filter(({ delegation }) => delegation);
    this.#records = Map.groupBy(
      records.map((record) => this.#inStoredForm(record)),
      ({ name }) => name,
    );
    this.#parents = new Set([...this.#zones.keys(), ...this.#records.keys()].flatMap(parentsOf));
  }

  /** Gives the longest zone that a name lies in. */
  zoneOf(name: string): HostZone | undefined {
    if (this.#zones.size === 0) return undefined;
    for (let suffix = name; suffix !== ''; suffix = parentOf(suffix)) {
      const zone = this.#zones.get(suffix);
      if (zone) return zone;
    }
    return undefined;
  }

  /** Gives the longest delegated zone that a name lies in, even if a longer one that is not delegated has the name. */
  delegatedZoneOf(name: string): HostZone | undefined {
    let zone = this.zoneOf(name);
    while (zone && !zone.delegation) zone = this.zoneOf(parentOf(zone.domain));
    return zone;
  }

  isZone(domain: string): boolean {
    return this.#zones.has(domain);
  }

  /** The records' values are in their stored form. */
  recordsAt(name: string): readonly StaticRecord[] {
    return this.#records.get(name) ?? [];
  }

  /** Whether a static record or a nested zone lies below a name. */
  hasNamesBelow(name: string): boolean {
    return this.#parents.has(name);
  }

  #inStoredForm(record: StaticRecord): StaticRecord {
    const { name, type, values, probe } = record;
    const zone = this.zoneOf(name)?.domain ?? '';
    return {
      ...record,
      probe: probe && canonicalProbe(probe),
      values: values.flatMap((value) => canonicalValue(type, completedIn(zone, type, value)) ?? []),
    };
  }
}
