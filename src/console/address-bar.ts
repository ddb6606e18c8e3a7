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
  // A query string's decoder leaves a stray percent sign as it is, where decodeURIComponent would throw.
  const decoded = new URLSearchParams(`subject=${subject}`).get('subject') ?? '';
  return { page, subject: decoded, parameters: Object.fromEntries(new URLSearchParams(search.join('?'))) };
}

/** @example <a href={href('/query', { name, cluster: 'east' })}>Ask</a> */
export function href(path: string, parameters: Record<string, string | number | null | undefined> = {}): string {
  return `#${path}${searchOf(parameters)}`;
}

/** This is the address that a menu has led to, for as long as that menu keeps the focus. */
let chosenInMenu: string | undefined;
addEventListener('focusout', () => {
  chosenInMenu = undefined;
});

/** Goes to an address, as a click on a link would. All the arrow keys of one visit to a menu make one step for Back. */
export function go(address: string): void {
  if (location.href === chosenInMenu && document.activeElement instanceof HTMLSelectElement) location.replace(address);
  else location.assign(address);
  chosenInMenu = document.activeElement instanceof HTMLSelectElement ? location.href : undefined;
}

/** Changes the address and adds no step for Back, which suits text that is still being typed. */
export function replaceAddress(address: string): void {
  location.replace(address);
}
