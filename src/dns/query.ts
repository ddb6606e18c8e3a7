import { Class, DNSSEC_OK, Ede, Flag, HEADER_BYTES, Option, QUESTION_TAIL_BYTES, Rcode, Type } from './codes.ts';
import { emptyReply, type Reply } from './reply.ts';
import { MalformedMessage, WireReader } from './wire-reader.ts';
import { WireWriter } from './wire-writer.ts';

const ADVERTISED_SIZE = 4096;

export interface Edns {
  version: number;
  /** This is the largest reply that the client takes over UDP. */
  udpSize: number;
  dnssecOk: boolean;
  padded: boolean;
  /** The marks of the resolvers that forwarded this query. */
  via: Uint8Array | undefined;
}

export interface Query {
  bytes: Uint8Array;
  flags: number;
  /** Where the question ends in `bytes`; the end of the header if there is none to echo. */
  questionEnd: number;
  name: string;
  type: number;
  class: number;
  edns: Edns | undefined;
  /** Set when the query is answered without looking at its name. */
  rejection: Reply | undefined;
}

/** Reads any message of at least a header's length. It never throws: what is wrong goes into `rejection`. */
export function parseQuery(bytes: Uint8Array): Query {
  const reader = new WireReader(bytes, 2);
  const query: Query = {
    bytes,
    flags: reader.u16(),
    questionEnd: HEADER_BYTES,
    name: '',
    type: 0,
    class: 0,
    edns: undefined,
    rejection: undefined,
  };
  let fault: string | undefined;
  try {
    readSections(reader, query);
  } catch (error) {
    if (!(error instanceof MalformedMessage)) throw error;
    fault = error.message;
  }
  query.rejection = rejectionOf(query, fault);
  return query;
}

function readSections(reader: WireReader, query: Query): void {
  const questions = reader.u16();
  const beforeAdditional = reader.u16() + reader.u16();
  const records = beforeAdditional + reader.u16();
  for (let index = 0; index < questions; index++) {
    query.name = reader.name();
    query.type = reader.u16();
    query.class = reader.u16();
  }
  if (questions === 1) {
    refusePointer(query.bytes, reader.offset);
    query.questionEnd = reader.offset;
  }
  for (let index = 0; index < records; index++) {
    const owner = reader.name();
    const type = reader.u16();
    // An OPT record has a UDP size in place of a class.
    const udpSize = reader.u16();
    const ttl = reader.u32();
    const data = reader.take(reader.u16());
    if (type !== Type.OPT) continue;
    if (query.edns) throw new MalformedMessage('there are two OPT records');
    query.edns = {
      version: (ttl >>> 16) & 0xff,
      udpSize,
      dnssecOk: (ttl & DNSSEC_OK) !== 0,
      padded: false,
      via: undefined,
    };
    if (owner !== '' || index < beforeAdditional) throw new MalformedMessage('the OPT record is out of place');
    readOptions(data, query.edns);
  }
  if (!reader.done) throw new MalformedMessage('bytes follow the last record');
  if (questions !== 1) throw new MalformedMessage('a query must have exactly one question');
}

/** The question is echoed byte for byte, and a pointer in it could only lead into the header, which changes. */
function refusePointer(bytes: Uint8Array, questionEnd: number): void {
  const rootAt = questionEnd - QUESTION_TAIL_BYTES;
  let labelAt = HEADER_BYTES;
  while (labelAt < rootAt) labelAt += 1 + (bytes[labelAt] as number);
  if (labelAt !== rootAt || bytes[labelAt] !== 0) throw new MalformedMessage('the question has a pointer');
}

function readOptions(data: Uint8Array, edns: Edns): void {
  const reader = new WireReader(data);
  while (!reader.done) {
    const option = reader.u16();
    const value = reader.take(reader.u16());
    if (option === Option.PADDING) edns.padded = true;
    if (option === Option.VIA) edns.via = value;
  }
}

function rejectionOf(query: Query, fault: string | undefined): Reply | undefined {
  if (query.flags & Flag.OPCODE) return unsupported(Rcode.NOTIMP, 'only the QUERY opcode is supported');
  if (query.flags & Flag.QR) return emptyReply(Rcode.FORMERR, { code: Ede.OTHER, text: 'this is a response' });
  if (fault) return emptyReply(Rcode.FORMERR, { code: Ede.OTHER, text: fault });
  if (query.edns?.version) return emptyReply(Rcode.BADVERS);
  if (query.type === Type.AXFR || query.type === Type.IXFR) {
    return unsupported(Rcode.NOTIMP, 'zone transfers are not supported');
  }
  if (query.class !== Class.IN && query.class !== Class.ANY) {
    return unsupported(Rcode.REFUSED, 'only class IN is served');
  }
  return undefined;
}

function unsupported(rcode: number, text: string): Reply {
  return emptyReply(rcode, { code: Ede.NOT_SUPPORTED, text });
}

export interface Question {
  name: string;
  type: number;
  dnssecOk?: boolean;
  checkingDisabled?: boolean;
  via?: Uint8Array | undefined;
}

export function questionOf({ name, type, flags, edns }: Query): Question {
  return { name, type, dnssecOk: edns?.dnssecOk ?? false, checkingDisabled: (flags & Flag.CD) !== 0, via: edns?.via };
}

/** Builds a recursive query with EDNS. By default its ID is 0, as RFC 8484 advises. */
export function encodeQuery(
  { name, type, dnssecOk, checkingDisabled, via }: Question,
  { id = 0, udpSize = ADVERTISED_SIZE, hasEdns = true } = {},
): Uint8Array<ArrayBuffer> {
  const writer = new WireWriter();
  const counts = { questions: 1, answers: 0, authority: 0, additional: Number(hasEdns) };
  writer.u16(id);
  writer.u16(hasEdns ? Flag.RD | Flag.AD | (checkingDisabled ? Flag.CD : 0) : Flag.RD);
  for (const count of Object.values(counts)) writer.u16(count);

  writer.name(name);
  writer.u16(type);
  writer.u16(Class.IN);
  if (!hasEdns) return writer.finish();

  writer.name('');
  writer.u16(Type.OPT);
  writer.u16(udpSize);
  writer.u32(dnssecOk ? DNSSEC_OK : 0);
  const lengthAt = writer.reserveLength();
  if (via) {
    writer.u16(Option.VIA);
    writer.u16(via.length);
    writer.bytes(via);
  }
  writer.patchLength(lengthAt);
  return writer.finish();
}
