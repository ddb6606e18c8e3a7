import type { Kind } from './kind.ts';

/** A Namespace emits nothing itself, because the model gives a row to every namespace that any object names. */
export const NAMESPACE: Kind<true> = {
  name: 'Namespace',
  group: '',
  plural: 'namespaces',
  versions: ['v1'],
  namespaced: false,
  isNamespace: true,
  clusterUidOf({ metadata: { name, uid } }) {
    return name === 'kube-system' && typeof uid === 'string' ? uid : undefined;
  },
  trim: () => true,
};
