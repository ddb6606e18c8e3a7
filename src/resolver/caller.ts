/** Everything about who is asking that can change an answer. */
export interface CallerFacts {
  /** The id of the caller's home cluster. A token may name one that has not pushed yet. */
  home?: string | undefined;
  /** The namespace whose search path applies, as it would for a pod there. */
  namespace?: string | undefined;
}

/** Who is asking. A new fact goes into `cacheKey` too, or callers who differ in it would get each other's answers. */
export class Caller implements CallerFacts {
  readonly home: string | undefined;
  readonly namespace: string | undefined;
  /** Two callers with the same key get the same answers. */
  readonly cacheKey: string;

  constructor({ home, namespace }: CallerFacts = {}) {
    this.home = home;
    this.namespace = namespace;
    this.cacheKey = `${home ?? ''} ${namespace ?? ''}`;
  }
}
