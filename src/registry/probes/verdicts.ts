// Takes in the replicas' reports, lets those of gone replicas lapse, and keeps the fleet's verdicts in line with them.

import type { ProbeFailure, ProbeReport } from '../../api/probes.ts';
import { failuresThatFit, packHas, probeHash } from '../../api/probes.ts';
import { shortList, unique } from '../../base/lists.ts';
import { outagesIn } from '../../fleet/probes.ts';
import { describeOutage } from '../../fleet/reasons.ts';
import type { Scope } from '../../fleet/scope.ts';
import type { Outage } from '../../snapshot/catalog.ts';
import { lastHeard, replicaId, siteOf } from '../feed/replicas.ts';
import type { Grant } from '../roles.ts';
import type { StoredReport } from '../store/documents.ts';
import { recordObserved } from '../store/events.ts';
import type { State } from '../store/state.ts';
import type { SiteView } from './votes.ts';
import { Votes, verdictFrom } from './votes.ts';

const LAPSE_MS = 30_000;
/** A site's further replicas would most likely say the same, so their reports are not kept. */
const MAX_REPORTS_PER_SITE = 8;
/** The Registry reads every report when it wakes. A hundred clusters with two replicas each use a twentieth of this. */
const MAX_REPORT_BYTES = 16 * 2 ** 20;
/** The catalog changes for each site that is named, so only a few are. */
const MAX_SITES_NAMED = 5;

function sizeOf({ passing, ownPassing, unanswered, failing, badCertificates }: ProbeReport): number {
  return passing.length + ownPassing.length + unanswered.length + JSON.stringify([failing, badCertificates]).length;
}

export function reportProbes(state: State, report: ProbeReport, _: Scope, grant: Grant | undefined): void {
  const site = siteOf(grant as Grant);
  const id = replicaId(site, report.name);
  const ofSite = state.all('probeReport').filter((each) => each.site === site);
  const stored = { ...report, site, failing: failuresThatFit(withInherited(report, ofSite)) };

  const others = state.all('probeReport').filter((each) => replicaId(each.site, each.name) !== id);
  const isSiteFull = others.filter((each) => each.site === site).length >= MAX_REPORTS_PER_SITE;
  const bytes = [...others, stored].reduce((sum, each) => sum + sizeOf(each), 0);
  if (isSiteFull || bytes > MAX_REPORT_BYTES) state.delete('probeReport', id);
  else state.put('probeReport', id, stored);
  judgeProbes(state);
}

/** A new pod has never seen a dead address answer. It keeps up its site's vote for as long as it gets no answer either. */
function withInherited({ failing, unanswered }: ProbeReport, ofSite: StoredReport[]): ProbeFailure[] {
  const earlier = new Map(ofSite.flatMap((report) => report.failing).map((failure) => [failure.probe, failure]));
  const inherited = [...earlier.values()].filter(({ probe }) => packHas(unanswered, probeHash(probe)));
  return [...failing, ...inherited.map((failure) => ({ ...failure, isInherited: true as const }))];
}

/** Gives the id of the report that the Registry has from a replica. */
export function reportIdOf(state: State, grant: Grant, name: string): string | undefined {
  return state.find('probeReport', replicaId(siteOf(grant), name))?.id;
}

/** Works out which probes are down, and tells of any that have changed. */
export function judgeProbes(state: State): void {
  const before = state.outages();
  const wasDown = outagesIn(before);
  const votes = new Votes(state);
  const suspects = state.get('config').probes ? votes.suspects() : [];
  const list = failuresThatFit(suspects.flatMap((probe) => outageFrom(votes.on(probe), wasDown(probe)) ?? []));
  if (JSON.stringify(list) === JSON.stringify(before)) return;
  state.put('outages', '', { list });

  const isDown = outagesIn(list);
  for (const outage of list.filter(({ probe }) => !wasDown(probe))) {
    const { cluster, namespace } = outage;
    recordObserved(state, { type: 'probe.down', cluster, namespace, message: describeOutage(outage) });
  }
  for (const { probe, cluster, namespace } of before.filter((outage) => !isDown(outage.probe))) {
    recordObserved(state, {
      type: 'probe.up',
      cluster,
      namespace,
      message: `${probe} ${whyNotDown(state, votes.on(probe))}`,
    });
  }
}

function outageFrom(views: SiteView[], before: Outage | undefined): Outage | undefined {
  if (verdictFrom(views) !== 'down') return undefined;
  const failing = views.filter(({ hasVote, failure }) => hasVote && failure);
  const [first] = failing.flatMap(({ failure }) => failure ?? []).sort((a, b) => a.since - b.since);
  const { probe, since, cause, cluster, namespace } = before ?? (first as ProbeFailure);
  const now = failing.map(({ site }) => site);
  const sites = unique([...(before?.sites.filter((site) => now.includes(site)) ?? []), ...now]);
  return { probe, since, cause, sites: sites.slice(0, MAX_SITES_NAMED), cluster, namespace };
}

function whyNotDown(state: State, views: SiteView[]): string {
  if (!state.get('config').probes) return 'is ignored, because the config has probes: false';
  const passing = views.filter((view) => view.hasVote && view.state === 'passing').map(({ site }) => site);
  if (passing.length === 0) return 'no longer counts as down, because no site that has a vote reports on it';
  return `passes, as seen from ${shortList(passing, MAX_SITES_NAMED)}`;
}

/** Drops the reports of the replicas that have gone. A replica's pings are its heartbeat, and cost no row. */
export function lapseReports(state: State): void {
  const reports = state.all('probeReport');
  if (reports.length === 0) return;
  const now = state.clock.now();
  const heard = lastHeard(state);
  let hasLapsed = false;
  for (const report of reports) {
    const id = replicaId(report.site, report.name);
    // The time of going may be in the future if the clock has been set back.
    const goneAt = heard.has(id) ? undefined : Math.min(report.goneAt ?? now, now);
    if (now - (heard.get(id) ?? goneAt ?? now) >= LAPSE_MS) {
      state.delete('probeReport', id);
      hasLapsed = true;
    } else if (goneAt !== report.goneAt) {
      state.put('probeReport', id, { ...report, goneAt });
    }
  }
  if (hasLapsed) judgeProbes(state);
}

/** While nothing fails, no verdict rests on a report, and nothing need wake the Registry for its lapse. */
export function lapseDueAt(state: State): number {
  const reports = state.all('probeReport');
  if (reports.every(({ failing }) => failing.length === 0)) return Infinity;
  const heard = lastHeard(state);
  const aliveAt = ({ site, name, goneAt }: StoredReport): number =>
    heard.get(replicaId(site, name)) ?? goneAt ?? -Infinity;
  return Math.min(...reports.map(aliveAt)) + LAPSE_MS;
}
