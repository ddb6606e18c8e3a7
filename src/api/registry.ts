import type { ResolverConfig } from '../config/resolver.ts';
import type { CatalogVersion, JoinedIdentity, Role, Token } from '../snapshot/catalog.ts';
import type { ClusterDetail, ClusterSummary } from './admin.ts';
import type { BackupCursor, BackupPage, RestoreId, RestoreProgress, RestoreRecords, RestoreRequest } from './backup.ts';
import type { AppliedConfig, ConfigRevision, RollbackRequest } from './config-history.ts';
import type { DrainOutcome, DrainRequest } from './drains.ts';
import type { Denial, EventFilter, EventPage } from './events.ts';
import type { LookUpFilter, LookUpFinding, LookUpPage } from './look-ups.ts';
import type { Overview, PageFilter } from './overview.ts';
import type { ProblemDocument } from './problem.ts';
import type { CommitRequest, Head, HeartbeatRequest, LeaseRequest, Receipt } from './push.ts';
import type { CheckedShard } from './push-checks.ts';
import type { AllowedName, ReleasedName, SharedNameDetail, SharedNameFilter, SharedNamePage } from './shared-names.ts';

// The contract between the Worker's isolates and the Registry.

/** A request that is about one cluster. */
export type ForCluster<Request = unknown> = Request & { cluster: string };

/** Answers that failed open are counted under this key, as well as under their rcode and type. */
export const FAILED_OPEN = 'failed-open';
/** The queries that had to wait for a catalog are counted under this key too. */
export const WAITED = 'waited';

/** Counts of queries, keyed `<rcode> <type>`. */
export type QueryCounts = Record<string, number>;

/** When tokens were last used, by their ids. */
export type TokenUses = Record<string, number>;

/** A token's use is noted no more often than this. */
export const TOKEN_USE_STEP_MS = 3_600_000;

/** For each owner, when its revision was made and when it last reported. The catalog holds no such times. */
export type Times = Record<string, { changedAt: number | null; contactAt: number | null }>;

export interface RegistryMetrics {
  clusters: ClusterSummary[];
  kvWritesToday: number;
  rowsWrittenToday: number;
  checkpointLagSeconds: number;
  queries: QueryCounts;
  failedOpen: number;
  waited: number;
}

export interface NameHealth {
  name: string;
  /** If namespaces share the name, this is the first of them. */
  namespace: string;
  clusters: number;
  healthyClusters: number;
}

export interface NameHealthReport {
  /** There is a limit to these, and the least healthy come first. */
  names: NameHealth[];
  /** These count every shared name, by whether none, some or all of its clusters are healthy. */
  totals: { down: number; degraded: number; healthy: number };
}

/** Everything that the Registry can be asked to do. `registry/operations.ts` has the other end of each. */
export interface RegistryOperations {
  /** Does nothing, since every call brings any newer catalog. */
  poll(): null;
  read(blob: { owner: string; hash: string }): string | null;

  head(request: ForCluster): Head;
  upload(request: ForCluster<{ shards: CheckedShard[] }>): null;
  commit(request: ForCluster<CommitRequest>): Receipt;
  heartbeat(request: ForCluster<HeartbeatRequest>): Receipt;
  takeLease(request: ForCluster<LeaseRequest>): Head;
  releaseLease(request: ForCluster<{ holder: string }>): null;
  listLookUps(request: ForCluster<LookUpFilter>): LookUpPage;
  takeFindings(request: ForCluster<{ findings: LookUpFinding[] }>): null;
  noteRefusal(request: ForCluster<{ cause: string }>): null;
  noteDenial(denial: Denial): null;

  listEvents(filter: EventFilter): EventPage;
  overview(filter: PageFilter): Overview;
  listClusters(): ClusterSummary[];
  showCluster(request: ForCluster): ClusterDetail;
  listSharedNames(filter: SharedNameFilter): SharedNamePage;
  showSharedName(request: { name: string }): SharedNameDetail;
  times(): Times;
  metrics(): RegistryMetrics;
  nameHealth(): NameHealthReport;
  getConfig(): ResolverConfig;
  listConfigRevisions(): ConfigRevision[];
  getConfigRevision(request: { revision: number }): ResolverConfig;

