// Puts a replica in the Worker's place. For as long as it has no copy, the proxy works as it does without one.

import type { Hint } from '../../api/stub.ts';
import { tasksIn } from '../../api/stub.ts';
import type { ProxyConfig } from '../../config/proxy.ts';
import { Rcode } from '../../dns/codes.ts';
import type { Query } from '../../dns/query.ts';
import { questionOf } from '../../dns/query.ts';
import type { Reply } from '../../dns/reply.ts';
import type { Prober } from '../../prober/prober.ts';
import type { FollowingReplica } from '../../replica/following/replica.ts';
import type { CatalogView } from '../../resolver/catalog-view.ts';
import { zoneInfoOf } from '../../resolver/catalog-view.ts';
import type { Cache } from '../cache/cache.ts';
import { answerAfter, replyForClients } from '../cache/cache.ts';
import type { LinkOptions } from '../link/worker-link.ts';
import type { Answerer } from '../listen/responder.ts';
import type { Reading } from '../metrics.ts';
import type { Answer, WorkerLink } from '../resolver.ts';
import { BUSY } from '../resolver.ts';
import type { Fallback } from '../routing/fallback.ts';
import type { Router } from '../routing/router.ts';
import { forwardToFallback, forwardToWorker, openReplica } from './open.ts';
import { proberFor } from './probing.ts';
import { replicaReadings } from './readings.ts';
import { WireCache } from './wire-cache.ts';

function answerOf(reply: Reply): Answer {
  return { reply, hints: (reply.hints ?? []) as Hint[], tasks: tasksIn(reply.tasks), isFromCopy: true };
}

/** Gives a link that asks the replica if that has a copy, and else the Worker. */
function linkByWayOf(replica: FollowingReplica, worker: WorkerLink): WorkerLink {
  return {
    async ask(question) {
      const admitted = replica.admit();
      return admitted ? answerOf(await replica.answer(admitted, question)) : worker.ask(question);
    },
    async clientInfo() {
      const admitted = replica.admit();
      return admitted ? zoneInfoOf(admitted.view) : worker.clientInfo();
    },
    get state() {
      return replica.admit() ? 'up' : worker.state;
    },
    hostnames: worker.hostnames,
    close() {
      replica.subscription.close();
      worker.close();
    },
  };
}

/** Answers the fleet's names straight from the replica. Only outside names go by way of the cache. */
class ReplicaFront implements Answerer {
  readonly #replica: FollowingReplica;
  readonly #router: Router;
  readonly #cache: Cache;
  readonly #known = new WireCache();

  constructor(replica: FollowingReplica, router: Router, cache: Cache) {
    this.#replica = replica;
    this.#router = router;
    this.#cache = cache;
  }

  respond(query: Query, maxBytes: number): Uint8Array | Promise<Uint8Array> {
    const admitted = this.#replica.admit();
    if (!admitted) return this.#cache.respond(query, maxBytes);
    const { view, caller, askedAt } = admitted;
    const isConfirmed = this.#replica.subscription.confirms(view, askedAt);
    const known = isConfirmed && this.#known.find(caller, query, this.#router.isRecursive, maxBytes);
    if (known) {
      this.#cache.counts.hit++;
      return known;
    }
    if (!this.#router.startsInFleet(query.name)) return this.#cache.respond(query, maxBytes);

    const question = questionOf(query);
    const finish = (reply: Reply): Uint8Array | Promise<Uint8Array> => {
      if (this.#router.isFinal(reply, question)) {
        if (isConfirmed) this.#known.keep(caller, query, reply);
        return this.#counted(query, replyForClients(answerOf(reply)), isConfirmed, maxBytes);
      }
      return this.#router
        .ask(question, answerOf(reply))
        .catch(answerAfter)
        .then((answer) => this.#counted(query, replyForClients(answer), isConfirmed, maxBytes));
    };
    const reply = this.#replica.answer(admitted, question);
    return reply instanceof Promise ? reply.then(finish, (error) => finish(answerAfter(error).reply)) : finish(reply);
  }

  encode(query: Query, reply: Reply, maxBytes: number): Uint8Array {
    return this.#cache.encode(query, reply, maxBytes);
  }

  #counted(query: Query, reply: Reply, isConfirmed: boolean, maxBytes: number): Uint8Array {
    const { counts } = this.#cache;
    if (reply.rcode === Rcode.SERVFAIL) counts[reply === answerAfter(BUSY).reply ? 'shed' : 'failed']++;
    else counts[isConfirmed ? 'hit' : 'stale']++;
    return this.encode(query, reply, maxBytes);
  }
}

/** Whether the proxy should be sent queries, and how its latest request to the Worker ended. */
interface Standing {
  notReady: string | undefined;
  link: WorkerLink['state'];
}

const LINK_STATES = {
  starting: 'unreachable',
  following: 'up',
  unreachable: 'unreachable',
  refused: 'refused',
} as const;

/** The replica, as one part of a proxy. */
export class ProxyReplica {
  readonly link: WorkerLink;
  readonly #replica: FollowingReplica;
  readonly #prober: Prober | undefined;
  readonly #options: LinkOptions;
  /** A mistyped --cluster must keep a new proxy out of service. A home that is removed later must not. */
  #home: 'unseen' | 'unknown' | 'known' = 'unseen';

