// Reads a route's rules, to learn which backends serve its root.

import { z } from 'zod';
import type { BackendReference } from '../hostnames/health.ts';
import { isRootPath } from '../hostnames/health.ts';
import { optionalList, optionalText } from '../kinds/fields.ts';

const matchShape = z.object({
  path: z.object({ value: optionalText }).nullish(),
  headers: optionalList(z.unknown()),
  queryParams: optionalList(z.unknown()),
  /** This is a word in an HTTPRoute, and an object in a GRPCRoute. */
  method: z.union([z.string(), z.object({ service: optionalText, method: optionalText })]).nullish(),
});

const backendShape = z.object({
  group: optionalText,
  kind: optionalText,
  namespace: optionalText,
  name: z.string(),
  weight: z.number().nullish(),
});

const ruleShape = z.object({
  matches: optionalList(matchShape),
  filters: optionalList(z.object({ type: optionalText })),
  backendRefs: optionalList(backendShape),
});

export const rulesShape = optionalList(ruleShape);

type Rule = z.output<typeof ruleShape>;

/** Whether a match takes a plain request for `/`. */
function matchesRoot({ path, headers, queryParams, method }: z.output<typeof matchShape>): boolean {
  const isForSomeMethods = typeof method === 'string' ? method !== 'GET' : Boolean(method?.service || method?.method);
  return isRootPath(path?.value) && !headers?.length && !queryParams?.length && !isForSomeMethods;
}

function redirects({ filters }: Rule): boolean {
  return filters?.some(({ type }) => type === 'RequestRedirect') ?? false;
}

export function backendsOfRules(rules: Rule[], ownNamespace: string): BackendReference[] {
  return rules.flatMap((rule) => {
    if (redirects(rule)) return [];
    const isRoot = !rule.matches?.length || rule.matches.some(matchesRoot);
    return (rule.backendRefs ?? []).map(({ group, kind, namespace, name, weight }) => ({
      ...(!group && (kind ?? 'Service') === 'Service' && { service: `${namespace || ownNamespace}/${name}` }),
      ...(!isRoot && { role: 'side' as const }),
      ...(weight === 0 && { isWeightless: true as const }),
    }));
  });
}

export function onlyRedirects(rules: Rule[]): boolean {
  return rules.some(redirects) && rules.every((rule) => redirects(rule) || !rule.backendRefs?.length);
}
