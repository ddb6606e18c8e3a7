import type { Hint } from '../api/stub.ts';
import { Ede, Rcode, Type } from '../dns/codes.ts';
import { fitsOnWire, isWithin } from '../dns/name.ts';
import { targetOf } from '../dns/parse-response.ts';
import type { ExtendedError } from '../dns/reply.ts';
import { emptyReply, type Reply, type ResourceRecord } from '../dns/reply.ts';
import { isAnswer } from './real-zone.ts';

// Follows one question from CNAME to CNAME, through kubedoh's names and another resolver's. The Worker's resolver and
// the proxy each say who is asked for a name, and this says what is taken from another resolver's reply.

/** A step gives the next name of the chain, or else the finished reply. */
export type NextNameOrReply = string | Reply;

interface ChainOptions {
  type: number;
  maxCnames: number;
  random(): number;
  /** Resolves a name whose records are to stand under another name. */
  resolveAside(name: string, type: number): Promise<Reply>;
}

/** The names that lead from one question to its answer, and the reply that grows along the way. */
export class CnameChain {
  /** The reply stays authenticated only if another resolver vouches for every name of the chain. */
  readonly reply: Reply = { ...emptyReply(Rcode.NOERROR), authenticated: true };
  readonly names: string[] = [];
  readonly #options: ChainOptions;
  /** This is what another resolver said of the name before this one, which may cover this one too. */
  #forwarded: Reply | undefined;

  constructor(options: ChainOptions) {
    this.#options = options;
  }

  async follow(firstName: string, step: (name: string) => Promise<NextNameOrReply>): Promise<Reply> {
    let next: NextNameOrReply = firstName;
    while (typeof next === 'string') {
      const fault = this.#whyNotFollow(next);
      if (fault) return emptyReply(Rcode.SERVFAIL, { code: Ede.OTHER, text: fault });
      this.names.push(next);
      next = await step(next);
    }
    return next;
  }

  /** Notes that kubedoh itself has answered for a name, with these CNAMEs if there are any. */
  takeOwn(aliases: readonly ResourceRecord[] = []): void {
    this.reply.answers.push(...aliases);
    this.reply.authenticated = false;
    this.#forwarded = undefined;
  }

  /** Takes another resolver's word on a name. `hints` say what kubedoh knows of that name. */
  async forward(name: string, hints: readonly Hint[], ask: () => Promise<Reply>): Promise<NextNameOrReply> {
    const { reply } = this;
    const { type, random } = this.#options;
    if (!this.#forwarded || !reaches(this.#forwarded, name)) this.#forwarded = await ask();
    const forwarded = this.#forwarded;
    if (forwarded.rcode === Rcode.SERVFAIL) return forwarded;
    reply.authenticated &&= forwarded.authenticated;
    this.addErrors(forwarded.errors);

    const alias = hints.includes('claimed') && aliasAt(forwarded, name);
    if (alias) return this.flatten(alias);
    const target = takeForwarded(reply, forwarded, name, type, random);
    const isDenied = !forwarded.answers.some((record) => record.name === name);
    if (isDenied && hints.includes('exists')) denyOnlyTheType(reply);
    return target ?? reply;
  }

  /**
   * Ends the chain with what a CNAME leads to, under the name that has the CNAME. That name is claimed, and a cache
   * which saw the CNAME would follow it for every type.
   */
  async flatten(alias: ResourceRecord): Promise<Reply> {
    const { reply } = this;
    const type = this.#options.type === Type.ANY ? Type.A : this.#options.type;
    const found = await this.#options.resolveAside(targetOf(alias), type);
    if (!isAnswer(found)) return found;
    const records = [...found.answers, ...found.rrset];
    const ttl = Math.min(alias.ttl, ...records.map((record) => record.ttl));
    // A question for the CNAME itself gets none, even if the target has one too.
    const asked = records.filter((record) => record.type === type && type !== Type.CNAME);
    reply.rrset = asked.map((record) => ({ ...record, name: alias.name, ttl }));
    reply.authority = found.authority;
    denyOnlyTheType(reply);
    return reply;
  }

  addErrors(errors: readonly ExtendedError[]): void {
    const known = this.reply.errors;
    for (const error of errors) {
      if (!known.some(({ text }) => text === error.text)) known.push(error);
    }
  }

  #whyNotFollow(name: string): string | undefined {
    const { maxCnames } = this.#options;
    if (this.names.includes(name)) return `the CNAMEs at ${name} form a loop`;
    if (this.names.length > maxCnames) return `more than ${maxCnames} CNAMEs follow each other`;
    if (!fitsOnWire(name)) return "a CNAME's target would be longer than a name may be";
    return undefined;
  }
}

