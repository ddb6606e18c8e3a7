import { Problem } from '../api/problem.ts';
import type { Credential } from '../api/registry.ts';
import { denial, type Grant } from '../api/roles.ts';
import { blobKey, isExpired, type Role } from '../snapshot/catalog.ts';
import { adoptCluster, removeCluster, setDrained } from './cluster-admin.ts';
import { releaseLease } from './lease.ts';
import { commit, head, heartbeat, takeLease, upload } from './push.ts';
import { addToken, applyConfig, revokeToken } from './settings.ts';
import type { State } from './state.ts';
import { listClusters, metrics, showCluster, times } from './status.ts';

function read({ blobs }: State, { owner, hash }: { owner: string; hash: string }): string | null {
  return blobs.text(blobKey(owner, hash)) ?? null;
}

/** Each operation, with the role that it needs. Those with none serve the Worker's own read side. */
export const OPERATIONS = {
  poll: [null, (): null => null],
  read: [null, read],
  head: ['push', head],
  upload: ['push', upload],
  commit: ['push', commit],
  heartbeat: ['push', heartbeat],
  takeLease: ['push', takeLease],
  releaseLease: ['push', releaseLease],
  listClusters: ['view', listClusters],
  showCluster: ['view', showCluster],
  times: ['view', times],
  metrics: ['view', metrics],
  getConfig: ['view', (state: State) => state.get('meta').config],
  listTokens: ['admin', (state: State) => state.all('token')],
  setDrained: ['admin', setDrained],
  adoptCluster: ['admin', adoptCluster],
  removeCluster: ['admin', removeCluster],
  addToken: ['admin', addToken],
  revokeToken: ['admin', revokeToken],
  applyConfig: ['admin', applyConfig],
} as const satisfies Record<string, readonly [Role | null, (state: State, input: never) => unknown]>;

export type Operation = keyof typeof OPERATIONS;
export type InputOf<O extends Operation> =
  Parameters<(typeof OPERATIONS)[O][1]> extends [State, infer Input] ? Input : undefined;
export type ResultOf<O extends Operation> = Exclude<ReturnType<(typeof OPERATIONS)[O][1]>, Problem>;

function grantOf(state: State, credential: Credential | undefined): Grant | undefined {
  if (!credential) return undefined;
  if ('tokenHash' in credential) {
    if (credential.tokenHash === state.platform.adminTokenHash) return { role: 'admin', cluster: null };
    return state
      .all('token')
      .find((token) => token.hash === credential.tokenHash && !isExpired(token, state.clock.now()));
  }
  const trusted = state
    .get('meta')
    .config.clusterIdentities.some(
      ({ cluster, issuer, subject }) =>
        cluster === credential.cluster && issuer === credential.issuer && subject === credential.subject,
    );
  return trusted ? { role: 'push', cluster: credential.cluster } : undefined;
}

/** The Worker's catalog may be seconds old, so the token is checked again here. */
export function perform(state: State, operation: string, input: unknown, credential: Credential | undefined): unknown {
  if (!Object.hasOwn(OPERATIONS, operation)) {
    throw new Problem('unavailable', 'the Registry is still on an older release: try again shortly');
  }
  const [needed, run] = OPERATIONS[operation as Operation];
  if (needed) {
    const grant = grantOf(state, credential);
    if (!grant) throw new Problem('unauthorized', 'the token is unknown, expired or revoked');
    const refusal = denial(grant, needed, (input as { cluster?: string } | undefined)?.cluster);
    if (refusal) throw new Problem('forbidden', refusal);
  }
  return run(state, input as never);
}
