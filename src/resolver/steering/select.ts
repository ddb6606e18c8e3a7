import { Ede } from '../../dns/codes.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import type { Visit } from '../context.ts';
import type { Candidate } from './candidates.ts';
import { PREFERENCES } from './policies.ts';

export interface Rules {
  health: 'require' | 'fail open' | 'ignore';
  /** Applies the policy of the first candidate that the name covers, which is the most senior. */
  policy?: boolean;
  /** Says why the name does not cover a candidate. */
  exclude?: (candidate: Candidate) => string | undefined;
}

export function clusterFault({ drained, stale }: Cluster): string | undefined {
  if (drained) return 'the cluster is drained';
  return stale ? 'the cluster is stale' : undefined;
}

function healthFault({ cluster, offer }: Candidate): string | undefined {
  return clusterFault(cluster) ?? (offer.ready ? undefined : 'the service has no ready endpoints');
}

/** A doubtful answer beats none: in order, what a name falls back to when nothing is healthy. */
const LAST_RESORTS: { description: string; admits(candidate: Candidate): boolean }[] = [
  { description: 'the ready ones of stale clusters', admits: ({ cluster, offer }) => offer.ready && !cluster.drained },
  { description: 'all that are not drained', admits: ({ cluster }) => !cluster.drained },
  { description: 'all', admits: () => true },
];

/** Chooses the candidates that answer, for every family of names, and notes why each was taken or left. */
export function select(visit: Visit, candidates: Candidate[], { health, policy, exclude }: Rules): Candidate[] {
  let left = candidates;
  const note = ({ cluster, service, addresses }: Candidate, taken: boolean, reason: string): void => {
    visit.verdicts.push({ cluster: cluster.id, service, taken, reason, addresses });
  };
  const drop = (objection: (candidate: Candidate) => string | undefined): void => {
    left = left.filter((candidate) => {
      const reason = objection(candidate);
      if (reason) note(candidate, false, reason);
      return !reason;
    });
  };

  if (exclude) drop(exclude);
  const [senior] = left;
  drop(({ addresses, route }) => (addresses.length > 0 ? undefined : route));
  if (!senior || left.length === 0) return [];

  let standing = health === 'ignore' ? 'this name answers whatever its health' : 'healthy';
  const resort =
    health === 'fail open' && left.every(healthFault) && LAST_RESORTS.find(({ admits }) => left.some(admits));
  if (resort) {
    standing = `no candidate is healthy: failing open to ${resort.description}`;
    drop((candidate) => (resort.admits(candidate) ? undefined : healthFault(candidate)));
    visit.errors.push({
      code: left.some(({ cluster }) => cluster.stale) ? Ede.STALE_ANSWER : Ede.OTHER,
      text: standing,
    });
  } else if (health !== 'ignore') {
    drop(healthFault);
  }

  if (policy) {
    const { prefers, description } = PREFERENCES[senior.offer.policy](visit, left);
    drop((candidate) =>
      prefers(candidate) ? undefined : `policy ${senior.offer.policy} passed it over for ${description}`,
    );
    standing += `; policy ${senior.offer.policy} took it as ${description}`;
  }
  for (const candidate of left) note(candidate, true, `${standing}; answers with ${candidate.route}`);
  return left;
}
