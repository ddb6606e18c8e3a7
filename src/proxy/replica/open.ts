// Puts together the replica of a proxy or of a name server.

import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { Failure, UsageError } from '../../base/errors.ts';
import { systemClock } from '../../base/time.ts';
import { rcodeName } from '../../dns/codes.ts';
import type { Question } from '../../dns/query.ts';
import type { Reply } from '../../dns/reply.ts';
import type { FollowingSetting } from '../../replica/following/replica.ts';
import { FollowingReplica } from '../../replica/following/replica.ts';
import type { Forward } from '../../replica/replica.ts';
import { isAnswer } from '../../resolver/real-zone.ts';
import { contentHash } from '../../snapshot/manifest.ts';
import { answerAfter } from '../cache/cache.ts';
import type { LinkOptions } from '../link/worker-link.ts';
import type { WorkerLink } from '../resolver.ts';
import type { Fallback } from '../routing/fallback.ts';
import { LookUps } from '../routing/look-ups.ts';
import { DiskStore } from './disk.ts';
import { WorkerFeed } from './feed-link.ts';

interface ReplicaOptions extends LinkOptions, Pick<FollowingSetting, 'clients' | 'forwardUnder'> {
  folder: string;
  /** This link for queries tells a token that lacks a role from one that is of no use. With none, a copy is never dropped. */
  worker?: WorkerLink;
}

/** In a pod, the machine's name is the pod's. The folder tells apart two replicas on one machine. */
function nameOf(folder: string): string {
  const machine = hostname().replace(/[^-\w.]/g, '-');
  return `${machine.slice(0, 90)}-${contentHash(resolve(folder)).slice(0, 4)}`;
}

/** Opens the copy in a folder. Nothing is sent until the subscription is run. */
export async function openReplica(options: ReplicaOptions): Promise<FollowingReplica> {
  const { folder, access, cluster, worker, ...rest } = options;
  if ((await access.token()) === undefined) {
    throw new UsageError('--replica needs a token with the role replica: set KUBEDOH_TOKEN or give --token-file');
  }
  const store = new DiskStore(folder);
  const link = new WorkerFeed(options, worker);
  return new FollowingReplica({ ...rest, clock: systemClock, name: nameOf(folder), home: cluster, store, link });
}

/** Turns a look-up that may reject into what the resolver wants of an upstream. */
function forwardBy(resolver: {
  ask(question: Question, limited: (reply: Reply) => Reply): Promise<Reply>;
  stale(question: Question, cause: unknown): Reply | undefined;
}): Forward {
  return (question, { limited }) =>
    resolver.ask(question, limited).catch((error) => {
      const stale = resolver.stale(question, error);
      return stale ? limited(stale) : answerAfter(error).reply;
    });
}

export function forwardToFallback(fallback: Fallback): Forward {
  return forwardBy({
    ask: (question, limited) => fallback.ask(question, '', limited),
    stale: (question, cause) => fallback.stale(question, cause),
  });
}

/** A replica is not told the upstreams' URLs, so with no fallback of its own it has the Worker ask them. */
export function forwardToWorker(worker: WorkerLink): Forward {
  const lookUps = new LookUps();
  async function askWorker(question: Question): Promise<Reply> {
    const { reply } = await worker.ask(question);
    if (!isAnswer(reply)) throw new Failure(reply.errors[0]?.text ?? `the Worker answered ${rcodeName(reply.rcode)}`);
    return { ...reply, answers: [...reply.answers, ...reply.rrset], rrset: [] };
  }
  return forwardBy({
    ask: (question, limited) => lookUps.ask(question, 'the Worker', () => askWorker(question), limited),
    stale: (question, cause) => lookUps.stale(question, cause),
  });
}
