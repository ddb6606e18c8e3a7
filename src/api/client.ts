// The typed client of the HTTP API, less the transport, which differs between Node and a browser.

import type { ApiRoute, Arguments, RequestOf, ResultOf, RouteName } from './operations.ts';

/**
 * Calls a route by its name in `operations.ts`. A refusal is thrown.
 *
 * @example
 * await client.call('drainName', { name: 'web.shop', cluster: 'east' });
 */
export type Call = <Name extends RouteName>(
  name: Name,
  ...input: Arguments<RequestOf<Name>>
) => Promise<ResultOf<Name>>;

export type RouteAddress = Pick<ApiRoute, 'method' | 'path'>;

export interface ApiRequest {
  method: ApiRoute['method'];
  /** This includes the query string. */
  path: string;
  body: object | undefined;
}

/** Puts an input's fields where they travel: in the path if that names them, and else in the query string or the body. */
export function requestFor({ method, path: template }: RouteAddress, input: object = {}): ApiRequest {
  const rest: Record<string, unknown> = { ...input };
  const path = template.replace(/\{(\w+)\}/g, (_, field: string) => {
    const value = String(rest[field]);
    delete rest[field];
    return encodeURIComponent(value);
  });
  if (method === 'GET') return { method, path: path + searchOf(rest), body: undefined };
  return { method, path, body: Object.keys(rest).length > 0 ? rest : undefined };
}

/** Writes `?a=1&b=2`, and leaves out the parameters that are empty. */
export function searchOf(parameters: Record<string, unknown>): string {
  const filled = Object.entries(parameters).filter(([, value]) => (value ?? '') !== '');
  const search = String(new URLSearchParams(filled.map(([key, value]): [string, string] => [key, String(value)])));
  return search && `?${search}`;
}
