import { matchesAnyGlob } from '../base/glob.ts';
import type { DrainTerms } from './drains.ts';
import type { Warning } from './manifest.ts';
import { namespaceInTitle } from './warnings.ts';

/** These find the namespaces that our own messages name: an owner, or an object such as `Service shop/web`. */
const OWNER_IN_TEXT = /(?<=(?:belongs to|reserved for) )namespace ([-a-z0-9]+)/g;
const OBJECT_IN_TEXT = /\b([A-Z][A-Za-z]+) ([-a-z0-9]+)\/[-a-z0-9.]*[a-z0-9]/g;

/** The namespaces that a token may see. `scoped-rows.ts` says what that leaves of each family of rows. */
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

  /** Takes the names of other namespaces, and of their objects, out of a message about something in this scope. */
  redacted(text: string): string {
    if (!this.isLimited) return text;
    return text
      .replace(OWNER_IN_TEXT, (whole, namespace: string) => (this.allows(namespace) ? whole : 'another namespace'))
      .replace(OBJECT_IN_TEXT, (whole, kind: string, namespace: string) =>
        this.allows(namespace) ? whole : `a ${kind} in another namespace`,
      );
  }

  /** A drain's reason is free text that may speak of any namespace, so a limited token learns only when it ends. */
  drainTerms(terms: DrainTerms = {}): DrainTerms {
    return this.isLimited ? { until: terms.until } : terms;
  }

  /** Keeps the warnings about objects in this scope. One about a whole cluster sums up every namespace, so it goes. */
  warnings(all: Warning[]): Warning[] {
    if (!this.isLimited) return all;
    return all.flatMap(({ object, message }) => {
      const namespace = namespaceInTitle(object);
      return namespace !== '' && this.allows(namespace) ? [{ object, message: this.redacted(message) }] : [];
    });
  }
}
