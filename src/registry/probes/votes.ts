// Turns the replicas' reports into what each site sees of a probe, and that into the fleet's verdict.
//
//   east      west      north     The verdict on an address of east
//   passing   failing   failing   down, since east has no vote on its own address
//   passing   failing   passing   up: only west's own clients move
//   passing   cut off   -         none

import type { ProbeInfo, Sight } from '../../api/probe-info.ts';
import type { ProbeFailure } from '../../api/probes.ts';
import { packHas, probeHash } from '../../api/probes.ts';
import { compareText, unique } from '../../base/lists.ts';
import type { StoredReport } from '../store/documents.ts';
import type { State } from '../store/state.ts';

/** What a site sees is what most of its replicas see. */
export interface SiteView {
  site: string;
  state: Sight['state'];
  hasVote: boolean;
  failure?: ProbeFailure | undefined;
}

const failuresByReport = new WeakMap<StoredReport, Map<string, ProbeFailure>>();

function failureIn(report: StoredReport, probe: string): ProbeFailure | undefined {
  const byProbe = failuresByReport.get(report) ?? new Map(report.failing.map((failure) => [failure.probe, failure]));
  failuresByReport.set(report, byProbe);
  return byProbe.get(probe);
}

function viewFrom(site: string, reports: StoredReport[], probe: string, hash: string): SiteView | undefined {
  const passing = reports.filter((report) => packHas(report.passing, hash) || packHas(report.ownPassing, hash));
  const anyFailing = reports.filter((report) => failureIn(report, probe));
  const firstHand = anyFailing.filter((report) => !failureIn(report, probe)?.isInherited);
  const failing = firstHand.length + passing.length > 0 ? firstHand : anyFailing;

  if (failing.length > passing.length) {
    const [failure] = failing.flatMap((report) => failureIn(report, probe) ?? []).sort((a, b) => a.since - b.since);
    const voters = failing.filter(({ isCutOff }) => !isCutOff);
    return { site, state: 'failing', hasVote: !failure?.isOwn && voters.length > passing.length, failure };
  }
  if (passing.length > 0) {
    return {
      site,
      state: 'passing',
      hasVote: passing.some((report) => !report.isCutOff && packHas(report.passing, hash)),
    };
  }
  const isTried = reports.some(({ unanswered }) => packHas(unanswered, hash));
  return isTried ? { site, state: 'unanswered', hasVote: false } : undefined;
}

/** All the reports, as they stand now. */
export class Votes {
  readonly reports: StoredReport[];
  readonly #bySite: [site: string, reports: StoredReport[]][];

  constructor(state: State) {
    this.reports = state.all('probeReport');
    this.#bySite = [...Map.groupBy(this.reports, ({ site }) => site)].sort(([a], [b]) => compareText(a, b));
  }

  /** Gives the view of each site that runs a probe. */
  on(probe: string): SiteView[] {
    if (this.reports.length === 0) return [];
    const hash = probeHash(probe);
    return this.#bySite.flatMap(([site, reports]) => viewFrom(site, reports, probe, hash) ?? []);
  }

  /** Lists the probes that any replica sees fail. */
  suspects(): string[] {
    return unique(this.reports.flatMap(({ failing }) => failing.map(({ probe }) => probe))).sort();
  }
}

export function verdictFrom(views: SiteView[]): ProbeInfo['verdict'] {
  const voters = views.filter(({ hasVote }) => hasVote);
  if (voters.length === 0) return 'none';
  return voters.filter(({ failure }) => failure).length > voters.length / 2 ? 'down' : 'up';
}
