import { LRUCache } from 'lru-cache';
import type { NameHealth, NameHealthReport } from '../../api/reports.ts';
import { fairShare } from '../../base/fair-share.ts';
import { compareText } from '../../base/lists.ts';
import { steeredNames } from '../../config/host-fields.ts';
import { decidingClaims, healthByCluster } from '../../fleet/health.ts';
import { HOSTNAME_INDEX, LABEL_INDEX, SERVICE_INDEX } from '../../fleet/index-families.ts';
import type { FleetFamily } from '../../fleet/index-family.ts';
import { nameOf } from '../../fleet/names.ts';
import type { JudgedClaim } from '../../fleet/offers.ts';
import type { Scope } from '../../fleet/scope.ts';
import { labelFacts } from '../../fleet/shared-names.ts';
import { shardsIn } from '../../snapshot/manifest.ts';
import { NameDirectory } from '../index/directory.ts';
import type { State } from '../store/state.ts';

/** Reservations and retained addresses end with no push, so no finding is trusted for longer than this. */
const MAX_AGE_MS = 5 * 60_000;

/** What was found under one key of the fleet index. */
interface Finding {
  key: string;
  names: NameHealth[];
  /** These are the offers of a service's outside addresses, which the labels that lead to it need to know. */
  outside?: JudgedClaim[] | undefined;
}

/** Judges every shared name in a scope. It keeps its findings by bucket, and reads only the buckets that have changed. */
class HealthSurvey {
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
    const directory = new NameDirectory(this.#state, this.#scope);
    this.#forgetIfOutdated(directory.conditions());
    const hostnames = this.#survey(directory, HOSTNAME_INDEX, findHostname);
    const services = this.#survey(directory, SERVICE_INDEX, findService);
    // Static records are in no shard, so their names are judged apart.
    const steered = new Set(steeredNames(directory.config));
    const records = directory.judgeHostnames('records', [...steered], (name) => [findHostname(directory, name)]);
    const claimed = hostnames.filter(({ key }) => !steered.has(key));
    const names = [...claimed, ...records, ...services].flatMap((finding) => finding.names);
    const labels = labelsHealth(directory, services);
    this.size = names.length;
    return names.concat(labels);
  }

  #forgetIfOutdated(conditions: string): void {
    const now = this.#state.clock.now();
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
      const judge = (): Finding[] => findAll(directory.index.rowsIn(bucket).keys());
      after.set(hashes, before?.get(hashes) ?? this.#state.slices.step(`health ${this.#conditions} ${hashes}`, judge));
    }
    this.#findings.set(family, after);
    return [...after.values()].flat();
  }
}

function findHostname(directory: NameDirectory, key: string): Finding {
  return { key, names: healthOf(key, directory.describe({ shape: 'hostname', key })?.claims) };
}

function findService(directory: NameDirectory, key: string): Finding {
  const exported = directory.describe({ shape: 'export', key });
  const balancer = directory.describe({ shape: 'balancer', key });
  return {
    key,
    names: [exported, balancer].flatMap((each) => (each ? healthOf(each.name, each.claims) : [])),
    // The rows themselves are not kept, since they would hold every shard in memory.
    outside: balancer?.claims.map(({ cluster, object, namespace, values, fault, probeFault, drain }) => {
      return { cluster, object, namespace, values, fault, probeFault, drain };
    }),
  };
}

/** A label's services lie in other buckets, so it is judged afresh each time, from what was found of them. */
function labelsHealth({ index, viewer }: NameDirectory, services: Finding[]): NameHealth[] {
  const outsideByService = new Map(services.map(({ key, outside }) => [key, outside]));
  const healthOfLabel = (key: string): NameHealth[] => {
    const { claims } = labelFacts(
      index.rowsAt(LABEL_INDEX, key),
      (service) => outsideByService.get(service) ?? [],
      viewer,
    );
    return healthOf(nameOf({ shape: 'label', key }, viewer.config), claims);
  };
  return index.buckets(LABEL_INDEX).flatMap((bucket) => [...index.rowsIn(bucket).keys()].flatMap(healthOfLabel));
}

/** Gives nothing for a name that no cluster serves. */
function healthOf(name: string, claims: JudgedClaim[] = []): NameHealth[] {
  const [namespace] = decidingClaims(claims)
    .map((claim) => claim.namespace)
    .sort();
  if (namespace === undefined) return [];
  const health = healthByCluster(claims);
  return [
    {
      name,
      namespace,
      clusters: health.length,
      healthyClusters: health.filter(({ state }) => state === 'healthy').length,
    },
  ];
}

/** Each name costs Prometheus two series. */
export const MAX_NAMES_REPORTED = 1000;

/** Tokens that see different namespaces need surveys of their own. The least recently used make way past these. */
const MAX_SURVEYS_KEPT = 32;
const MAX_NAMES_KEPT = 150_000;

const surveysByState = new WeakMap<State, LRUCache<string, HealthSurvey>>();

/** Says how many clusters are healthy behind each shared name, for `/metrics`. It writes nothing. */
export function nameHealth(state: State, _: unknown, scope: Scope): NameHealthReport {
  const { down, degraded, healthy } = namesByGrade(state, scope);
  const names: NameHealth[] = [];
  for (const ofGrade of [down, degraded, healthy])
    names.push(...namesThatFit(ofGrade, MAX_NAMES_REPORTED - names.length));
  return { names, totals: { down: down.length, degraded: degraded.length, healthy: healthy.length } };
}

type Grade = keyof NameHealthReport['totals'];

export function namesByGrade(state: State, scope: Scope): Record<Grade, NameHealth[]> {
  return { down: [], degraded: [], healthy: [], ...Object.groupBy(surveyed(state, scope), gradeOf) };
}

function gradeOf({ clusters, healthyClusters }: NameHealth): Grade {
  if (healthyClusters === 0) return 'down';
  return healthyClusters < clusters ? 'degraded' : 'healthy';
}

/** The room is shared among namespaces, so that one with many idle services does not hide another's outage. */
function namesThatFit(names: NameHealth[], room: number): NameHealth[] {
  const compare = (a: NameHealth, b: NameHealth): number => compareText(a.name, b.name);
  const levels = [({ namespace }: NameHealth) => namespace];
  return fairShare(names, room, { levels, sizeOf: () => 1, compare, leastShare: 1 }).toSorted(compare);
}

function surveyed(state: State, scope: Scope): NameHealth[] {
  const surveys =
    surveysByState.get(state) ?? new LRUCache<string, HealthSurvey>({ max: MAX_SURVEYS_KEPT, maxSize: MAX_NAMES_KEPT });
  surveysByState.set(state, surveys);
  const survey = surveys.get(scope.key) ?? new HealthSurvey(state, scope);
  const names = survey.take();
  // A survey's size is taken only when it is added.
  surveys.delete(scope.key);
  surveys.set(scope.key, survey, { size: Math.min(Math.max(1, survey.size), MAX_NAMES_KEPT) });
  return names;
}
