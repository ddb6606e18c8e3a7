import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { on } from 'node:events';
import { connect, isIPv6 } from 'node:net';
import { parseServerAddress } from '../config/fields.ts';
import { Flag, HEADER_BYTES } from '../dns/codes.ts';
import { UDP_SIZE } from '../dns/encode-reply.ts';
import { encodeQuery, type Question } from '../dns/query.ts';
import type { Reply } from '../dns/reply.ts';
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

/** Asks a plain DNS server one question, over UDP and then, if the reply is truncated, over TCP. */
export async function exchangePlain(server: ServerAddress, question: Question, signal: AbortSignal): Promise<Reply> {
  const id = randomInt(0x10000);
  const query = encodeQuery(question, { id, udpSize: UDP_SIZE });
  try {
    const datagram = await overUdp(server, query, id, signal);
    const isTruncated = (datagram.readUInt16BE(2) & Flag.TC) !== 0;
    return checkedReply(isTruncated ? await overTcp(server, query, signal) : datagram, question, id);
  } catch (error) {
    throw asUpstreamFailure(error, signal);
  }
}

/** Each query has a socket of its own, so that a forged reply must guess the port as well as the ID (RFC 5452). */
async function overUdp(
  { address, port }: ServerAddress,
  query: Uint8Array,
  id: number,
  signal: AbortSignal,
): Promise<Buffer> {
  const socket = createSocket(isIPv6(address) ? 'udp6' : 'udp4');
  try {
    const datagrams = on(socket, 'message', { signal }) as AsyncIterable<[Buffer]>;
    socket.once('connect', () => socket.send(query)).connect(port, address);
    for await (const [datagram] of datagrams) {
      if (datagram.length >= HEADER_BYTES && datagram.readUInt16BE(0) === id) return datagram;
    }
    throw new UpstreamFailure('sent no reply');
  } finally {
    // An error may still be on its way, and one with no listener would end the process.
    socket.on('error', () => {}).close();
  }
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
