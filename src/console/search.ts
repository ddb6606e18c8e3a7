// The Worker searches a part of the fleet in each request. These functions put the parts together as numbered pages.

import type { NamePage } from '../api/admin.ts';
import type { SharedNamePage, SharedNameSummary } from '../api/names.ts';
import { compareText, lastPageOf, type Paged } from '../base/lists.ts';
import { call } from './api.ts';

export const PAGE_SIZE = 20;
/** Shared names come in no order, so all must be read to be sorted. Reading stops here, to spare the Registry. */
const MAX_SHARED_NAMES = 5000;

export type Filter = { search: string; cluster: string };

export async function findServices(filter: Filter, page: number): Promise<Paged<NamePage['names'][number]>> {
  const rows: NamePage['names'] = [];
  let total = 0;
  for (let after: string | null = ''; after !== null; ) {
    const skip = Math.max(0, (page - 1) * PAGE_SIZE - total);
    const part: NamePage = await call('listServices', { ...filter, after, skip, limit: PAGE_SIZE });
    rows.push(...part.names.slice(0, PAGE_SIZE - rows.length));
    total += part.matches;
    after = part.unsearched;
  }
  const lastPage = lastPageOf(total, PAGE_SIZE);
  return page > lastPage ? findServices(filter, lastPage) : { rows, page, pageSize: PAGE_SIZE, total };
}

interface SharedNames {
  names: SharedNameSummary[];
  /** Set if there are more matches, which were not read. */
  isPartial: boolean;
}

export async function findSharedNames(filter: Filter): Promise<SharedNames> {
  const names: SharedNameSummary[] = [];
  let after: string | null = '';
  while (after !== null && names.length < MAX_SHARED_NAMES) {
    const part: SharedNamePage = await call('listSharedNames', { ...filter, after });
    names.push(...part.names);
    after = part.next;
  }
  return { names: names.sort((a, b) => compareText(a.name, b.name)), isPartial: after !== null };
}
