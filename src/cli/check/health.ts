import type { ClusterSummary } from '../../api/admin.ts';
import type { ReplicaInfo } from '../../api/feed.ts';
import { FEED_SOCKET_PATH } from '../../api/feed.ts';
import type { CheckFacts } from '../../api/reports.ts';
import { unique } from '../../base/lists.ts';
import { formatDuration } from '../../base/time.ts';
import { defaultResolverConfig, kvBudget } from '../../config/resolver.ts';
import { ago } from '../output.ts';
import { type Finding, failure, ok, warning } from './findings.ts';

// These checks judge what the Worker reports of itself and of its clusters.

/** A cold query makes up to five round trips within 1.8 s. */
const FAR_REGISTRY_MS = 250;
/** These three are the thresholds of deploy/alerts.yaml. */
const LATE_CHECKPOINT_SECONDS = 2 * 3600;
const NEARLY_SPENT_SHARE = 0.93;
const NEARLY_SPENT_ROW_SHARE = 0.8;
const NOTABLE_SKEW_MS = 10_000;
/** The Worker allows a ServiceAccount token this much. */
const TOLERATED_SKEW_MS = 60_000;
const FREE_REQUESTS_PER_DAY = 100_000;
const SECONDS_PER_DAY = 86_400;
/** Before this share of the day has passed, one large push would make the day's pace look far too high. */
const TELLING_SHARE_OF_DAY = 0.25;

export function checkDistance(roundTripMs: number): Finding {
  const detail = `${roundTripMs} ms from the Worker that answered`;
  if (roundTripMs <= FAR_REGISTRY_MS) return ok('Registry', detail);
  return warning(
    'Registry',
    `${detail}, so cold queries from here are slow`,
    'It never moves. If most clients are here, deploy under a new --name with --location, and restore a backup there.',
  );
}

/** A server of one's own has no quotas, so its owner hears only of a budget that they have set, or of a fault. */
export function checkStores(facts: CheckFacts, registry: NonNullable<CheckFacts['registry']>): Finding[] {
  const { selfHosted, kvWritesPerDay, registryRowsPerDay, time } = facts;
  const { checkpointLagSeconds, kvWritesToday, rowsWrittenToday } = registry;
  const hasKvBudget = !selfHosted || kvWritesPerDay !== kvBudget(defaultResolverConfig(), true);
  const findings: Finding[] = [];
  if (hasKvBudget) findings.push(checkCheckpoints(checkpointLagSeconds), checkKvBudget(kvWritesToday, kvWritesPerDay));
  else if (checkpointLagSeconds > LATE_CHECKPOINT_SECONDS) {
    const detail = `the second copy of the data is ${formatDuration(checkpointLagSeconds * 1000)} behind`;
    findings.push(warning('checkpoints', detail, "Read the server's log, and see that its disk has room."));
  }
  if (!selfHosted || registryRowsPerDay > 0) findings.push(checkRowBudget(rowsWrittenToday, registryRowsPerDay, time));
  return findings;
}

export function checkCheckpoints(lagSeconds: number): Finding {
  if (lagSeconds === 0) return ok('checkpoints', 'KV holds every change');
  const detail = `a checkpoint has been pending for ${formatDuration(lagSeconds * 1000)}`;
  if (lagSeconds <= LATE_CHECKPOINT_SECONDS) return warning('checkpoints', detail, 'Check again in a minute.');
  return warning(
    'checkpoints',
    `${detail}, so an outage of the Registry would bring back old answers`,
    "Raise kvWritesPerDay in the config. If the budget is not spent, KV is failing: read the Worker's log.",
  );
}

export function checkKvBudget(spent: number, budget: number): Finding {
  const detail = `${spent} of ${budget} writes spent today`;
  if (spent < budget * NEARLY_SPENT_SHARE) return ok('KV budget', detail);
  return warning(
    'KV budget',
    `${detail}, so checkpoints stop until midnight UTC`,
    "Raise kvWritesPerDay in the config. Cloudflare's free plan allows 1,000.",
  );
}