/** A question for a CNAME, or for ANY, is answered by the CNAME itself. */
export function followsCnames(type: number): boolean {
  return type !== Type.CNAME && type !== Type.ANY;
}

function isSignatureOf({ type, data }: ResourceRecord, coveredType: number): boolean {
  if (type !== Type.RRSIG || !(data instanceof Uint8Array)) return false;
  // A signature's first two bytes are the type that it covers.
  const [highByte = 0, lowByte = 0] = data;
  return highByte * 256 + lowByte === coveredType;
}

function isDnameOrItsSignature(record: ResourceRecord): boolean {
  return record.type === Type.DNAME || isSignatureOf(record, Type.DNAME);
}

/**
 * Copies what an upstream says of one name into `reply`, and gives the CNAME's target if the chain goes on.
 * The chain is taken a name at a time, so that an upstream's word on a name of ours is never passed on.
 */
function takeForwarded(
  reply: Reply,
  forwarded: Reply,
  name: string,
  type: number,
  random: () => number,
): string | undefined {
  const records = forwarded.answers.filter(
    (record) => record.name === name || (isDnameOrItsSignature(record) && isWithin(name, record.name)),
  );
  const unseen = records.filter((record) => !reply.answers.includes(record));
  const alias = aliasAt(forwarded, name);
  if (alias && followsCnames(type)) {
    reply.answers.push(...unseen);
    return targetOf(alias);
  }
  reply.rcode = forwarded.rcode;
  reply.authority = forwarded.authority;
  addFinalRecords(reply, unseen, type, random);
  return undefined;
}

/** Adds the records of a chain's last name, so that those which were asked for come in a new order each time. */
function addFinalRecords(reply: Reply, records: ResourceRecord[], type: number, random: () => number): void {
  const asked = records.filter((record) => record.type === type);
  const signatures = records.filter((record) => isSignatureOf(record, type));
  reply.answers.push(...records.filter((record) => record.type !== type && !isSignatureOf(record, type)));
  if (signatures.length > 0) {
    // A signature holds for any order of its RRset but for no part of it, so these records are never cut to a subset.
    const first = Math.floor(random() * asked.length);
    reply.answers.push(...asked.slice(first), ...asked.slice(0, first), ...signatures);
  } else if (asked.length > 0) {
    // The records of an RRset share its lowest TTL (RFC 2181, 5.2).
    const ttl = Math.min(...asked.map((record) => record.ttl));
    reply.rrset = asked.map((record) => ({ ...record, ttl }));
    // An answer needs no list of name servers, and one would take it past the size limit.
    reply.authority = reply.authority.filter((record) => record.type !== Type.NS);
  }
}

export function aliasAt({ answers }: Reply, name: string): ResourceRecord | undefined {
  return answers.find((record) => record.name === name && record.type === Type.CNAME);
}

/** Whether an upstream's reply went on to `name`, rather than stopping at a bare CNAME to it. */
export function reaches(forwarded: Reply, name: string): boolean {
  const isNegative = forwarded.rcode === Rcode.NXDOMAIN || forwarded.authority.some(({ type }) => type === Type.SOA);
  return isNegative || forwarded.answers.some((record) => record.name === name);
}

/** Keeps only the SOA of an upstream's denial, since its proofs would also deny the records that we have there. */
function denyOnlyTheType(reply: Reply): void {
  if (reply.rcode === Rcode.NXDOMAIN) reply.rcode = Rcode.NOERROR;
  reply.authority = reply.authority.filter(({ type }) => type === Type.SOA);
  reply.authenticated = false;
}
