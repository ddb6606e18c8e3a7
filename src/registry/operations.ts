// Runs one operation for a caller. Its handler is the function of the same name in one of the modules below.

import type { ForCluster } from '../api/admin.ts';
import { type InputOf, OPERATIONS, type RegistryOperation, type ResultOf } from '../api/operations.ts';
import { Problem } from '../api/problem.ts';
import type { RegistryCall } from '../api/registry.ts';
import { Scope } from '../fleet/scope.ts';
import { blobKey } from '../snapshot/catalog.ts';
import * as backup from './backup/read.ts';
import * as restore from './backup/restore.ts';
import * as claims from './commands/claims.ts';
import * as clusters from './commands/clusters.ts';
import * as config from './commands/config.ts';
import * as drains from './commands/drains.ts';
import * as pushes from './commands/push.ts';
import * as refusals from './commands/refusals.ts';
import * as tokens from './commands/tokens.ts';
import * as feed from './feed/reads.ts';
import { disconnectReplicas, listReplicas } from './feed/replicas.ts';
import { recordConditionsIfQuick } from './index/condition-changes.ts';
import { reportProbes } from './probes/verdicts.ts';
import * as clusterReports from './reports/clusters.ts';
import * as events from './reports/events.ts';
import * as nameHealth from './reports/name-health.ts';
import * as nameReports from './reports/names.ts';
import * as overview from './reports/overview.ts';
import { rehearse } from './reports/rehearsal.ts';
import { nameTimeline } from './reports/timeline.ts';
import { actorOf, type Grant, grantOfCredential, requireRole, unknownToken } from './roles.ts';
import type { State } from './store/state.ts';

/** A handler may return a `Problem` rather than throw it, when what it wrote before refusing must be kept. */
type Handler<Input, Result> = (
  state: State,
  input: Input,
  scope: Scope,
  grant: Grant | undefined,
) => Result | Promise<Result> | Problem;
// biome-ignore lint/suspicious/noConfusingVoidType: A handler with no result returns nothing.
type Returned<Result> = Result extends undefined ? void : Result;

const HANDLERS: { [Name in RegistryOperation]: Handler<InputOf<Name>, Returned<ResultOf<Name>>> } = {
  ...pushes,
  ...refusals,
  ...claims,
  ...drains,
  ...tokens,
  ...clusters,
  ...config,
  ...clusterReports,
  ...nameReports,
  ...nameHealth,
  ...events,
  ...overview,
  ...backup,
  ...restore,
  ...feed,
  rehearse,
  nameTimeline,
  reportProbes,
  listReplicas,
  disconnectReplicas,
  poll: () => {},
  readBlob: ({ blobs }, { dataset, hash }) => blobs.text(blobKey(dataset, hash)) ?? null,
};

function isOperation(name: string): name is RegistryOperation {
  return Object.hasOwn(OPERATIONS, name) && Object.hasOwn(HANDLERS, name);
}

/** Runs one operation. The isolate's catalog may be seconds old, so the caller's token is checked again here. */
export function perform(state: State, { operation, input = {}, credential }: RegistryCall): unknown {
  if (!isOperation(operation)) {
    throw new Problem('unavailable', 'the Registry and this isolate run different releases: try again shortly');
  }
  // The type of `CallRegistry` has already matched the input to the operation.
  const handler = HANDLERS[operation] as Handler<unknown, unknown>;
  const { role } = OPERATIONS[operation];
  if (!role) return handler(state, input, Scope.WHOLE_FLEET, undefined);

  const grant = credential && grantOfCredential(state, credential);
  if (!credential || !grant) throw unknownToken();
  requireRole(grant, role, (input as Partial<ForCluster>).cluster);
  state.journal.actor = actorOf(state, credential);
  const result = handler(state, input, Scope.of(grant), grant);
  recordConditionsIfQuick(state);
  return result;
}
