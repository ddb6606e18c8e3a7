// What a token that is limited to some namespaces may see. Answers, explanations and lists all read their rows through
// here and through each index family's `visibleRows`, so to them the other namespaces are empty.

import { matchesAnyGlob } from '../base/matching.ts';
import type { DrainTerms } from '../snapshot/catalog.ts';
import { PODS, REVERSE } from '../snapshot/families/addresses.ts';
import { IMPORTED_ENDPOINTS, IMPORTS, NAMESPACES, SERVICES, UNSERVING } from '../snapshot/families/services.ts';
import { SHARED } from '../snapshot/families/shared.ts';
import { type Family, namespaceOf } from '../snapshot/rows.ts';
import type { Warning } from '../snapshot/warnings.ts';

/** The namespaces that a token may see. */
export class Scope {
  static readonly WHOLE_FLEET = new Scope(undefined);
  readonly isLimited: boolean;
  /** Two scopes with the same key allow the same namespaces. */
  readonly key: string;
  readonly #patterns: readonly string[] | undefined;

  static of({ namespaces }: { namespaces?: readonly string[] | undefined }): Scope {
    return namespaces ? new Scope(namespaces) : Scope.WHOLE_FLEET;
  }

  private constructor(patterns: readonly string[] | undefined) {
    this.#patterns = patterns;
    this.isLimited = patterns !== undefined;
    this.key = patterns ? `only:${patterns.join()}` : '';
  }

  allows(namespace: string): boolean {
    return !this.#patterns || matchesAnyGlob(this.#patterns, namespace);
  }

  /** Gives a message without the names of other namespaces, or of their objects. */
  show({ message, mentions = [] }: Pick<Warning, 'message' | 'mentions'>): string {
    const hidden = mentions.filter(({ from, namespace }) => from < message.length && !this.allows(namespace));
    return hidden.reduceRight(
      (text, { from, to, otherwise }) => text.slice(0, from) + otherwise + text.slice(to),
      message,
    );
  }

  /** A drain's reason is free text that may speak of any namespace, so a limited token learns only its times. */
  drainTerms(terms: DrainTerms = {}): DrainTerms {
    return this.isLimited ? { until: terms.until, since: terms.since } : terms;
  }

  /** Keeps the warnings about objects in this scope. One about a whole cluster sums up every namespace, so it goes. */
  warnings(all: Warning[]): Warning[] {
    if (!this.isLimited) return all;
    const own = all.filter(({ namespace }) => namespace !== '' && this.allows(namespace));
    return own.map((warning) => ({ ...warning, message: this.show(warning), mentions: undefined }));
  }
}

/** Says which namespace one row of a cluster's snapshot lies in. */
type NamespaceOf<Row> = (key: string, row: Row) => string;

function rule<Row>({ name }: Family<Row>, namespaceOfRow: NamespaceOf<Row>): [string, NamespaceOf<never>] {
  return [name, namespaceOfRow];
}

const NAMESPACE_OF_ROW = new Map([
  ...[SERVICES, IMPORTS, IMPORTED_ENDPOINTS, SHARED, UNSERVING].map((family) => rule<unknown>(family, namespaceOf)),
  rule(NAMESPACES, (namespace) => namespace),
  rule(REVERSE, (_, [, service]) => namespaceOf(service)),
  rule(PODS, (_, [, namespace]) => namespace),
]);

/** Gives the rows of a cluster's snapshot that a scope may see. A limited one sees nothing of a family with no rule here. */
export function scopedRows<Row>(scope: Scope, family: Family<Row>, key: string, rows: readonly Row[]): readonly Row[] {
  if (!scope.isLimited) return rows;
  const namespaceOfRow = NAMESPACE_OF_ROW.get(family.name) as NamespaceOf<Row> | undefined;
  return namespaceOfRow ? rows.filter((row) => scope.allows(namespaceOfRow(key, row))) : [];
}
