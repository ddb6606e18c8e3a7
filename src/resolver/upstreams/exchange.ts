import { Buffer } from 'node:buffer';
import { readLimited } from '../../base/bounded-input.ts';
import { Class, DNS_MESSAGE, Flag, MAX_MESSAGE_BYTES, Rcode, rcodeName } from '../../dns/codes.ts';
import { parseResponse } from '../../dns/parse-response.ts';
import { encodeQuery, type Question } from '../../dns/query.ts';
import { aged, emptyReply, type Reply } from '../../dns/reply.ts';
import { MalformedMessage } from '../../dns/wire-reader.ts';

export type RequestHeaders = Readonly<Record<string, string>>;

/** Its message is safe to show a client: it never holds the upstream's URL, which may hold a token. */
export class UpstreamFailure extends Error {
  /** This is set if the upstream did reply, and its rcode was the failure. */
  readonly rcode: number | undefined;

  constructor(message: string, rcode?: number) {
    super(message);
    this.rcode = rcode;
  }
}

/** Turns whatever ended an exchange into a failure that a client may be told of. */
export function asUpstreamFailure(error: unknown, signal: AbortSignal): UpstreamFailure {
  if (error instanceof UpstreamFailure) return error;
  if (error instanceof MalformedMessage) return new UpstreamFailure(`sent a malformed reply (${error.message})`);
  return new UpstreamFailure(signal.aborted ? 'timed out' : 'could not be reached');
}

/** Asks one upstream one question, in a request that holds nothing of the client's. */
export async function exchange(
  upstream: string,
  question: Question,
  signal: AbortSignal,
  headers: RequestHeaders,
): Promise<Reply> {
  try {
    const { message, age } = await post(upstream, encodeQuery(question), signal, headers);
    return aged(checkedReply(message, question), age);
  } catch (error) {
    throw asUpstreamFailure(error, signal);
  }
}

async function post(
  upstream: string,
  body: Uint8Array<ArrayBuffer>,
  signal: AbortSignal,
  given: RequestHeaders,
): Promise<{ message: Uint8Array; age: number }> {
  const url = new URL(upstream);
  const headers: Record<string, string> = { ...given, 'content-type': DNS_MESSAGE, accept: DNS_MESSAGE };
  if (url.username || url.password) {
    headers.authorization = `Basic ${Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString('base64')}`;
    url.username = url.password = '';
  }
  const response = await fetch(url.href, { method: 'POST', headers, body, signal, redirect: 'manual' });
  if (response.status !== 200) {
    await response.body?.cancel();
    throw new UpstreamFailure(`answered HTTP ${response.status}`);
  }
  const message = await readLimited(response.body, MAX_MESSAGE_BYTES);
  if (!message) throw new UpstreamFailure('sent an oversized reply');
  return { message, age: Math.max(0, Math.floor(Number(response.headers.get('age'))) || 0) };
}

/** Reads another resolver's reply to a question, and throws unless it is a whole answer to that question. */
export function checkedReply(message: Uint8Array, asked: Question, askedId = 0): Reply {
  const { id, flags, rcode, question, answers, authority, errors } = parseResponse(message);
  if (rcode !== Rcode.NOERROR && rcode !== Rcode.NXDOMAIN) {
    const [cause] = errors;
    throw new UpstreamFailure(
      `answered ${rcodeName(rcode)}${cause?.text ? ` (${cause.text.slice(0, 120)})` : ''}`,
      rcode,
    );
  }
  const matches = question?.name === asked.name && question.type === asked.type && question.class === Class.IN;
  const answersIt = answers.length === 0 || answers.some(({ name }) => name === asked.name);
  if (id !== askedId || flags & Flag.OPCODE || !matches || !answersIt)
    throw new UpstreamFailure('answered another question');
  if (flags & Flag.TC) throw new UpstreamFailure('sent a truncated reply');
  // No client needs an upstream's additional records, and they could speak of names that are ours.
  return {
    ...emptyReply(rcode),
    authenticated: (flags & Flag.AD) !== 0,
    answers,
    authority,
    errors: errors.slice(0, 2),
  };
}
