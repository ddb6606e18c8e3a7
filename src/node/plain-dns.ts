import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { connect, isIPv6 } from 'node:net';
import { parseServerAddress } from '../config/fields.ts';
import { Flag, HEADER_BYTES, Rcode } from '../dns/codes.ts';
import { UDP_SIZE } from '../dns/encode-reply.ts';
import { encodeQuery, type Question } from '../dns/query.ts';
import type { Reply } from '../dns/reply.ts';
import { WireReader } from '../dns/wire-reader.ts';
import { asUpstreamFailure, checkedReply, UpstreamFailure } from '../resolver/upstreams/exchange.ts';

const LENGTH_BYTES = 2;

/** A plain DNS server. */
export interface ServerAddress {
  address: string;
  port: number;
}

/** Gives the servers that the text of a resolv.conf names. */
export function nameServersIn(text: string): ServerAddress[] {
  const lines = [...text.matchAll(/^[ \t]*nameserver[ \t]+([^\s#;]+)/gm)];
  return lines.flatMap(([, address = '']) => parseServerAddress(address) ?? []);
}

/** A datagram may be lost, so a query is sent again at each of these times. */
const RESEND_AT_MS = [300, 1000, 2500];
/** An old server may answer with these to any query that has EDNS (RFC 6891, 7). */
const REFUSALS_OF_EDNS: readonly (number | undefined)[] = [Rcode.FORMERR, Rcode.NOTIMP];

/** Asks a plain DNS server one question, over UDP and then, if the reply is truncated, over TCP. */
export async function exchangePlain(server: ServerAddress, question: Question, signal: AbortSignal): Promise<Reply> {
  async function ask(hasEdns: boolean): Promise<Reply> {
    const id = randomInt(0x10000);
    const query = encodeQuery(question, { id, udpSize: UDP_SIZE, hasEdns });
    const isReply = (datagram: Buffer): boolean => isReplyTo(question, id, datagram);
    const datagram = await overUdp(server, query, isReply, signal);
    const isTruncated = (datagram.readUInt16BE(2) & Flag.TC) !== 0;
    return checkedReply(isTruncated ? await overTcp(server, query, signal) : datagram, question, id);
  }
  try {
    return await ask(true).catch((error) =>
      REFUSALS_OF_EDNS.includes(error.rcode) ? ask(false) : Promise.reject(error),
    );
  } catch (error) {
    throw asUpstreamFailure(error, signal);
  }
}

export async function exchangeOverTcp(server: ServerAddress, question: Question, signal: AbortSignal): Promise<Reply> {
  try {
    return checkedReply(await overTcp(server, encodeQuery(question), signal), question, 0);
  } catch (error) {
    throw asUpstreamFailure(error, signal);
  }
}

/** Any other datagram is a stray or a forgery, and the real reply may still follow it. */
function isReplyTo({ name, type }: Question, id: number, datagram: Buffer): boolean {
  try {
    const header = new WireReader(datagram);
    const [repliedId, flags, questions] = [header.u16(), header.u16(), header.u16()];
    if (repliedId !== id || !(flags & Flag.QR)) return false;
    // A server that could not read a question cannot repeat it.
    if (questions === 0) return (flags & 0xf) !== Rcode.NOERROR && (flags & 0xf) !== Rcode.NXDOMAIN;
    const question = new WireReader(datagram, HEADER_BYTES);
    return question.name() === name && question.u16() === type;
  } catch {
    return false;
  }
}

/** Each query has a socket of its own, so that a forged reply must guess the port as well as the ID (RFC 5452). */
function overUdp(
  { address, port }: ServerAddress,
  query: Uint8Array,
  isReply: (datagram: Buffer) => boolean,
  signal: AbortSignal,
): Promise<Buffer> {
  const { promise, resolve, reject } = Promise.withResolvers<Buffer>();
  const socket = createSocket(isIPv6(address) ? 'udp6' : 'udp4');
  const send = (): void => socket.send(query);
  let resends: NodeJS.Timeout[] = [];
  socket.on('error', reject).on('message', (datagram) => isReply(datagram) && resolve(datagram));
  socket.once('connect', () => {
    send();
    resends = RESEND_AT_MS.map((ms) => setTimeout(send, ms));
  });
  socket.connect(port, address);
  if (signal.aborted) reject(signal.reason);
  signal.addEventListener('abort', reject);
  return promise.finally(() => {
    signal.removeEventListener('abort', reject);
    for (const timer of resends) clearTimeout(timer);
    socket.close();
  });
}

async function overTcp({ address, port }: ServerAddress, query: Uint8Array, signal: AbortSignal): Promise<Buffer> {
  const socket = connect({ host: address, port, signal });
  socket.write(Uint8Array.of(query.length >> 8, query.length, ...query));
  let received = Buffer.alloc(0);
  for await (const chunk of socket) {
    received = Buffer.concat([received, chunk]);
    if (received.length < LENGTH_BYTES) continue;
    const end = LENGTH_BYTES + received.readUInt16BE(0);
    if (received.length >= end) return received.subarray(LENGTH_BYTES, end);
  }
  throw new UpstreamFailure('closed the connection before it had answered');
}
