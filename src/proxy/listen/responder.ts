import { Ede, Flag, HEADER_BYTES, MAX_MESSAGE_BYTES, Rcode } from '../../dns/codes.ts';
import { UDP_SIZE } from '../../dns/encode-reply.ts';
import { parseQuery, type Query } from '../../dns/query.ts';
import type { Reply } from '../../dns/reply.ts';
import { emptyReply } from '../../dns/reply.ts';

const UDP_SIZE_WITHOUT_EDNS = 512;
const QUESTION_COUNT_AT = 4;
/** The text is short, so that a forged source address gains a stranger next to nothing. */
const NOT_ALLOWED = emptyReply(Rcode.REFUSED, { code: Ede.PROHIBITED, text: 'see --allow' });

function maxBytesFor({ edns }: Query, isOverUdp: boolean): number {
  if (!isOverUdp) return MAX_MESSAGE_BYTES;
  return Math.min(UDP_SIZE, Math.max(UDP_SIZE_WITHOUT_EDNS, edns?.udpSize ?? 0));
}

/** A message with no question, or with two, earns an error. One whose question cannot be read is not DNS at all. */
function isNoise({ bytes, class: questionClass }: Query): boolean {
  const promisesQuestions = bytes[QUESTION_COUNT_AT] !== 0 || bytes[QUESTION_COUNT_AT + 1] !== 0;
  return promisesQuestions && questionClass === 0;
}

/** Only a response over UDP may be withheld. */
export type Outgoing = Uint8Array | undefined;

/** Answers the queries that are well formed and allowed. `udpSource` is the address that a datagram claims to be from. */
export interface Answerer {
  /** Gives a response of at most `maxBytes`. It is a promise only if something has to be waited for, and never rejects. */
  respond(query: Query, maxBytes: number, udpSource?: string): Outgoing | Promise<Outgoing>;
  encode(query: Query, reply: Reply, maxBytes: number, udpSource?: string): Outgoing;
}

/** Decides what becomes of each message that a listener receives. */
export class Responder {
  readonly counts = { refused: 0, invalid: 0, dropped: 0 };
  readonly #answerer: Answerer;

  constructor(answerer: Answerer) {
    this.#answerer = answerer;
  }

  /** Gives nothing for a message that is not a query, since answering a response could start an endless exchange. */
  respond(message: Buffer, udpSource: string | undefined, isAllowed: boolean): Outgoing | Promise<Outgoing> {
    const query = message.length >= HEADER_BYTES ? parseQuery(message) : undefined;
    if (!query || query.flags & Flag.QR || isNoise(query)) {
      this.counts.dropped++;
      return undefined;
    }
    // Padding hides sizes on an encrypted transport, and here it would only amplify (RFC 7830, 6).
    if (query.edns) query.edns.padded = false;
    const maxBytes = maxBytesFor(query, udpSource !== undefined);
    const rejection = isAllowed ? query.rejection : NOT_ALLOWED;
    if (!rejection) return this.#answerer.respond(query, maxBytes, udpSource);
    this.counts[isAllowed ? 'invalid' : 'refused']++;
    return this.#answerer.encode(query, rejection, maxBytes, udpSource);
  }
}
