// Every operation of the Worker and of the Registry, declared once. The HTTP routes, the checks of roles and inputs,
// the OpenAPI document and the typed clients all come from this table.

import { z } from 'zod';
import { clusterId, label } from '../config/fields.ts';
import { applicableConfig, resolverConfig } from '../config/resolver.ts';
import type { JoinedIdentity, Role, Token } from '../snapshot/catalog.ts';
import { storedIdentity } from '../snapshot/catalog.ts';
import type { ForCluster } from './admin.ts';
import * as admin from './admin.ts';
import * as backup from './backup.ts';
import * as feed from './feed.ts';
import * as names from './names.ts';
import { probeReport } from './probes.ts';
import * as push from './push.ts';
import { rehearsalPage, rehearsalQuery } from './rehearsal.ts';
import type { NameHealthReport, RegistryMetrics, Times } from './reports.ts';
import * as reports from './reports.ts';
import { nameTimeline } from './timeline.ts';

/** An operation that has a route. Its input is its `params`, `query` and `body` together, as one object. */
export interface ApiRoute {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** This is the path as OpenAPI writes it, such as `/v1/clusters/{cluster}`. */
  path: string;
  summary: string;
  /** With null, the operation needs no token. */
  role: Role | null;
  /** If this is set, a token that is limited to namespaces is refused. It names what speaks of every namespace. */
  needsWholeFleet?: string;
  /** An operation goes to the Registry, unless this says that the isolate does it. */
  runsIn?: 'isolate';
  params?: z.ZodObject;
  query?: z.ZodObject;
  body?: z.ZodType;
  /** A route with no result answers 204. */
  result?: z.ZodType;
  /** If this is set, the result is a text of this media type, and not JSON. */
  textType?: string;
}

/** An operation that only the Worker's isolates ask of the Registry. Nothing checks its input, so it has only types. */
interface Internal<Input, Result> {
  role: Role | null;
  signature?: (input: Input) => Result;
}

function internal<Input, Result>(role: Role | null): Internal<Input, Result> {
  return { role };
}

const ofCluster = z.object({ cluster: clusterId });
const ofName = z.object({ name: names.nameText });
const plainText = { runsIn: 'isolate', result: z.string(), textType: 'text/plain; charset=utf-8' } as const;
const exporters = { role: 'push', params: ofCluster } as const;
const checks = { role: 'view', needsWholeFleet: 'checking the whole deployment', runsIn: 'isolate' } as const;
const readsConfig = { method: 'GET', role: 'view', needsWholeFleet: 'the config', result: resolverConfig } as const;

