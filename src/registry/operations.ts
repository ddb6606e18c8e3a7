import { Problem } from '../api/problem.ts';
import type { Credential, ForCluster, Operation, RegistryCall, RegistryOperations } from '../api/registry.ts';
import { ROLE_NEEDED } from '../api/registry.ts';
import { FIRST_ADMIN, type Grant, grantOf, pushGrant, requireRole, unknownToken } from '../api/roles.ts';
import type { ClusterIdentity } from '../config/resolver.ts';
import { blobKey } from '../snapshot/catalog.ts';
import { Scope } from '../snapshot/scope.ts';
import { beginBackup, readBackup } from './backup/read.ts';
import { beginRestore, finishRestore, stageRecords } from './backup/restore.ts';
import { adoptCluster, removeCluster } from './cluster-admin.ts';
import { applyConfig, rollBackConfig } from './config/apply.ts';
import { getConfigRevision, listConfigRevisions } from './config/history.ts';
import { setDrained } from './drains/clusters.ts';
import { drainName, undrainName } from './drains/names.ts';
import { actorOf } from './events/actor.ts';
import { listEvents } from './events/list.ts';
import { noteDenial, noteRefusal } from './events/refusals.ts';
import { allIdentities, setIdentity } from './identities.ts';
import { releaseLease } from './lease.ts';
import { allowName, listLookUps, takeFindings } from './names/admission.ts';
import { nameHealth } from './names/health.ts';
import { listSharedNames } from './names/list.ts';
import { releaseName } from './names/release.ts';
import { showSharedName } from './names/show.ts';
import { overview } from './overview.ts';
import { commit, head, heartbeat, takeLease, upload } from './push.ts';
import type { State } from './state.ts';
import { listClusters, metrics, showCluster, times } from './status.ts';
import { addToken, listTokens, revokeToken } from './tokens.ts';

function read({ blobs }: State, { owner, hash }: { owner: string; hash: string }): string | null {
  return blobs.text(blobKey(owner, hash)) ?? null;
}

/** A handler may return a `Problem` rather than throw it, when what it wrote before refusing must be kept. */
type Handlers = {
  [O in Operation]: (
    state: State,
    input: Parameters<RegistryOperations[O]>[0],
    scope: Scope,
    grant: Grant | undefined,
  ) => ReturnType<RegistryOperations[O]> | Problem;
};

const HANDLERS: Handlers = {
  poll: () => null,
  read,
  head,
  upload,
  commit,
  heartbeat,
  takeLease,
  releaseLease,
  listLookUps,
  takeFindings,
  noteRefusal,
  noteDenial,
  listEvents,
  overview,
  listClusters,
  showCluster,
  listSharedNames,
  showSharedName,
  times,
  metrics,
  nameHealth,
  getConfig: (state) => state.get('config'),
  listTokens,
  addToken,
  revokeToken,
  setDrained,
  drainName,
  undrainName,
  listIdentities: (state) => state.all('identity'),
  setIdentity,
  adoptCluster,
  removeCluster,
  releaseName,
  allowName,
  applyConfig,
  rollBackConfig,
  listConfigRevisions,
  getConfigRevision,
  beginBackup,
  readBackup,
  beginRestore,
  stageRecords,
  finishRestore,
};

function isOperation(name: string): name is Operation {
  return Object.hasOwn(HANDLERS, name);
}

function grantOfCredential(state: State, credential: Credential): Grant | undefined {
  if ('tokenHash' in credential) {
    if (credential.isFirstAdmin) return FIRST_ADMIN;
    const known = { firstAdminHash: undefined, tokens: state.all('token') };
    return grantOf(credential.tokenHash, known, state.clock.now());
  }
  const isSame = ({ cluster, issuer, subject }: ClusterIdentity): boolean =>
    cluster === credential.cluster && issuer === credential.issuer && subject === credential.subject;
  return allIdentities(state).some(isSame) ? pushGrant(credential.cluster) : undefined;
}

/** Runs one operation. The Worker's catalog may be seconds old, so the caller's token is checked again here. */
export function perform(state: State, { operation, input, credential }: RegistryCall): unknown {
  if (!isOperation(operation)) {
    throw new Problem('unavailable', 'the Registry is still on an older release: try again shortly');
  }
  const needed = ROLE_NEEDED[operation];
  let scope = Scope.WHOLE_FLEET;
  let grant: Grant | undefined;
  if (needed) {
    grant = credential && grantOfCredential(state, credential);
    if (!credential || !grant) throw unknownToken();
    requireRole(grant, needed, (input as Partial<ForCluster> | undefined)?.cluster);
    scope = Scope.of(grant);
    state.journal.actor = actorOf(state, credential);
  }
  // The caller's RegistryClient has already matched the input to the operation.
  const handler = HANDLERS[operation] as (state: State, input: unknown, scope: Scope, grant?: Grant) => unknown;
  return handler(state, input, scope, grant);
}
