import { Problem } from '../../api/problem.ts';
import { printable } from '../../base/printable.ts';
import { DNS_MESSAGE } from '../../dns/codes.ts';
import { jsonReply } from '../../dns/json-reply.ts';
import { problemResponse } from '../errors.ts';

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
