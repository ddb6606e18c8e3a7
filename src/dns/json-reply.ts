import { Flag } from './codes.ts';
import { parseResponse, type WireRecord } from './parse-response.ts';
import { recordText } from './record-layouts.ts';

interface JsonRecord {
  name: string;
  type: number;
  TTL: number;
  data: string;
}

/** The JSON form that Google's and Cloudflare's resolvers share. */
interface JsonReply {
  Status: number;
  TC: boolean;
  RD: boolean;
  RA: boolean;
  AD: boolean;
  CD: boolean;
  Question: { name: string; type: number }[];
  Answer?: JsonRecord[];
  Authority?: JsonRecord[];
  Additional?: JsonRecord[];
  Comment?: string;
}

function jsonRecord(record: WireRecord): JsonRecord {
  return { name: `${record.name}.`, type: record.type, TTL: record.ttl, data: recordText(record) };
}

/** Made from the wire form, so that the two can never disagree. */
export function jsonReply(message: Uint8Array): JsonReply {
  const { rcode, flags, question, answers, authority, additional, errors } = parseResponse(message);
  const has = (flag: number): boolean => (flags & flag) !== 0;
  return {
    Status: rcode,
    TC: has(Flag.TC),
    RD: has(Flag.RD),
    RA: has(Flag.RA),
    AD: has(Flag.AD),
    CD: has(Flag.CD),
    Question: question ? [{ name: `${question.name}.`, type: question.type }] : [],
    ...(answers.length > 0 && { Answer: answers.map(jsonRecord) }),
    ...(authority.length > 0 && { Authority: authority.map(jsonRecord) }),
    ...(additional.length > 0 && { Additional: additional.map(jsonRecord) }),
    ...(errors.length > 0 && { Comment: errors.map(({ code, text }) => `EDE(${code}): ${text}`).join('; ') }),
  };
}
