// Says who sees what of the probes, for `names show`, `clusters show`, the console and the metrics.

import type { ClusterDetail } from '../../api/admin.ts';
import type { ProbeInfo, Sight } from '../../api/probe-info.ts';
import { compareText } from '../../base/lists.ts';
import { isoTime } from '../../base/time.ts';
import { nameOf } from '../../fleet/names.ts';
import type { JudgedClaim } from '../../fleet/offers.ts';
import { probeMethod, probesOf } from '../../fleet/probes.ts';
import type { Scope } from '../../fleet/scope.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { HOSTNAMES } from '../../snapshot/families/hostnames.ts';
import { SHARED } from '../../snapshot/families/shared.ts';
import { bucketsOf, shardsIn } from '../../snapshot/manifest.ts';
import type { Family } from '../../snapshot/rows.ts';
import { isSummary, namespaceOf } from '../../snapshot/rows.ts';
import type { SiteView } from '../probes/votes.ts';
import { Votes, verdictFrom } from '../probes/votes.ts';
import type { StoredReport } from '../store/documents.ts';
import type { State } from '../store/state.ts';

const MAX_PROBES_SHOWN = 200;
/** This is about 32 MB of a cluster's snapshot. */
const MAX_BUCKETS_READ = 1024;

function badCertificateIn(reports: StoredReport[], probe: string): string | undefined {
  return reports.flatMap(({ badCertificates }) => badCertificates).find((bad) => bad.probe === probe)?.cause;
}

function infoOf(votes: Votes, probe: string, cluster?: string): ProbeInfo {
  const views = votes.on(probe);
  const withBadCertificate = votes.reports.filter((report) => badCertificateIn([report], probe));
  const sightOf = ({ site, state, hasVote, failure }: SiteView): Sight => ({
    site,
    state,
    hasVote,
    since: failure ? isoTime(failure.since) : null,
    cause: failure?.cause ?? null,
    badCertificate:
      badCertificateIn(
        withBadCertificate.filter((report) => report.site === site),
        probe,
      ) ?? null,
  });
  const owner = cluster ?? views.find(({ failure }) => failure)?.failure?.cluster;
  return { probe, cluster: owner ?? null, verdict: verdictFrom(views), sites: views.map(sightOf) };
}

function isFailing({ sites }: ProbeInfo): boolean {
  return sites.some(({ state }) => state === 'failing');
}

function worstFirst(a: ProbeInfo, b: ProbeInfo): number {
  const rank = (info: ProbeInfo): number => Number(info.verdict === 'down') + Number(isFailing(info));
  return rank(b) - rank(a) || compareText(a.probe, b.probe);
}

/** With `probes: false`, what the replicas last said counts for nothing. */
function votesIn(state: State): Votes | undefined {
  const votes = new Votes(state);
  return state.get('config').probes && votes.reports.length > 0 ? votes : undefined;
}

export function probesOfClaims(state: State, claims: JudgedClaim[]): ProbeInfo[] {
  const votes = votesIn(state);
  if (!votes) return [];
  const clusters = new Map(
    claims.flatMap(({ values, probeMethod, cluster }) =>
      probesOf(values, probeMethod).map((probe) => [probe, cluster.id]),
    ),
  );
  const run = [...clusters].map(([probe, id]) => infoOf(votes, probe, id)).filter(({ sites }) => sites.length > 0);
  return run.sort(worstFirst).slice(0, MAX_PROBES_SHOWN);
}

/** Lists the probes that some site sees fail, with those sites alone. The ones that are down come first. */
export function failingProbes(state: State): ProbeInfo[] {
  const votes = votesIn(state);
  const infos = votes?.suspects().map((probe) => infoOf(votes, probe)) ?? [];
  const failingOnly = (info: ProbeInfo): ProbeInfo => ({ ...info, sites: info.sites.filter(({ since }) => since) });
  return infos.filter(isFailing).map(failingOnly).sort(worstFirst);
}

/** Lists the probes that a cluster's objects in a scope ask for. */
function probesAskedBy(state: State, { id, manifest: hash }: Cluster, scope: Scope): string[] {
  const manifest = state.blobs.manifest(id, hash);
  const probes = new Set<string>();
  function read<Row>({ name }: Family<Row>, probesOfRow: (key: string, row: Row) => string[]): void {
    for (const bucket of bucketsOf(manifest, name).slice(0, MAX_BUCKETS_READ)) {
      for (const [key, rows] of state.blobs.entries<Row>(id, shardsIn(bucket))) {
        for (const probe of rows.flatMap((row) => probesOfRow(key, row))) probes.add(probe);
      }
    }
  }
  read(HOSTNAMES, (name, { namespace, values, probe }) =>
    scope.allows(namespace) ? probesOf(values, probeMethod(probe, name)) : [],
  );
  read(SHARED, (key, row) => {
    if (!isSummary(row) || !scope.allows(namespaceOf(key))) return [];
    const name = nameOf({ shape: 'balancer', key }, state.get('config'));
    return probesOf([...row.externalIPs, ...row.balancer], probeMethod(row.probe, name));
  });
  return [...probes].sort();
}

export function probeTroublesOf(
  state: State,
  cluster: Cluster,
  scope: Scope,
): Pick<ClusterDetail, 'neverReached' | 'badCertificates'> {
  const votes = votesIn(state);
  if (!votes) return { neverReached: [], badCertificates: [] };
  const probes = probesAskedBy(state, cluster, scope);
  const causes = new Map(votes.reports.flatMap((report) => report.badCertificates).map((bad) => [bad.probe, bad]));
  const isNeverReached = (probe: string): boolean => {
    const views = votes.on(probe);
    return views.length > 0 && views.every((view) => view.state === 'unanswered');
  };
  return {
    neverReached: probes.filter(isNeverReached).slice(0, MAX_PROBES_SHOWN),
    badCertificates: probes.flatMap((probe) => causes.get(probe) ?? []).slice(0, MAX_PROBES_SHOWN),
  };
}
