import { Problem } from '../../api/problem.ts';
import { readLimited } from '../../base/read-limited.ts';
import { decodeBase64Url } from '../../dns/base64url.ts';
import { DNS_MESSAGE, HEADER_BYTES, MAX_MESSAGE_BYTES } from '../../dns/codes.ts';
import { parseName } from '../../dns/name.ts';
import type { Question } from '../../dns/query.ts';
import { parseType } from '../../dns/type-names.ts';
import type { CallerFacts } from '../../resolver/caller.ts';

const PATH = /^(?:\/clusters\/([^/]+)(?:\/namespaces\/([^/]+))?)?\/(dns-query|resolve)(?:\/([^/]+))?\/?$/;

export interface DnsRoute extends CallerFacts {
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
  return {
    home: match[1]?.toLowerCase(),
    namespace: match[2]?.toLowerCase(),
    jsonOnly: match[3] === 'resolve',
    token: match[4],
    search: mark < 0 ? '' : url.slice(mark + 1),
  };
}

function tooLarge(): Problem {
  return new Problem('too-large', `a DNS message is at most ${MAX_MESSAGE_BYTES} bytes`);
}

function checkedSize(message: Uint8Array | undefined): Uint8Array {
  if (!message || message.length > MAX_MESSAGE_BYTES) throw tooLarge();
  if (message.length < HEADER_BYTES) throw new Problem('invalid', `a DNS message is at least ${HEADER_BYTES} bytes`);
  return message;
}

/** The message in the `dns` parameter, or nothing if there is no such parameter. */
export function messageInSearch(search: string): Uint8Array | undefined {
  // Nearly every client sends just this, with nothing to unescape.
  const plain = search.startsWith('dns=') ? decodeBase64Url(search, 'dns='.length) : undefined;
  if (plain) return checkedSize(plain);
  const text = new URLSearchParams(search).get('dns');
  if (text === null) return undefined;
  const message = decodeBase64Url(text.replace(/={1,2}$/, ''));
  if (!message) throw new Problem('invalid', 'the dns parameter must be base64url');
  return checkedSize(message);
}

export async function messageInBody(request: Request): Promise<Uint8Array> {
  const { headers } = request;
  const type = headers.get('content-type');
  if (type !== DNS_MESSAGE && type?.split(';')[0]?.trim().toLowerCase() !== DNS_MESSAGE) {
    throw new Problem('unsupported-type', `POST a body of type ${DNS_MESSAGE}`);
  }
  const length = headers.get('content-length');
  const isSmall = length !== null && Number(length) <= MAX_MESSAGE_BYTES;
  return checkedSize(
    isSmall ? new Uint8Array(await request.arrayBuffer()) : await readLimited(request.body, MAX_MESSAGE_BYTES),
  );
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
