import type { Labels } from '../../config/exporter.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import type { Kind } from './kind.ts';

interface Namespace {
  /** A Gateway may choose namespaces by their labels. These are unknown where RBAC hides the Namespace. */
  labels?: Labels;
}

/** Kubernetes gives every Namespace this label, but a file may leave it out. */
const NAME_LABEL = 'kubernetes.io/metadata.name';

/** Stands in for a Namespace that is known to exist, but cannot be read. */
export function assumedNamespace(name: string): KubeObject {
  return { metadata: { name }, isAssumed: true };
}

/** A Namespace emits nothing itself, because the model gives a row to every namespace that any object names. */
export const NAMESPACE: Kind<Namespace> = {
  name: 'Namespace',
  group: '',
  plural: 'namespaces',
  versions: ['v1'],
  namespaced: false,
  isNamespace: true,
  clusterUidOf({ metadata: { name, uid } }) {
    return name === 'kube-system' && typeof uid === 'string' ? uid : undefined;
  },
  trim: ({ metadata, isAssumed }) => (isAssumed ? {} : { labels: { ...metadata.labels, [NAME_LABEL]: metadata.name } }),
};
