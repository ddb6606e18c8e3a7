// Reads a whole rehearsal and puts it in words, for the command line and the console alike.

import { compareText, shortList } from '../base/lists.ts';
import type { Call } from './client.ts';
import type { RequestOf } from './operations.ts';
import type { Move, RehearsalPage, RehearsedAnswer, RehearsedName } from './rehearsal.ts';

const MAX_LISTED = 6;

/** Gives the stranded names first. It stops early once it has `enough`, and then says so. */
export async function readRehearsal(
  call: Call,
  request: RequestOf<'rehearse'>,
  enough = Infinity,
): Promise<{ names: RehearsedName[]; isPartial: boolean }> {
  const names: RehearsedName[] = [];
  let after: string | undefined;
  do {
    const page: RehearsalPage = await call('rehearse', { ...request, after });
    names.push(...page.names);
    after = page.next ?? undefined;
  } while (after && names.length < enough);
  names.sort((a, b) => Number(b.isStranded) - Number(a.isStranded) || compareText(a.name, b.name));
  return { names, isPartial: after !== undefined };
}

function answerText({ clusters, addresses, isFailingOpen }: RehearsedAnswer): string {
  const where = shortList(clusters, MAX_LISTED) || 'no cluster';
  const at = addresses.length > 0 ? ` (${shortList(addresses, 2)})` : '';
  return `${where}${at}${isFailingOpen ? ', failing open' : ''}`;
}

export function moveText({ homes, from, to }: Move): string {
  const clients = shortList(
    homes.map((home) => home ?? 'no cluster'),
    MAX_LISTED,
  );
  return `clients in ${clients}: from ${answerText(from)} to ${answerText(to)}`;
}

export function endpointsText({ readyEndpoints }: RehearsedName): string {
  return readyEndpoints
    ? `${readyEndpoints.left} of ${readyEndpoints.now} ready endpoints would be left`
    : 'no Service stands behind it';
}

export function rehearsalSummary(names: RehearsedName[]): string {
  if (names.length === 0) return 'No answer would change.';
  const counted = (count: number): string => (count === 1 ? '1 name' : `${count} names`);
  const stranded = names.filter(({ isStranded }) => isStranded).length;
  const moved = `${counted(names.length - stranded)} would move`;
  return stranded > 0
    ? `${moved}, and ${counted(stranded)} would be stranded, with no healthy cluster for some clients.`
    : `${moved}, and none would be stranded.`;
}
