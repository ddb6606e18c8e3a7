import type { NameClaim } from '../../api/names.ts';
import type { NameHealth } from '../../api/reports.ts';
import { unique } from '../../base/lists.ts';
import { isDataType } from '../../dns/zone-values.ts';
import type { FleetFamily } from '../../snapshot/families/family.ts';
import { HOSTNAMES } from '../../snapshot/families/hostnames.ts';
import { answeringClaims, LABEL_OWNERSHIP, LABELS } from '../../snapshot/families/labels.ts';
import { SHARED } from '../../snapshot/families/shared.ts';
import { shardsIn } from '../../snapshot/manifest.ts';
import { namespaceOf } from '../../snapshot/rows.ts';
import type { Scope } from '../../snapshot/scope.ts';
import type { State } from '../state.ts';
import { NameDirectory } from './directory.ts';

/** Reservations and retained addresses end with no push, so no finding is trusted for longer than this. */
const MAX_AGE_MS = 5 * 60_000;

/** What one cluster does for a name. */
type Part = Pick<NameClaim, 'cluster' | 'namespace' | 'state'>;

/** What was found under one key of the fleet index. */
interface Finding {
  key: string;
  names: NameHealth[];
  /** The clusters in which a service has an outside address, which the labels that lead to it need to know. */
  outside?: Part[];
}

/** Judges every shared name in a scope. It keeps its findings by bucket, and reads only the buckets that have changed. */
export class HealthSurvey {
  /** The number of names that the latest survey found. */
  size = 0;
  readonly #state: State;
  readonly #scope: Scope;
  #conditions = '';
  #startedAt = 0;
  readonly #findings = new Map<FleetFamily, Map<string, Finding[]>>();

  constructor(state: State, scope: Scope) {
    this.#state = state;
    this.#scope = scope;
  }

  take(): NameHealth[] {
    this.#forgetIfOutdated();
    const directory = new NameDirectory(this.#state, this.#scope);
    const hostnames = this.#survey(directory, HOSTNAMES, findHostname);
    const services = this.#survey(directory, SHARED, findService);
    const names = [...hostnames, ...services].flatMap((finding) => finding.names);
    const labels = labelsHealth(directory, services, this.#state.clock.now());
    this.size = names.length;
    return names.concat(labels);
  }

  /** Besides its rows, a name's health depends on the config, the clusters' states and the drains. */
  #forgetIfOutdated(): void {
    const now = this.#state.clock.now();
    // What every push or checkpoint changes is left out, since the buckets' hashes cover that.
    const clusters = this.#state.all('cluster').map(({ revision, manifest, checkpoints, ...standing }) => standing);
    const conditions = JSON.stringify([this.#state.get('config'), clusters]);
    if (conditions === this.#conditions && now - this.#startedAt < MAX_AGE_MS) return;
    this.#findings.clear();
    this.#conditions = conditions;
    this.#startedAt = now;
  }

  #survey(directory: NameDirectory, family: FleetFamily, find: typeof findService): Finding[] {
    const before = this.#findings.get(family);
    const after = new Map<string, Finding[]>();
    const findAll = (keys: Iterable<string>): Finding[] =>
      Array.from(keys, (key) => find(directory, key)).filter(({ names }) => names.length > 0);
    for (const bucket of directory.index.buckets(family)) {
      const hashes = shardsIn(bucket).join();
      after.set(hashes, before?.get(hashes) ?? findAll(directory.index.rowsIn(bucket).keys()));
    }
    this.#findings.set(family, after);
    return [...after.values()].flat();
  }
}

/** Picks the claims by which a name's health is judged. */
export function decidingClaims(claims: NameClaim[]): NameClaim[] {
  const counting = claims.filter(({ state }) => state !== 'ignored');
  // A TXT record is always healthy, and must not hide that the name's addresses lead nowhere.
  const leading = counting.filter(({ type }) => !isDataType(type ?? undefined));
  return leading.length > 0 ? leading : counting;
}

function findHostname(directory: NameDirectory, key: string): Finding {
  const claims = directory.describe({ shape: 'hostname', key })?.claims ?? [];
  return { key, names: healthOf(key, decidingClaims(claims)) };
}

function findService(directory: NameDirectory, key: string): Finding {
  const exported = directory.describe({ shape: 'export', key });
  const balancer = directory.describe({ shape: 'balancer', key });
  return {
    key,
    names: [exported, balancer].flatMap((each) => (each ? healthOf(each.name, each.claims) : [])),
    outside: balancer?.claims.map(({ cluster, namespace, state }) => ({ cluster, namespace, state })) ?? [],
  };
}

/** A label's services lie in other buckets, so it is judged afresh each time, from what was found of them. */
function labelsHealth(directory: NameDirectory, services: Finding[], now: number): NameHealth[] {
  const { index } = directory;
  const outsideByService = new Map(services.map(({ key, outside }) => [key, outside]));
  const healthOfLabel = (key: string): NameHealth[] => {
    const rows = index.rowsAt(LABELS, key);
    const parts = answeringClaims(rows, LABEL_OWNERSHIP.ownerAt(rows, now)).map(({ cluster, service }): Part => {
      const offered = outsideByService.get(service)?.find((part) => part.cluster === cluster);
      return offered ?? { cluster, namespace: namespaceOf(service), state: 'unhealthy' };
    });
    return healthOf(directory.nameOf({ shape: 'label', key }), parts);
  };
  return index.buckets(LABELS).flatMap((bucket) => [...index.rowsIn(bucket).keys()].flatMap(healthOfLabel));
}

/** Gives nothing for a name that no cluster serves. */
function healthOf(name: string, parts: Part[]): NameHealth[] {
  const [namespace] = parts.map((part) => part.namespace).sort();
  if (namespace === undefined) return [];
  const countClusters = (some: Part[]): number => unique(some.map(({ cluster }) => cluster)).length;
  const healthy = parts.filter(({ state }) => state === 'healthy');
  return [{ name, namespace, clusters: countClusters(parts), healthyClusters: countClusters(healthy) }];
}