  listTokens(): (Token & { lastUsedAt?: number | undefined })[];
  addToken(token: Token): Token;
  revokeToken(request: { id: string }): null;
  setDrained(request: ForCluster<{ drained: boolean } & DrainRequest>): null;
  drainName(request: ForCluster<{ name: string } & DrainRequest>): DrainOutcome;
  undrainName(request: ForCluster<{ name: string }>): DrainOutcome;
  listIdentities(): JoinedIdentity[];
  setIdentity(identity: JoinedIdentity): null;
  adoptCluster(request: ForCluster): null;
  removeCluster(request: ForCluster): null;
  releaseName(request: { name: string }): ReleasedName;
  allowName(request: { name: string }): AllowedName;
  applyConfig(config: ResolverConfig): AppliedConfig;
  rollBackConfig(request: RollbackRequest): AppliedConfig;

  beginBackup(): BackupPage;
  readBackup(cursor: BackupCursor): BackupPage;
  beginRestore(request: RestoreId & RestoreRequest): RestoreId;
  stageRecords(request: RestoreId & RestoreRecords): null;
  finishRestore(request: RestoreId): RestoreProgress;
}

export type Operation = keyof RegistryOperations;

/** The role that each operation needs. Those with none serve the Worker's own read side. */
export const ROLE_NEEDED: Readonly<Record<Operation, Role | null>> = {
  poll: null,
  read: null,
  head: 'push',
  upload: 'push',
  commit: 'push',
  heartbeat: 'push',
  takeLease: 'push',
  releaseLease: 'push',
  listLookUps: 'push',
  takeFindings: 'push',
  noteRefusal: 'push',
  noteDenial: null,
  listEvents: 'view',
  overview: 'view',
  listClusters: 'view',
  showCluster: 'view',
  listSharedNames: 'view',
  showSharedName: 'view',
  times: 'view',
  metrics: 'metrics',
  nameHealth: 'metrics',
  getConfig: 'view',
  listConfigRevisions: 'view',
  getConfigRevision: 'view',
  listTokens: 'admin',
  addToken: 'admin',
  revokeToken: 'admin',
  setDrained: 'operator',
  drainName: 'operator',
  undrainName: 'operator',
  listIdentities: 'view',
  setIdentity: 'admin',
  adoptCluster: 'admin',
  removeCluster: 'admin',
  releaseName: 'admin',
  allowName: 'admin',
  applyConfig: 'admin',
  rollBackConfig: 'admin',
  beginBackup: 'admin',
  readBackup: 'admin',
  beginRestore: 'admin',
  stageRecords: 'admin',
  finishRestore: 'admin',
};

/**
 * The Registry as an isolate sees it. A refusal is thrown as its `Problem`.
 *
 * @example
 * await registry.setDrained({ cluster: 'east', drained: true });
 */
export type RegistryClient = {
  [O in Operation]: (...input: Parameters<RegistryOperations[O]>) => Promise<ReturnType<RegistryOperations[O]>>;
};

/** Makes a client with a method for each operation, all of which go through `send`. */
export function registryClient(send: (operation: Operation, input: unknown) => Promise<unknown>): RegistryClient {
  const operations = Object.keys(ROLE_NEEDED) as Operation[];
  const methods = operations.map((operation) => [operation, (input: unknown) => send(operation, input)]);
  return Object.fromEntries(methods) as RegistryClient;
}

/**
 * Says who is asking: a token by its hash, or a ServiceAccount token that the Worker has verified. The isolate says
 * whether a token is the first admin's, because the Registry's own copy of that secret may be out of date.
 */
export type Credential =
  { tokenHash: string; isFirstAdmin: boolean } | { cluster: string; issuer: string; subject: string };

/** One call as it travels. Every call doubles as a poll for the catalog. */
export interface RegistryCall {
  operation: string;
  input?: unknown;
  credential?: Credential | undefined;
  /** The version of the catalog that the caller already has from the Registry. */
  have?: CatalogVersion | undefined;
  /** The newest version that the caller has seen, from the Registry or from KV. */
  seen?: CatalogVersion | undefined;
  /** How long the caller has failed to get through. That time does not count towards any cluster's silence. */
  unreachableMs?: number | undefined;
  /** How long ago the last of those failures was. */
  lastFailureAgoMs?: number | undefined;
  queries?: QueryCounts | undefined;
  tokenUses?: TokenUses | undefined;
}

export interface RegistryReply {
  result?: unknown;
  problem?: ProblemDocument;
  /** The catalog as JSON, unless the caller has this version or is sent `changes`. */
  catalog?: string;
  /** The `CatalogChanges` since the caller's version, as JSON. */
  changes?: string;
  /** The Registry sets this under load. It is the least time that the caller should wait before its next poll. */
  pollAfterMs?: number;
}
