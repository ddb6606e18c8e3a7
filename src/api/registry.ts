import type { CatalogVersion } from '../snapshot/catalog.ts';
import type { ProblemDocument } from './problem.ts';

/** Who asks for a write: a token by its hash, or a ServiceAccount token that the Worker has verified. */
export type Credential = { tokenHash: string } | { cluster: string; issuer: string; subject: string };

/** Counts of queries, keyed `<rcode> <type>`. */
export type QueryCounts = Record<string, number>;

/** Every call to the Registry doubles as a poll for the catalog. */
export interface RegistryCall {
  operation: string;
  input?: unknown;
  credential?: Credential | undefined;
  /** The catalog that the caller has from the Registry. */
  have?: CatalogVersion | undefined;
  /** How long the caller has failed to get through. That time is not held against any cluster. */
  unreachableMs?: number | undefined;
  queries?: QueryCounts | undefined;
}

export interface RegistryReply {
  result?: unknown;
  problem?: ProblemDocument;
  /** Present unless the caller has it. */
  catalog?: string;
  /** Under load: the least time until the next poll. */
  pollAfterMs?: number;
}
