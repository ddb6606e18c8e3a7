// Answers for the delegated zones from a replica, and refuses everything else. No reply has an extended error, since
// its text could name a cluster.

import { Flag, Rcode, Type } from '../dns/codes.ts';
import { encodeReply } from '../dns/encode-reply.ts';
import type { Query } from '../dns/query.ts';
import type { Reply } from '../dns/reply.ts';
import { emptyReply } from '../dns/reply.ts';
import type { Answerer, Outgoing } from '../proxy/listen/responder.ts';
import { WireCache } from '../proxy/replica/wire-cache.ts';
import type { FollowingReplica } from '../replica/following/replica.ts';
import { isAnswer } from '../resolver/real-zone.ts';
import type { Limiter } from './limiter.ts';

const REFUSED = emptyReply(Rcode.REFUSED);
const SERVFAIL = emptyReply(Rcode.SERVFAIL);
/** These are the places of a header's fields. */
const AT = { flags: 2, rcode: 3, answerCount: 6 };

function isTransfer({ type, flags }: Query): boolean {
  return (type === Type.AXFR || type === Type.IXFR) && !(flags & Flag.OPCODE);
}

/** Asking for new names, or new types, must not get round the limit. So only what really differs counts. */
function likenessOf(query: Query, response: Uint8Array, reply: Reply | undefined): string {
  const rcode = (response[AT.rcode] as number) & 0xf;
  if (rcode !== Rcode.NOERROR || query.rejection) return `${rcode} ${reply?.authority[0]?.name}`;
  const isAlias = reply?.answers[0]?.type === Type.CNAME;
  const hasAnswer = response[AT.answerCount] !== 0 || response[AT.answerCount + 1] !== 0;
  return `${reply?.wildcard ?? query.name} ${hasAnswer && !isAlias ? query.type : ''}`;
}

export class Authority implements Answerer {
  readonly counts = { answered: 0, failed: 0, foreign: 0, truncated: 0, limited: 0 };
  readonly #replica: FollowingReplica;
  readonly #limiter: Limiter | undefined;
  readonly #known = new WireCache();

  constructor(replica: FollowingReplica, limiter: Limiter | undefined) {
    this.#replica = replica;
    this.#limiter = limiter;
  }

  respond(query: Query, maxBytes: number, udpSource?: string): Outgoing | Promise<Outgoing> {
    const admitted = this.#replica.admit();
    const known = admitted && this.#known.find(admitted.caller, query, false, maxBytes);
    if (known) return this.#withinLimit(query, known, undefined, udpSource, 'answered');

    // A copy that is too old to answer from still says which zones are ours. With none, any may be.
    const zones = this.#replica.subscription.copy.edition?.view.hostZones;
    if (zones && !zones.delegatedZoneOf(query.name)) return this.#send(query, REFUSED, maxBytes, udpSource, 'foreign');
    if (!admitted) return this.#send(query, SERVFAIL, maxBytes, udpSource, 'failed');

    const finish = (reply: Reply): Outgoing => {
      if (!isAnswer(reply)) return this.#send(query, SERVFAIL, maxBytes, udpSource, 'failed');
      // The limiter must see the reply itself, to tell that it comes from a wildcard or an alias.
      const isPlain = !reply.wildcard && reply.answers.length === 0;
      if (isPlain) this.#known.keep(admitted.caller, query, { ...reply, errors: [] });
      return this.#send(query, reply, maxBytes, udpSource, 'answered');
    };
    const reply = this.#replica.answer(admitted, { name: query.name, type: query.type });
    return reply instanceof Promise ? reply.then(finish, () => finish(SERVFAIL)) : finish(reply);
  }

  encode(query: Query, rejection: Reply, maxBytes: number, udpSource?: string): Outgoing {
    const reply = isTransfer(query) && rejection.rcode === Rcode.NOTIMP ? REFUSED : rejection;
    return this.#send(query, reply, maxBytes, udpSource, undefined);
  }

  #send(query: Query, reply: Reply, maxBytes: number, udpSource: string | undefined, result: Result): Outgoing {
    const response = encodeReply(query, { ...reply, errors: [] }, false, { messageBytes: maxBytes });
    return this.#withinLimit(query, response, reply, udpSource, result);
  }

  #withinLimit(
    query: Query,
    response: Uint8Array,
    reply: Reply | undefined,
    udpSource: string | undefined,
    result: Result,
  ): Outgoing {
    const fate = udpSource === undefined ? 'send' : this.#limiter?.judge(udpSource, likenessOf(query, response, reply));
    if (fate === 'drop') {
      this.counts.limited++;
      return undefined;
    }
    if (fate === 'truncate') {
      this.counts.truncated++;
      return truncated(query, reply);
    }
    if (result) this.counts[result]++;
    return response;
  }
}

/** A query that was not well formed has been counted already. */
type Result = 'answered' | 'failed' | 'foreign' | undefined;

/** A reply that was kept as bytes is always an answer. */
function truncated(query: Query, reply: Reply | undefined): Uint8Array {
  const empty = { ...emptyReply(reply?.rcode ?? Rcode.NOERROR), authoritative: reply?.authoritative ?? true };
  const response = encodeReply(query, empty, false);
  response[AT.flags] = (response[AT.flags] as number) | (Flag.TC >> 8);
  return response;
}
