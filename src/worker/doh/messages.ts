// Reads the query out of a request to a DNS route, and puts the reply into a response.

import { Problem } from '../../api/problem.ts';
import { NO_FORWARDING } from '../../api/stub.ts';
import { readLimited } from '../../base/bounded-input.ts';
import { printable } from '../../base/quoting.ts';
import { DNS_MESSAGE, HEADER_BYTES, MAX_MESSAGE_BYTES } from '../../dns/codes.ts';
import { jsonReply } from '../../dns/json-reply.ts';
import { parseName } from '../../dns/name.ts';
import { encodeQuery, type Question } from '../../dns/query.ts';
import { parseType } from '../../dns/record-data.ts';
import type { CallerFacts } from '../../resolver/context.ts';
import { problemResponse } from '../errors.ts';

const PATH = /^(?:\/clusters\/([^/]+)(?:\/namespaces\/([^/]+))?)?\/(dns-query|resolve)(?:\/([^/]+))?\/?$/;

export interface DnsRoute extends CallerFacts {
  /** Set for `/resolve`, which takes no wire format. */
  jsonOnly: boolean;
  token: string | undefined;
  /** The query string, without its `?`. */
  search: string;
}

/** Recognises the DNS routes. They bypass Hono and `new URL`, which together cost more than answering does. */
export function dnsRouteOf(url: string): DnsRoute | undefined {
  const start = url.indexOf('/', 'https://'.length);
  const mark = url.indexOf('?', start);
  const match = PATH.exec(mark < 0 ? url.slice(start) : url.slice(start, mark));
  if (!match) return undefined;
  const [, home, namespace, endpoint, token] = match;
  const search = mark < 0 ? '' : url.slice(mark + 1);
  return {
    home: home?.toLowerCase(),
    namespace: namespace?.toLowerCase(),
    jsonOnly: endpoint === 'resolve',
    token,
    search,
    hasOwnResolver: search.includes('&') ? search.split('&').includes(NO_FORWARDING) : search === NO_FORWARDING,
  };
}

/** The DNS message that a request holds, and the form in which it wants its answer. */
export interface Asked {
  message: Uint8Array;
  form: Form;
}

export function askedInUrl({ jsonOnly, search }: DnsRoute): Asked {
  const message = jsonOnly ? undefined : messageInSearch(search);
  if (message) return { message, form: DNS_MESSAGE };
  const question = questionIn(new URLSearchParams(search));
  return { message: encodeQuery(question), form: jsonOnly ? 'application/json' : 'application/dns-json' };
}

function tooLarge(): Problem {
  return new Problem('too-large', `a DNS message is at most ${MAX_MESSAGE_BYTES} bytes`);
}

function checkedSize(message: Uint8Array | undefined): Uint8Array {
  if (!message || message.length > MAX_MESSAGE_BYTES) throw tooLarge();
  if (message.length < HEADER_BYTES) throw new Problem('invalid', `a DNS message is at least ${HEADER_BYTES} bytes`);
  return message;
}

/** Gives nothing for a text that is not unpadded base64url, in which `Buffer` would skip the stray characters. */
function decodeBase64Url(text: string): Uint8Array | undefined {
  return /^[-\w]*$/.test(text) && text.length % 4 !== 1 ? Buffer.from(text, 'base64url') : undefined;
}

/** The message in the `dns` parameter, or nothing if there is no such parameter. */
function messageInSearch(search: string): Uint8Array | undefined {
  // Nearly every client sends just this, with nothing to unescape.
  const plain = search.startsWith('dns=') ? decodeBase64Url(search.slice('dns='.length)) : undefined;
  if (plain) return checkedSize(plain);
  const text = new URLSearchParams(search).get('dns');
  if (text === null) return undefined;
  const message = decodeBase64Url(text.replace(/={1,2}$/, ''));
  if (!message) throw new Problem('invalid', 'the dns parameter must be base64url');
  return checkedSize(message);
}

export async function askedInBody(request: Request): Promise<Asked> {
  const { headers } = request;
  const type = headers.get('content-type');
  if (type !== DNS_MESSAGE && type?.split(';')[0]?.trim().toLowerCase() !== DNS_MESSAGE) {
    throw new Problem('unsupported-type', `POST a body of type ${DNS_MESSAGE}`);
  }
  const length = headers.get('content-length');
  const isSmall = length !== null && Number(length) <= MAX_MESSAGE_BYTES;
  // Reading a stream is slower, so that is kept for a body that might be too large.
  const body = isSmall
    ? new Uint8Array(await request.arrayBuffer())
    : await readLimited(request.body, MAX_MESSAGE_BYTES);
  return { message: checkedSize(body), form: DNS_MESSAGE };
}

/** The question in the parameters `name`, `type`, `do` and `cd`. */
export function questionIn(parameters: URLSearchParams): Question {
  const text = parameters.get('name');
  if (!text) throw new Problem('invalid', 'give a name parameter, or on /dns-query a base64url message as dns');
  const name = parseName(text);
  if (name === undefined) {
    throw new Problem('invalid', 'name must be ASCII (use punycode), with labels of 1 to 63 characters and 253 in all');
  }
  const type = parseType(parameters.get('type') || 'A');
  if (!type) throw new Problem('invalid', 'type must be a record type such as AAAA, or a number from 1 to 65535');
  const isOn = (flag: string): boolean => {
    const value = parameters.get(flag)?.toLowerCase() ?? '';
    if (!['', '0', 'false', '1', 'true'].includes(value))
      throw new Problem('invalid', `${flag} must be true, false, 1 or 0`);
    return value === '1' || value === 'true';
  };
  return { name, type, dnssecOk: isOn('do'), checkingDisabled: isOn('cd') };
}

export const CORS = { 'access-control-allow-origin': '*' };
const DNS_METHODS = 'GET, POST, OPTIONS';

/** The media type of each form of answer. Google's JSON and Cloudflare's differ only in this. */
export type Form = typeof DNS_MESSAGE | 'application/dns-json' | 'application/json';

/** Copying ready-made headers is cheaper than checking new ones, and a fleet uses few TTLs. */
const MAX_REUSED_INITS = 512;
const wireInits = new Map<number | undefined, ResponseInit>();

function initOf(form: Form, lifetime: number | undefined): ResponseInit {
  const caching = lifetime === undefined ? 'no-store' : `private, max-age=${lifetime}`;
  return { headers: new Headers({ 'content-type': form, 'cache-control': caching, ...CORS }) };
}

export function dnsResponse(message: Uint8Array<ArrayBuffer>, form: Form, lifetime: number | undefined): Response {
  if (form !== DNS_MESSAGE)
    return new Response(`${printable(JSON.stringify(jsonReply(message)))}\n`, initOf(form, lifetime));
  let init = wireInits.get(lifetime);
  if (!init) {
    if (wireInits.size === MAX_REUSED_INITS) wireInits.clear();
    init = initOf(form, lifetime);
    wireInits.set(lifetime, init);
  }
  return new Response(message, init);
}

export function preflightResponse(): Response {
  const headers = {
    ...CORS,
    'access-control-allow-methods': DNS_METHODS,
    'access-control-allow-headers': 'accept, authorization, content-type',
    'access-control-max-age': '86400',
  };
  return new Response(null, { status: 204, headers });
}

export function wrongMethodResponse({ jsonOnly }: { jsonOnly: boolean }): Response {
  const allow = jsonOnly ? 'GET, OPTIONS' : DNS_METHODS;
  return problemResponse(new Problem('method-not-allowed', `this route takes ${allow}`), { ...CORS, allow });
}