  static async open(
    folder: string,
    options: LinkOptions,
    { worker, fallback, probe }: { worker: WorkerLink; fallback: Fallback | undefined; probe: ProxyConfig['probe'] },
  ): Promise<ProxyReplica> {
    const prober = proberFor({ probe, folder, fallback, log: options.log });
    const forward = fallback ? forwardToFallback(fallback) : forwardToWorker(worker);
    const replica = await openReplica({
      ...options,
      folder,
      worker,
      clients: { hasOwnResolver: fallback !== undefined, observer: prober },
      // Upstreams change what some names answer, so the replica has them just when the Worker does.
      forwardUnder: (view) => (view.forwards ? forward : undefined),
    });
    return new ProxyReplica(replica, prober, worker, options);
  }

  private constructor(replica: FollowingReplica, prober: Prober | undefined, worker: WorkerLink, options: LinkOptions) {
    this.link = linkByWayOf(replica, worker);
    this.#replica = replica;
    this.#prober = prober;
    this.#options = options;
  }

  /** Begins to follow the feed, and gives what answers the proxy's queries from now on. */
  start(router: Router, cache: Cache): Answerer {
    let hadCopy = false;
    const onChange = (): void => {
      const view = this.#replica.admit()?.view;
      // An outside name that leads into the fleet may have been cached with the Worker's answer.
      if (view && !hadCopy) cache.expireAll();
      hadCopy = view !== undefined;
      if (!view) return;
      router.learnZones(zoneInfoOf(view));
      this.#lookForHome(view);
    };
    onChange();
    void this.#replica.subscription.run(onChange);
    void this.#prober?.run(this.#replica);
    return new ReplicaFront(this.#replica, router, cache);
  }

  /** `asPlain` is how the proxy would stand if it had no replica. */
  standing(asPlain: Standing): Standing {
    const { state } = this.#replica.subscription;
    const link = state === 'plain' ? asPlain.link : LINK_STATES[state];
    if (this.#replica.admit()) {
      return {
        link,
        notReady: this.#home === 'known' ? undefined : `the fleet has no cluster ${this.#options.cluster}`,
      };
    }
    return { link, notReady: state === 'starting' ? "the fleet's data is being copied" : asPlain.notReady };
  }

  readings(): Reading[] {
    return replicaReadings(this.#replica, this.#prober);
  }

  close(): void {
    this.#prober?.close();
  }

  #lookForHome({ clusters }: CatalogView): void {
    const { cluster, log } = this.#options;
    if (cluster === undefined || clusters.has(cluster)) this.#home = 'known';
    if (this.#home !== 'unseen') return;
    this.#home = 'unknown';
    log.warn(`the Worker has no cluster ${cluster}. Compare --cluster with: kubedoh clusters list`);
  }
}
