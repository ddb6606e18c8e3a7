import type { ClusterSummary, IdentityRequest } from '../../api/admin.ts';
import { Failure } from '../../base/errors.ts';
import { secureUrl } from '../../config/fields.ts';
import { KubeClient } from '../../kube/client.ts';
import { requireConnection, type Where } from '../../kube/connection.ts';
import type { WorkerClient } from '../../node/worker-client.ts';
import type { JoinedIdentity } from '../../snapshot/catalog.ts';
import { DISCOVERY_PATH, type Discovery, publicKeysUrl } from '../public-keys-url.ts';
import { signingKeys } from '../signing-keys.ts';
import { clustersCommand, objectName, type Release } from './helm.ts';

// What the Worker and the cluster know of each other.

export interface ReleaseOptions extends Where {
  namespace?: string;
  release?: string;
}

export interface Membership {
  id: string;
  worker: WorkerClient;
  kube: KubeClient;
  /** The URL of the cluster's API server. */
  server: string;
  /** The UID of the cluster's kube-system namespace. */
  uid: string;
  release: Release;
  /** The clusters that have pushed. */
  fleet: ClusterSummary[];
  /** The identity that the Worker has for the id, which may be another cluster's. */
  joined: JoinedIdentity | undefined;
}

const EXPORTER_SUBJECT = /^system:serviceaccount:([^:]+):(.+)-exporter$/;

/** A cluster that has joined before need not be told again where its release is. */
export function releaseOf(options: ReleaseOptions, joined?: JoinedIdentity): Release {
  const [, namespace = 'kubedoh', name = 'kubedoh'] = EXPORTER_SUBJECT.exec(joined?.subject ?? '') ?? [];
  const { kubeconfig, context } = options;
  return { kubeconfig, context, namespace: options.namespace ?? namespace, name: options.release ?? name };
}

/** Reads both sides, and changes neither. */
export async function readMembership(id: string, worker: WorkerClient, options: ReleaseOptions): Promise<Membership> {
  // Too weak a token must stop the command before Helm has changed anything.
  const { role } = await worker.call('clientInfo');
  if (role !== 'admin') throw new Failure(`this needs a token with the role admin, and this one has ${role}`);
  const fleet = await worker.call('listClusters');
  const joined = (await worker.call('listIdentities')).find(({ cluster }) => cluster === id);

  const connection = await requireConnection(options);
  const kube = new KubeClient(connection, { attempts: 4 });
  const { metadata } = await kube.json<{ metadata: { uid: string } }>('/api/v1/namespaces/kube-system');
  const release = releaseOf(options, joined);
  return { id, worker, kube, server: connection.server, uid: metadata.uid, release, fleet, joined };
}

function exporterAccount(release: Release): string {
  return `${release.namespace}/${objectName(release, 'exporter')}`;
}

interface Registration {
  /** This is false if the cluster gave no token with which to prove the keys. */
  areKeysProven: boolean;
  notice: string;
}

/** The role `replica` can list every name, so a proxy that has only queried gains it only if `--proxy` is given. */
function proxyRoleFor({ joined }: Membership, isProxyAskedFor: boolean): IdentityRequest['proxyRole'] {
  return isProxyAskedFor || joined?.proxySubject === undefined ? 'replica' : joined.proxyRole;
}

export async function registerIdentity(
  membership: Membership,
  { hasProxy, isProxyAskedFor }: { hasProxy: boolean; isProxyAskedFor: boolean },
): Promise<Registration> {
  const { id, worker, kube, server, uid, release, joined } = membership;
  const discovery = await kube.json<Discovery>(DISCOVERY_PATH);
  // Most clusters have no public URL for their keys, which is no fault. One that is known is not dropped merely because
  // this machine cannot reach the issuer.
  const keysUrl = await publicKeysUrl(discovery, server).catch(() => joined?.jwksUri);
  const subjectOf = (component: 'exporter' | 'proxy'): string =>
    `system:serviceaccount:${release.namespace}:${objectName(release, component)}`;
  const keys = await signingKeys(kube, exporterAccount(release), keysUrl);
  const request: IdentityRequest = {
    uid,
    issuer: discovery.issuer,
    subject: subjectOf('exporter'),
    proxySubject: hasProxy ? subjectOf('proxy') : undefined,
    proxyRole: hasProxy ? proxyRoleFor(membership, isProxyAskedFor) : undefined,
    jwks: keys.jwks as IdentityRequest['jwks'],
    jwksUri: secureUrl.safeParse(keys.jwksUri).data,
  };

  const { jwksUri } = await worker.call('registerIdentity', { cluster: id, ...request });
  const areKeysProven = keys.isProven;
  if (jwksUri) {
    return { areKeysProven, notice: `Registered the identity of ${id}. The Worker follows its keys at ${jwksUri}.` };
  }
  const cause = keysUrl ? `the Worker did not find them at ${keysUrl}` : 'its issuer has no public URL for them';
  const remedy = `If the cluster rotates its keys, run: ${clustersCommand(release, 'join', id, '--identity-only')}`;
  return { areKeysProven, notice: `Registered the identity of ${id} with today's keys, since ${cause}.\n${remedy}` };
}