export const API_ROUTES = {
  health: { ...plainText, method: 'GET', path: '/healthz', summary: 'Whether the Worker runs', role: null },
  readiness: {
    ...plainText,
    method: 'GET',
    path: '/readyz',
    summary: 'Whether the Worker can answer queries',
    role: null,
  },
  version: {
    method: 'GET',
    path: '/version',
    summary: 'The release, and its push format',
    role: null,
    runsIn: 'isolate',
    result: z.object({ version: z.string(), format: z.int() }),
  },
  prove: {
    method: 'GET',
    path: '/v1/proof',
    summary: 'Prove that this is the Worker which kubedoh deploy has just uploaded',
    role: null,
    runsIn: 'isolate',
    query: z.object({ challenge: push.hash }),
    result: z.object({ host: z.string(), proof: z.string() }),
  },
  scrape: {
    ...plainText,
    method: 'GET',
    path: '/metrics',
    summary: 'Prometheus metrics',
    role: 'metrics',
    textType: 'text/plain; version=0.0.4; charset=utf-8',
  },

  head: {
    ...exporters,
    method: 'GET',
    path: '/v1/clusters/{cluster}/head',
    summary: 'Read the current revision, before a listing begins',
    result: push.head,
  },
  upload: {
    ...exporters,
    method: 'POST',
    path: '/v1/clusters/{cluster}/shards',
    summary: 'Upload shards',
    runsIn: 'isolate',
    body: push.uploadRequest,
  },
  commit: {
    ...exporters,
    method: 'POST',
    path: '/v1/clusters/{cluster}/commit',
    summary: 'Make a manifest the current revision',
    body: push.commitRequest,
    result: push.receipt,
  },
  heartbeat: {
    ...exporters,
    method: 'POST',
    path: '/v1/clusters/{cluster}/heartbeat',
    summary: 'Vouch for the current revision',
    body: push.heartbeatRequest,
    result: push.receipt,
  },
  listLookUps: {
    ...exporters,
    method: 'GET',
    path: '/v1/clusters/{cluster}/look-ups',
    summary: 'List the new hostnames to look up',
    query: push.lookUpFilter,
    result: push.lookUpPage,
  },
  takeFindings: {
    ...exporters,
    method: 'POST',
    path: '/v1/clusters/{cluster}/look-ups',
    summary: 'Report what the real zone has at new hostnames',
    body: push.findingsRequest,
  },
  takeLease: {
    ...exporters,
    method: 'PUT',
    path: '/v1/clusters/{cluster}/lease',
    summary: "Take or renew the watchers' lease",
    body: push.leaseRequest,
    result: push.head,
  },
  releaseLease: {
    ...exporters,
    method: 'POST',
    path: '/v1/clusters/{cluster}/lease/release',
    summary: 'Give up the lease',
    body: push.releaseRequest,
  },

  listClusters: {
    method: 'GET',
    path: '/v1/clusters',
    summary: 'List the clusters',
    role: 'view',
    result: z.array(admin.clusterSummary),
  },
  showCluster: {
    method: 'GET',
    path: '/v1/clusters/{cluster}',
    summary: 'Show a cluster and its warnings',
    role: 'view',
    params: ofCluster,
    result: admin.clusterDetail,
  },
  clusterDns: {
    method: 'GET',
    path: '/v1/clusters/{cluster}/dns',
    summary: "Read a cluster's domains and search list",
    role: 'view',
    runsIn: 'isolate',
    params: ofCluster,
    query: z.object({ namespace: label.default('default') }),
    result: admin.clusterDns,
  },
  drainCluster: {
    method: 'POST',
    path: '/v1/clusters/{cluster}/drain',
    summary: 'Leave a cluster out of shared names',
    role: 'operator',
    params: ofCluster,
    body: names.drainRequest.optional(),
  },
  rehearse: {
    method: 'GET',
    path: '/v1/clusters/{cluster}/rehearsal',
    summary: 'Tell what a drain or a removal would do to the answers, and change nothing',
    role: 'view',
    needsWholeFleet: 'a rehearsal',
    params: ofCluster,
    query: rehearsalQuery,
    result: rehearsalPage,
  },
  undrainCluster: {
    method: 'POST',
    path: '/v1/clusters/{cluster}/undrain',
    summary: 'Let a drained cluster back in',
    role: 'operator',
    params: ofCluster,
  },
  adoptCluster: {
    method: 'POST',
    path: '/v1/clusters/{cluster}/adopt',
    summary: 'Let a rebuilt cluster take over the id',
    role: 'admin',
    params: ofCluster,
  },
  removeCluster: {
    method: 'DELETE',
    path: '/v1/clusters/{cluster}',
    summary: 'Remove a cluster and its names',
    role: 'admin',
    params: ofCluster,
  },
  listIdentities: {
    method: 'GET',
    path: '/v1/identities',
    summary: 'List the identities of the clusters that have joined; masked unless for an admin',
    role: 'view',
    needsWholeFleet: "the clusters' identities",
    result: z.array(storedIdentity),
  },
  registerIdentity: {
    method: 'PUT',
    path: '/v1/clusters/{cluster}/identity',
    summary: "Register a cluster's identity, with jwksUri if its keys can be fetched there, and else with jwks",
    role: 'admin',
    runsIn: 'isolate',
    params: ofCluster,
    body: admin.identityRequest,
    result: storedIdentity,
  },

  listSharedNames: {
    method: 'GET',
    path: '/v1/shared-names',
    summary: 'List the hostnames, labels and shared services',
    role: 'view',
    query: names.sharedNameFilter,
    result: names.sharedNamePage,
  },
  showSharedName: {
    method: 'GET',
    path: '/v1/shared-names/{name}',
    summary: 'Show every claim to a name',
    role: 'view',
    params: ofName,
    result: names.sharedNameDetail,
  },
  nameTimeline: {
    method: 'GET',
    path: '/v1/shared-names/{name}/timeline',
    summary: 'Tell how each cluster has stood for a name, and which were answering',
    role: 'view',
    params: ofName,
    result: nameTimeline,
  },
  releaseName: {
    method: 'POST',
    path: '/v1/shared-names/{name}/release',
    summary: 'End the reservation of a hostname or label',
    role: 'admin',
    params: ofName,
    result: names.releasedName,
  },
  allowName: {
    method: 'POST',
    path: '/v1/shared-names/{name}/allow',
    summary: 'Let claims take a hostname that points elsewhere in the real zone',
    role: 'admin',
    params: ofName,
    result: names.allowedName,
  },
  drainName: {
    method: 'POST',
    path: '/v1/shared-names/{name}/drain',
    summary: 'Leave one cluster out of a name',
    role: 'operator',
    params: ofName,
    body: names.nameDrainRequest,
    result: names.drainOutcome,
  },
  undrainName: {
    method: 'POST',
    path: '/v1/shared-names/{name}/undrain',
    summary: 'Let a cluster back into a name',
    role: 'operator',
    params: ofName,
    body: names.nameUndrainRequest,
    result: names.drainOutcome,
  },
  listServices: {
    method: 'GET',
    path: '/v1/names',
    summary: 'Search the services',
    role: 'view',
    runsIn: 'isolate',
    query: names.serviceFilter,
    result: admin.namePage,
  },

  listTokens: {
    method: 'GET',
    path: '/v1/tokens',
    summary: 'List the tokens',
    role: 'admin',
    result: z.array(admin.tokenInfo),
  },
  createToken: {
    method: 'POST',
    path: '/v1/tokens',
    summary: 'Create a token',
    role: 'admin',
    runsIn: 'isolate',
    body: admin.tokenRequest,
    result: admin.newToken,
  },
  revokeToken: {
    method: 'DELETE',
    path: '/v1/tokens/{id}',
    summary: 'Revoke a token',
    role: 'admin',
    params: z.object({ id: z.string() }),
  },

  getConfig: { ...readsConfig, path: '/v1/config', summary: 'Read the config; masked unless for an admin' },
  configInUse: {
    ...readsConfig,
    path: '/configz',
    summary: 'Read the config in use, with secrets masked',
    runsIn: 'isolate',
  },
  applyConfig: {
    method: 'PUT',
    path: '/v1/config',
    summary: 'Replace the config',
    role: 'admin',
    body: applicableConfig,
    result: admin.appliedConfig,
  },
  setFederations: {
    method: 'PUT',
    path: '/v1/config/federations',
    summary: 'Replace the federations, and leave the rest of the config as it is',
    role: 'admin',
    body: z.strictObject({ federations: resolverConfig.shape.federations.unwrap() }),
    result: admin.appliedConfig,
  },
  listConfigRevisions: {
    ...readsConfig,
    path: '/v1/config/history',
    summary: "List the config's revisions",
    result: z.array(admin.configRevision),
  },
  getConfigRevision: {
    ...readsConfig,
    path: '/v1/config/history/{revision}',
    summary: 'Read a revision of the config; masked unless for an admin',
    params: z.object({ revision: admin.revisionText }),
  },
  rollBackConfig: {
    method: 'POST',
    path: '/v1/config/rollback',
    summary: 'Bring a revision back',
    role: 'admin',
    body: admin.rollbackRequest,
    result: admin.appliedConfig,
  },

  beginBackup: {
    method: 'POST',
    path: '/v1/backup',
    summary: 'Begin a backup',
    role: 'admin',
    result: backup.backupPage,
  },
  readBackup: {
    method: 'POST',
    path: '/v1/backup/pages',
    summary: 'Read more of a backup',
    role: 'admin',
    body: backup.backupCursor,
    result: backup.backupPage,
  },
  beginRestore: {
    method: 'POST',
    path: '/v1/restores',
    summary: 'Begin a restore, in place of any other',
    role: 'admin',
    body: backup.restoreRequest,
    result: backup.restoreId,
  },
  stageRecords: {
    method: 'POST',
    path: '/v1/restores/{id}/records',
    summary: "Upload a backup's records",
    role: 'admin',
    params: backup.restoreId,
    body: backup.restoreRecords,
  },
  finishRestore: {
    method: 'POST',
    path: '/v1/restores/{id}/finish',
    summary: 'Replace the fleet with what was uploaded',
    role: 'admin',
    params: backup.restoreId,
    result: backup.restoreProgress,
  },

  listEvents: {
    method: 'GET',
    path: '/v1/events',
    summary: 'List what has changed, and who changed it',
    role: 'view',
    query: reports.eventFilter,
    result: reports.eventPage,
  },
  overview: {
    method: 'GET',
    path: '/v1/overview',
    summary: 'Read the health of the clusters and of the shared names',
    role: 'view',
    query: reports.pageFilter,
    result: reports.overview,
  },
  explain: {
    method: 'GET',
    path: '/v1/explain',
    summary: 'Resolve a name and say why it answers so',
    role: 'view',
    runsIn: 'isolate',
    query: reports.explainQuery,
    result: reports.explanation,
  },
  answersByHome: {
    method: 'GET',
    path: '/v1/answers',
    summary: 'Resolve a name as a client in each cluster would',
    role: 'view',
    runsIn: 'isolate',
    query: reports.question.extend(reports.pageFilter.shape),
    result: reports.answersByHome,
  },
  openFeed: {
    method: 'GET',
    path: feed.FEED_SOCKET_PATH,
    summary: 'Open a WebSocket, on which each change is sent as it is made',
    role: 'replica',
    runsIn: 'isolate',
  },
  readFeed: {
    method: 'POST',
    path: '/v1/feed/changes',
    summary: 'Read what has changed since a version',
    role: 'replica',
    body: feed.feedRequest,
    result: feed.feedReply,
  },
  readFeedBlobs: {
    method: 'POST',
    path: '/v1/feed/blobs',
    summary: 'Read manifests and shards',
    role: 'replica',
    body: feed.blobsRequest,
    result: feed.blobsReply,
  },
  reportProbes: {
    method: 'POST',
    path: '/v1/feed/probes',
    summary: "Replace a replica's report on its probes",
    role: 'replica',
    body: probeReport,
  },
  listReplicas: {
    method: 'GET',
    path: '/v1/replicas',
    summary: 'List the replicas, and how far behind each is',
    role: 'view',
    needsWholeFleet: 'the list of replicas',
    result: z.array(feed.replicaInfo),
  },
  disconnectReplicas: {
    method: 'POST',
    path: '/v1/replicas/disconnect',
    summary: 'Close the socket of every replica, which then opens another',
    role: 'admin',
  },

  clientInfo: {
    method: 'GET',
    path: '/v1/client-info',
    summary: 'Read what a client set-up needs',
    role: 'query',
    runsIn: 'isolate',
    query: z.object({
      cluster: z
        .string()
        .optional()
        .describe("The cluster whose keys are tried first on a proxy's ServiceAccount token."),
    }),
    result: admin.clientInfo,
  },

  check: { ...checks, method: 'GET', path: '/v1/check', summary: 'Measure the deployment', result: reports.checkFacts },
  checkUpload: {
    method: 'POST',
    path: '/v1/check/upload',
    summary: 'Read a body as a push would be read, and keep nothing',
    role: 'view',
    runsIn: 'isolate',
    body: reports.trialUpload,
    result: reports.trialReceipt,
  },
  checkUpstream: {
    ...checks,
    method: 'GET',
    path: '/v1/check/upstreams/{index}',
    summary: 'Ask one upstream a question',
    params: reports.probeParams,
    result: reports.probeResult,
  },
  checkIdentity: {
    ...checks,
    method: 'GET',
    path: '/v1/check/identities/{index}',
    summary: "Load one identity's keys",
    params: reports.probeParams,
    result: reports.probeResult,
  },
} as const satisfies Record<string, ApiRoute>;

