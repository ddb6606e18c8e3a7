// Writes down what the probes have found: for the Registry, and for this replica's next start.

import { z } from 'zod';
import type { ProbeFailure, ProbeReport } from '../api/probes.ts';
import { failuresThatFit, MAX_BAD_CERTIFICATES, packHashes, probeHash } from '../api/probes.ts';
import { parseStored } from '../snapshot/catalog.ts';
import { contentHash } from '../snapshot/manifest.ts';
import type { Failing, History } from './history.ts';
import type { Planned } from './plan.ts';

/** A probe that is being run. */
export interface Watched extends Planned {
  history: History;
  /** Whether the address is one of the replica's own cluster, where kube-proxy may short-circuit the probe. */
  isOwn: boolean;
}

/** A cluster fails if one of its probes has begun to, and none of them has passed since. */
function isFailing(ofCluster: Watched[]): boolean {
  const histories = ofCluster.map(({ history }) => history);
  const lastPassAt = Math.max(...histories.map(({ passedAt }) => passedAt));
  return histories.some(({ failures, failing }) => failures > 0 && failing !== undefined && failing.since > lastPassAt);
}

/** A replica that sees most other clusters fail has more likely lost its own way out. */
function isCutOff(all: Watched[]): boolean {
  const ofOthers = all.filter(({ isOwn, clusters, history }) => !isOwn && clusters.length > 0 && history.hasAnswered);
  const clusters = [...Map.groupBy(ofOthers, ({ clusters: [first] }) => first).values()];
  const failing = clusters.filter(isFailing).length;
  return failing >= 2 && failing > clusters.length / 2 && all.some(({ history }) => history.state === 'down');
}

export function downSince({ history }: Watched): Failing | undefined {
  return history.state === 'down' ? history.failing : undefined;
}

function failureOf(watched: Watched): ProbeFailure[] {
  const { probe, clusters, namespaces, isOwn } = watched;
  const failing = downSince(watched);
  const namespace = namespaces.length === 1 ? namespaces[0] || undefined : undefined;
  return failing ? [{ probe, ...failing, cluster: clusters[0], namespace, isOwn: isOwn || undefined }] : [];
}

export function reportOn(all: Watched[]): Omit<ProbeReport, 'name'> {
  const pack = (some: Watched[]): string => packHashes(some.map(({ probe }) => probeHash(probe)));
  const passing = all.filter(({ history }) => history.hasAnswered && history.state !== 'down');
  const badCertificates = all.flatMap(({ probe, history: { badCertificate: cause } }) =>
    cause ? { probe, cause } : [],
  );
  const report = {
    isCutOff: isCutOff(all),
    passing: pack(passing.filter(({ isOwn }) => !isOwn)),
    ownPassing: pack(passing.filter(({ isOwn }) => isOwn)),
    unanswered: pack(all.filter(({ history }) => history.isUnanswered)),
    failing: failuresThatFit(all.flatMap(failureOf)),
    badCertificates: badCertificates.slice(0, MAX_BAD_CERTIFICATES),
  };
  return { ...report, id: contentHash(JSON.stringify(report)) };
}

const MEMORY_FORMAT = 1;

const memory = z.object({
  format: z.literal(MEMORY_FORMAT),
  answered: z.array(
    z.object({ probe: z.string(), down: z.object({ since: z.number(), cause: z.string() }).optional() }),
  ),
});

export function memoryText(all: Watched[]): string {
  const answered = all
    .filter(({ history }) => history.hasAnswered)
    .map((each) => ({ probe: each.probe, down: downSince(each) }));
  return JSON.stringify({ format: MEMORY_FORMAT, answered } satisfies z.input<typeof memory>);
}

/** Gives the probes that have answered, each with its failure if it was down. It throws if the text is damaged. */
export function parseMemory(text: string): Map<string, Failing | undefined> {
  return new Map(parseStored(memory, JSON.parse(text), 'it').answered.map(({ probe, down }) => [probe, down]));
}