export function checkRowBudget(written: number, budget: number, workerTime: string): Finding {
  if (budget === 0) return ok('row budget', `${written} Registry rows written today, and no limit`);
  const detail = `${written} of ${budget} Registry rows written today`;
  const shareOfDay = ((Date.parse(workerTime) / 1000) % SECONDS_PER_DAY) / SECONDS_PER_DAY;
  const isTooFast = written / Math.max(shareOfDay, TELLING_SHARE_OF_DAY) > budget;
  if (!isTooFast && written <= budget * NEARLY_SPENT_ROW_SHARE) return ok('row budget', detail);
  return warning(
    'row budget',
    `${detail}. If they run out, the free plan refuses pushes, drains and revocations until midnight UTC`,
    "Raise the exporters' interval and minPushInterval. On a paid plan, set registryRowsPerDay to 0 in the config.",
  );
}

/** Which plan the account has cannot be seen from here, so this is never more than a warning. */
export function checkRequestBudget(clusters: ClusterSummary[]): Finding {
  const reports = clusters.reduce((sum, { intervalSeconds }) => sum + SECONDS_PER_DAY / intervalSeconds, 0);
  const detail = `exporters report ${Math.round(reports)} times a day`;
  if (reports <= FREE_REQUESTS_PER_DAY / 2) return ok('request budget', detail);
  return warning(
    'request budget',
    `${detail}, and the free plan allows ${FREE_REQUESTS_PER_DAY} requests in all`,
    "Use Cloudflare's paid plan, or give the exporters a longer interval.",
  );
}

/** The Worker read its clock at some moment between the request and the reply, so only the rest is skew. */
export function checkClock({ time }: Pick<CheckFacts, 'time'>, askedAt: number, answeredAt: number): Finding {
  const workerTime = Date.parse(time);
  const skewMs = Math.max(0, askedAt - workerTime, workerTime - answeredAt);
  if (skewMs <= NOTABLE_SKEW_MS) return ok('clock skew', `under ${formatDuration(NOTABLE_SKEW_MS)}`);
  const direction = workerTime < askedAt ? 'ahead of' : 'behind';
  const detail = `this machine is ${formatDuration(skewMs)} ${direction} the Worker`;
  const remedy = 'Set the wrong clock by NTP. A cluster that is over a minute ahead has its tokens refused.';
  return (skewMs > TOLERATED_SKEW_MS ? failure : warning)('clock skew', detail, remedy);
}

function staleCluster({ id, drained, lastContact, lastRefusal }: ClusterSummary): Finding {
  const refusal = lastRefusal ? `; a push was refused ${ago(lastRefusal.time)}: ${lastRefusal.cause}` : '';
  const detail = `stale${drained ? ' and drained' : ''}, last heard from ${ago(lastContact)}${refusal}`;
  const remedy = `Read its exporter's log, and kubedoh clusters show ${id}. If it is gone, kubedoh clusters remove ${id}.`;
  // Somebody has taken a drained cluster out on purpose.
  return (drained ? warning : failure)(`cluster ${id}`, detail, remedy);
}

/** Keys can load and still not be those that the cluster signs with. Only a push that was accepted proves them. */
function unprovenIdentity(id: string): Finding {
  const remedy = `Read its exporter's log. If its token is refused, run kubedoh clusters join ${id} --identity-only.`;
  return warning(`cluster ${id}`, 'it has an identity, but no push from it has been accepted', remedy);
}

export function checkClusters(clusters: ClusterSummary[], identities: string[]): Finding[] {
  const stale = clusters.filter((cluster) => cluster.stale);
  const unproven = unique(identities).filter((id) => !clusters.some((cluster) => cluster.id === id));
  const troubles = [...stale.map(staleCluster), ...unproven.map(unprovenIdentity)];
  if (troubles.length > 0) return troubles;
  return [ok('clusters', clusters.length === 0 ? 'none has pushed yet' : `${clusters.length} reporting, none stale`)];
}

export function checkReplica(replica: ReplicaInfo, { selfHosted }: Pick<CheckFacts, 'selfHosted'>): Finding {
  const { name, site, transport, behindSeconds } = replica;
  const check = `replica ${name}`;
  const lag = behindSeconds < 1 ? 'up to date' : `${formatDuration(behindSeconds * 1000)} behind`;
  const detail = `${lag}, at ${site}`;
  if (replica.isBehind) return failure(check, detail, 'Read its log, which says what it cannot fetch or store.');
  if (transport === 'socket') return ok(check, detail);
  const cost = selfHosted ? '' : ", and count against the plan's requests";
  return warning(
    check,
    `${detail}, but it has no WebSocket, so its polls bring changes late${cost}`,
    `Let WebSockets pass between it and the Worker, at ${FEED_SOCKET_PATH}.`,
  );
}