type NoInput = Record<never, never>;

export const OPERATIONS = {
  ...API_ROUTES,
  /** This does nothing, since the reply to any call but `readBlob` brings the changes to the catalog. */
  poll: internal<NoInput, void>(null),
  readBlob: internal<{ dataset: string; hash: string }, string | null>(null),
  storeShards: internal<ForCluster<{ shards: push.CheckedShard[] }>, void>('push'),
  noteRefusal: internal<ForCluster<reports.Refusal>, void>('push'),
  noteDenial: internal<reports.Denial, void>(null),
  addToken: internal<Token, admin.TokenInfo>('admin'),
  setIdentity: internal<JoinedIdentity, void>('admin'),
  times: internal<NoInput, Times>('view'),
  metrics: internal<NoInput, RegistryMetrics>('metrics'),
  nameHealth: internal<NoInput, NameHealthReport>('metrics'),
};

type Table = typeof OPERATIONS;
export type Operation = keyof Table;
export type RouteName = keyof typeof API_ROUTES;
export type IsolateOperation = {
  [Name in Operation]: Table[Name] extends { runsIn: 'isolate' } ? Name : never;
}[Operation];
export type RegistryOperation = Exclude<Operation, IsolateOperation>;

/** Gives the type of one part of a route's request, before or after its schema has parsed it. */
type Part<Name extends Operation, Key extends string, Stage extends 'input' | 'output'> =
  Table[Name] extends Record<Key, infer Schema extends z.ZodType> ? NonNullable<Schema['_zod'][Stage]> : NoInput;

/** What a client sends. Values in the path are typed as they are meant, although they travel as text. */
export type RequestOf<Name extends RouteName> = Part<Name, 'params', 'output'> &
  Part<Name, 'query', 'input'> &
  Part<Name, 'body', 'input'>;

/** What a handler is given, with every default filled in. */
export type InputOf<Name extends Operation> = Name extends RouteName
  ? Part<Name, 'params', 'output'> & Part<Name, 'query', 'output'> & Part<Name, 'body', 'output'>
  : Table[Name] extends Internal<infer Input, unknown>
    ? Input
    : never;

export type ResultOf<Name extends Operation> = Name extends RouteName
  ? Table[Name] extends { result: infer Schema extends z.ZodType }
    ? z.output<Schema>
    : undefined
  : Table[Name] extends Internal<never, infer Result>
    ? Result
    : never;

/** An input with no required field may be left out. */
export type Arguments<Input> = NoInput extends Input ? [input?: Input] : [input: Input];
