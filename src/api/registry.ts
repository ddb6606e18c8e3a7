import type { CatalogVersion } from '../snapshot/catalog.ts';
import type { Arguments, InputOf, RegistryOperation, ResultOf } from './operations.ts';
import type { ProblemDocument } from './problem.ts';
import type { QueryCounts, TokenUses } from './reports.ts';

// The contract between the Worker's isolates and the Registry.

/**
 * The Registry as an isolate sees it. A refusal is thrown as its `Problem`.
 *
 * @example
 * await callRegistry('drainCluster', { cluster: 'east' });
 */
export type CallRegistry = <Name extends RegistryOperation>(
  name: Name,
  ...input: Arguments<InputOf<Name>>
) => Promise<ResultOf<Name>>;

/**
 * Says who is asking: a token by its hash, or a ServiceAccount token that the Worker has verified. The isolate says
 * whether a token is the first admin's, because the Registry's own copy of that secret may be out of date.
 */
export type Credential = { tokenHash: string; isFirstAdmin: boolean } | AccountCredential | ProxyCredential;

interface AccountCredential {
  cluster: string;
  issuer: string;
  subject: string;
}

export interface ProxyCredential extends AccountCredential {
  /** This is a hash of the keys that verified the token. A feed stays open for long, and must end when those change. */
  proxyKeys: string;
}

/** Says which catalog a replica has. */
export interface Position {
  /** This is the version that it has from the Registry. */
  have?: CatalogVersion | undefined;
  /** This is the newest version that it has seen, from the Registry or among the checkpoints. */
  seen?: CatalogVersion | undefined;
}

/** One call as it travels. Every call but `readBlob` doubles as a poll for the catalog. */
export interface RegistryCall extends Position {
  operation: string;
  input?: unknown;
  credential?: Credential | undefined;
  /** How long the caller has failed to get through. That time does not count towards any cluster's silence. */
  unreachableMs?: number | undefined;
  /** How long ago the last of those failures was. */
  lastFailureAgoMs?: number | undefined;
  queries?: QueryCounts | undefined;
  tokenUses?: TokenUses | undefined;
}

/** Brings a caller's catalog up to date. With neither `catalog` nor `changes`, it is so already. */
export interface Update {
  /** This is the whole catalog, as JSON. */
  catalog?: string;
  /** These are the `CatalogChanges` since the caller's version, as JSON. */
  changes?: string;
  /** The Registry sets this under load. It is the least time that the caller should wait before its next poll. */
  pollAfterMs?: number;
}

export interface RegistryReply extends Update {
  result?: unknown;
  problem?: ProblemDocument;
}
