import { Failure } from '../../base/errors.ts';
import { Class, Flag, Rcode, Type } from '../../dns/codes.ts';
import { type DnsResponse, parseResponse } from '../../dns/parse-response.ts';
import type { Question } from '../../dns/query.ts';
import type { Reply, ResourceRecord } from '../../dns/reply.ts';

/** The first of several PTR records is the name that programs show, and the others here are no single RRset. */
const UNROTATED_TYPES: readonly number[] = [Type.PTR, Type.CNAME, Type.ANY];

function isAnswerTo({ name, type }: Question, { id, flags, rcode, question }: DnsResponse): boolean {
  if (id !== 0 || flags & Flag.OPCODE) return false;
  // A server that could not read a question cannot repeat it.
  if (!question) return rcode === Rcode.FORMERR;
  return question.name === name && question.type === type && question.class === Class.IN;
}

function rotatedRecords(answers: ResourceRecord[], type: number): ResourceRecord[] {
  const isSigned = answers.some((record) => record.type === Type.RRSIG);
  return isSigned || UNROTATED_TYPES.includes(type) ? [] : answers.filter((record) => record.type === type);
}

/** Reads the Worker's message as the reply to `question`, and throws if it is anything else. */
export function readReply(message: Uint8Array, question: Question): Reply {
  const response = parseResponse(message);
  if (!isAnswerTo(question, response)) throw new Failure('the Worker answered another question');
  const { flags, rcode, answers, authority, additional, errors } = response;
  const rrset = rotatedRecords(answers, question.type);
  return {
    rcode,
    authoritative: (flags & Flag.AA) !== 0,
    authenticated: (flags & Flag.AD) !== 0,
    answers: rrset.length > 0 ? answers.filter(({ type }) => type !== question.type) : answers,
    rrset,
    authority,
    additional,
    errors,
  };
}
