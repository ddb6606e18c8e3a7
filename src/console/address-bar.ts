import { searchOf } from '../api/client.ts';

// A page's address follows the `#`, as in `#/query?name=web.shop.svc.clusterset.local`. The Worker therefore serves one
// document, under whatever path a gateway gives it, and signing in leaves the address alone.

export interface Route {
  /** The first part of the path, such as `clusters`. It is empty for the fleet. */
  page: string;
  /** The second part of the path, such as a cluster's id. */
  subject: string;
  parameters: Readonly<Record<string, string>>;
}

export function currentRoute(): Route {
  const [path = '', ...search] = location.hash.slice(1).split('?');
  const [, page = '', subject = ''] = path.split('/');
  return { page, subject, parameters: Object.fromEntries(new URLSearchParams(search.join('?'))) };
}

/** @example <a href={href('/query', { name, cluster: 'east' })}>Ask</a> */
export function href(path: string, parameters: Record<string, string | number | null | undefined> = {}): string {
  return `#${path}${searchOf(parameters)}`;
}

/** Goes to an address, as a click on a link would. */
export function go(address: string): void {
  location.assign(address);
}

/** Changes the address and adds no step for Back, which suits text that is still being typed. */
export function replaceAddress(address: string): void {
  location.replace(address);
}
