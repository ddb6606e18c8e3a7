import { isDeepStrictEqual } from 'node:util';
import { maskResolverConfig } from '../config/mask.ts';
import type { ResolverConfig } from '../config/resolver.ts';

export interface Change {
  field: string;
  live: unknown;
  wanted: unknown;
}

/** The fields that differ. Their values are masked, since a diff often ends up in a CI log. */
export function configChanges(live: ResolverConfig, wanted: ResolverConfig): Change[] {
  const fields = [...new Set([...Object.keys(live), ...Object.keys(wanted)])] as (keyof ResolverConfig)[];
  const [liveShown, wantedShown] = [maskResolverConfig(live), maskResolverConfig(wanted)];
  // The Worker shows a view token only the masked form.
  const isMasked = (field: keyof ResolverConfig): boolean => JSON.stringify(live[field] ?? '').includes('***');
  return fields
    .filter((field) => !isDeepStrictEqual(live[field], isMasked(field) ? wantedShown[field] : wanted[field]))
    .map((field) => ({ field, live: liveShown[field] ?? null, wanted: wantedShown[field] ?? null }));
}

export function changesText(changes: Change[]): string {
  const lines = (sign: string, field: string, value: unknown, other: unknown): string[] => {
    if (!Array.isArray(value) || !Array.isArray(other))
      return value === null ? [] : [`${sign} ${field}: ${JSON.stringify(value)}`];
    const differing = value.flatMap((item, at) =>
      isDeepStrictEqual(item, other[at]) ? [] : `${sign} ${field}[${at}]: ${JSON.stringify(item)}`,
    );
    return sign === '+' && isDeepStrictEqual(value, other) ? [`~ ${field}: a masked part differs`] : differing;
  };
  return changes
    .flatMap(({ field, live, wanted }) => [...lines('-', field, live, wanted), ...lines('+', field, wanted, live)])
    .join('\n');
}
