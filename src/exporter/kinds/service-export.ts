import type { Annotations } from './annotations.ts';
import { readAnnotations } from './annotations.ts';
import { createdAt } from './fields.ts';
import type { Kind } from './kind.ts';

export interface ServiceExport {
  /** When the object was created, in seconds since 1970. */
  since: number;
  annotations: Annotations | undefined;
}

/** A ServiceExport emits nothing itself. The Service of the same name looks for it. */
export const SERVICE_EXPORT: Kind<ServiceExport> = {
  name: 'ServiceExport',
  group: 'multicluster.x-k8s.io',
  plural: 'serviceexports',
  versions: ['v1beta1', 'v1alpha1'],
  namespaced: true,
  optional: true,
  nameIsLabel: true,
  trim: (object, warn) => ({ since: createdAt(object), annotations: readAnnotations(object, warn) }),
};

/** GKE's multi-cluster Services have the same kind in a group of their own. */
export const GKE_SERVICE_EXPORT: Kind<ServiceExport> = {
  ...SERVICE_EXPORT,
  group: 'net.gke.io',
  versions: ['v1'],
  mayBeForbidden: true,
};
