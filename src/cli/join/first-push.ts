import { setTimeout as sleep } from 'node:timers/promises';
import type { ClusterDetail } from '../../api/admin.ts';
import { isProblem } from '../../api/problem.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { printableLine } from '../../base/quoting.ts';
import { formatDuration } from '../../base/time.ts';
import { Transient } from '../../node/http.ts';
import { clustersCommand, kubectlCommand, objectName, type Release } from './helm.ts';
import type { Membership } from './membership.ts';

const POLL_MS = 1000;
const MAX_PODS_SHOWN = 5;

interface Cause {
  reason?: string;
  message?: string;
}

interface Pod {
  metadata: { name: string };
  status: {
    phase?: string;
    conditions?: (Cause & { status: string })[];
    containerStatuses?: { state?: { waiting?: Cause; terminated?: Cause } }[];
  };
}

interface CronJob {
  metadata: { name: string; uid: string };
  spec: { jobTemplate: { spec: object } };
}

/** Starts the CronJob's work now, since its next turn may be an hour away. */
export async function startJob({ kube, release }: Membership): Promise<void> {
  const base = `/apis/batch/v1/namespaces/${release.namespace}`;
  const { metadata, spec } = await kube.json<CronJob>(`${base}/cronjobs/${objectName(release, 'exporter')}`);
  // The CronJob owns the Job, so that Kubernetes clears it away with the others.
  const owner = { apiVersion: 'batch/v1', kind: 'CronJob', name: metadata.name, uid: metadata.uid, controller: true };
  await kube.json(`${base}/jobs`, {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: {
      generateName: `${metadata.name}-`,
      ownerReferences: [owner],
      annotations: { 'cronjob.kubernetes.io/instantiate': 'manual' },
    },
    spec: spec.jobTemplate.spec,
  });
}

function selectorOf({ name }: Release): string {
  return `app.kubernetes.io/instance=${name},app.kubernetes.io/component=exporter`;
}

function podState({ metadata, status }: Pod): string {
  const container = status.containerStatuses?.[0]?.state;
  const unmetCondition = status.conditions?.find((condition) => condition.status === 'False');
  const cause = container?.waiting ?? container?.terminated ?? unmetCondition;
  const state = [status.phase, cause?.reason, cause?.message].filter(Boolean).join(': ');
  return `The pod ${metadata.name} is ${state}`;
}

async function podStates({ kube, release }: Membership): Promise<string[]> {
  const query = new URLSearchParams({ labelSelector: selectorOf(release) });
  const { items } = await kube.json<{ items: Pod[] }>(`/api/v1/namespaces/${release.namespace}/pods?${query}`);
  return items.length > 0 ? items.slice(0, MAX_PODS_SHOWN).map(podState) : ['The exporter has no pod.'];
}

async function timedOut(membership: Membership, waitedMs: number, lastHeard: string | undefined): Promise<Failure> {
  const { id, release } = membership;
  const pods = await podStates(membership).catch((error) => [`Its pods could not be read: ${messageOf(error)}`]);
  const lines = [
    `the chart is installed, but ${id} has not pushed within ${formatDuration(waitedMs)}.`,
    ...pods,
    ...(lastHeard ? [lastHeard] : []),
    'To find out why, run:',
    `  ${kubectlCommand(release, 'get', 'events')}`,
    `  ${kubectlCommand(release, 'logs', '-l', selectorOf(release))}`,
    `Then join again, or undo this with: ${clustersCommand(release, 'leave', id)}`,
  ];
  return new Failure(lines.map(printableLine).join('\n'));
}

/** Waits until this cluster has reported since `membership` was read. */
export async function waitForPush(membership: Membership, timeoutMs: number): Promise<ClusterDetail> {
  const { id, uid, worker, fleet } = membership;
  const contactBefore = fleet.find((cluster) => cluster.id === id)?.lastContact;
  let lastHeard: string | undefined;
  for (const deadline = performance.now() + timeoutMs; performance.now() < deadline; await sleep(POLL_MS)) {
    try {
      const cluster = await worker.call('showCluster', { cluster: id });
      // After an adoption, the old cluster may still be reporting under the same id.
      const isThisCluster = cluster.uid === null || cluster.uid === uid;
      if (isThisCluster && cluster.lastContact && cluster.lastContact !== contactBefore) return cluster;
      const refusal = cluster.lastRefusal;
      lastHeard = refusal ? `The Worker last refused it at ${refusal.time}: ${refusal.cause}` : undefined;
    } catch (error) {
      if (error instanceof Transient) lastHeard = `The Worker could not be asked: ${error.message}`;
      else if (isProblem(error, 'not-found')) lastHeard = undefined;
      else throw error;
    }
  }
  throw await timedOut(membership, timeoutMs, lastHeard);
}

export function proxyAddressCommand(release: Release): string {
  return kubectlCommand(release, 'get', 'service', objectName(release, 'proxy'), '-o', 'jsonpath={.spec.clusterIP}');
}
