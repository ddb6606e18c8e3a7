import { isDeepStrictEqual } from 'node:util';
import { unique } from '../base/lists.ts';
import { maskResolverConfig } from '../config/mask.ts';
import type { ResolverConfig } from '../config/resolver.ts';

export interface Change {
  field: string;
  live: unknown;
  wanted: unknown;
}

/** Lists the fields that differ. Their values are masked, since a diff often ends up in a CI log. */
export function configChanges(live: ResolverConfig, wanted: ResolverConfig): Change[] {
  const fields = unique([...Object.keys(live), ...Object.keys(wanted)]) as (keyof ResolverConfig)[];
  const maskedLive = maskResolverConfig(live);
  const maskedWanted = maskResolverConfig(wanted);
  const changes: Change[] = [];
  for (const field of fields) {
    // The Worker shows a view token only the masked form, which can be compared only with another masked form.
    const cameMasked = JSON.stringify(live[field] ?? '').includes('***');
    const comparable = cameMasked ? maskedWanted[field] : wanted[field];
    if (isDeepStrictEqual(live[field], comparable)) continue;
    changes.push({ field, live: maskedLive[field] ?? null, wanted: maskedWanted[field] ?? null });
  }
  return changes;
}

function valueLines(sign: '-' | '+', field: string, value: unknown): string[] {
  return value === null ? [] : [`${sign} ${field}: ${JSON.stringify(value)}`];
}

/** Gives a line for each item that the other list does not have in the same place. */
function itemLines(sign: '-' | '+', field: string, items: unknown[], otherItems: unknown[]): string[] {
  return items.flatMap((item, index) =>
    isDeepStrictEqual(item, otherItems[index]) ? [] : valueLines(sign, `${field}[${index}]`, item),
  );
}

function changeLines({ field, live, wanted }: Change): string[] {
  if (!Array.isArray(live) || !Array.isArray(wanted)) {
    return [...valueLines('-', field, live), ...valueLines('+', field, wanted)];
  }
  if (isDeepStrictEqual(live, wanted)) return [`~ ${field}: a masked part differs`];
  return [...itemLines('-', field, live, wanted), ...itemLines('+', field, wanted, live)];
}

export function changesText(changes: Change[]): string {
  return changes.flatMap(changeLines).join('\n');
}
