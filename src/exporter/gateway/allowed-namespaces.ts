import { z } from 'zod';
import type { Labels } from '../../config/label-selector.ts';
import { optionalList, optionalText } from '../kinds/fields.ts';
import type { Related } from '../kinds/kind.ts';
import { NAMESPACE } from '../kinds/namespace.ts';

const expressionShape = z.object({
  key: z.string(),
  operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
  values: optionalList(z.string()),
});
type Expression = z.output<typeof expressionShape>;

const selectorShape = z.object({
  matchLabels: z.record(z.string(), z.string()).nullish(),
  matchExpressions: optionalList(expressionShape),
});
type Selector = z.output<typeof selectorShape>;

export const allowedNamespacesShape = z.object({ from: optionalText, selector: selectorShape.nullish() }).nullish();

/** The namespaces whose routes may attach to a listener, or whose ListenerSets may attach to a Gateway. */
export type AllowedNamespaces = 'all' | 'none' | { only: string } | { selector: Selector };

export function readAllowedNamespaces(
  given: z.output<typeof allowedNamespacesShape>,
  byDefault: 'Same' | 'None',
  ownNamespace: string,
): AllowedNamespaces {
  const from = given?.from || byDefault;
  if (from === 'All') return 'all';
  if (from === 'Same') return { only: ownNamespace };
  return from === 'Selector' && given?.selector ? { selector: given.selector } : 'none';
}

/** This is asked only about an object that a controller has accepted. Where labels are unknown, its word stands. */
export function allowsNamespace(allowed: AllowedNamespaces, namespace: string, related: Related): boolean {
  if (typeof allowed === 'string') return allowed === 'all';
  if ('only' in allowed) return allowed.only === namespace;
  const labels = related.get(NAMESPACE, namespace)?.labels;
  return labels === undefined || matches(allowed.selector, labels);
}

function matches({ matchLabels, matchExpressions }: Selector, labels: Labels): boolean {
  const hasLabels = Object.entries(matchLabels ?? {}).every(([key, value]) => labels[key] === value);
  return hasLabels && (matchExpressions ?? []).every((expression) => holds(expression, labels));
}

function holds({ key, operator, values }: Expression, labels: Labels): boolean {
  if (operator === 'Exists') return Object.hasOwn(labels, key);
  if (operator === 'DoesNotExist') return !Object.hasOwn(labels, key);
  const isListed = (values ?? []).some((value) => labels[key] === value);
  return operator === 'In' ? isListed : !isListed;
}
