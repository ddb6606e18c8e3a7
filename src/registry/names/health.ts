import type { NameHealth, NameHealthReport } from '../../api/reports.ts';
import { fairShare } from '../../base/fair-share.ts';
import { compareText } from '../../base/lists.ts';
import type { Scope } from '../../snapshot/scope.ts';
import type { State } from '../state.ts';
import { HealthSurvey } from './health-survey.ts';

/** Each name costs Prometheus two series. */
export const MAX_NAMES_REPORTED = 1000;

/** Tokens that see different namespaces need surveys of their own. The least recently used make way past these. */
const MAX_SURVEYS_KEPT = 32;
const MAX_NAMES_KEPT = 150_000;

const surveysByState = new WeakMap<State, Map<string, HealthSurvey>>();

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
  const surveys = surveysByState.get(state) ?? new Map<string, HealthSurvey>();
  surveysByState.set(state, surveys);
  const survey = surveys.get(scope.key) ?? new HealthSurvey(state, scope);
  const names = survey.take();

  surveys.delete(scope.key);
  let namesKept = [...surveys.values()].reduce((sum, { size }) => sum + size, survey.size);
  for (const [key, oldest] of surveys) {
    if (surveys.size < MAX_SURVEYS_KEPT && namesKept <= MAX_NAMES_KEPT) break;
    surveys.delete(key);
    namesKept -= oldest.size;
  }
  surveys.set(scope.key, survey);
  return names;
}
