import type { Scope } from '../resolver/context.ts';

const PATH = /^(?:\/clusters\/([^/]+)(?:\/namespaces\/([^/]+))?)?\/(dns-query|resolve)(?:\/([^/]+))?\/?$/;

export interface DnsRoute extends Scope {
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
