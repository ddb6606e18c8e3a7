import { Scope } from '../fleet/scope.ts';
import type { RegionRanks } from './steering/region-map.ts';

/** Everything about who is asking that can change an answer. */
export interface CallerFacts {
  /** The id of the caller's home cluster. A token may name one that has not pushed yet. */
  home?: string | undefined;
  /** The namespace whose search path applies, as it would for a pod there. */
  namespace?: string | undefined;
  /** Where the caller is. It is kept as an order of regions, so that a whole part of the world shares its answers. */
  regionRanks?: RegionRanks | undefined;
  /** Whether the caller resolves outside names by itself, as a proxy with a fallback does. */
  hasOwnResolver?: boolean | undefined;
  /** The namespaces that the caller's token may see. */
  scope?: Scope | undefined;
}

/** Who is asking. A new fact goes into `cacheKey` too, or callers who differ in it would get each other's answers. */
export class Caller implements CallerFacts {
  readonly home: string | undefined;
  readonly namespace: string | undefined;
  readonly regionRanks: RegionRanks | undefined;
  readonly hasOwnResolver: boolean;
  readonly scope: Scope;
  /** Two callers with the same key get the same answers. */
  readonly cacheKey: string;

  constructor({ home, namespace, regionRanks, hasOwnResolver = false, scope = Scope.WHOLE_FLEET }: CallerFacts = {}) {
    this.home = home;
    this.namespace = namespace;
    this.regionRanks = regionRanks;
    this.hasOwnResolver = hasOwnResolver;
    this.scope = scope;
    this.cacheKey = `${home ?? ''} ${namespace ?? ''} ${regionRanks?.join('<') ?? ''}${hasOwnResolver ? ' own' : ''} ${scope.key}`;
  }
}
