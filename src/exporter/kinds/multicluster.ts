// The kinds of the multi-cluster services API, and GKE's own forms of them.

import { z } from 'zod';
import { IMPORTED_ENDPOINTS, IMPORTS, type ServiceRow } from '../../snapshot/families/services.ts';
import { PARENTS } from '../../snapshot/families/shared.ts';
import { type Annotations, readAnnotations } from './annotations.ts';
import { ENDPOINT_SLICE, importGroup, mergeSlices } from './endpoint-slice.ts';
import { createdAt, optionalList, optionalText, portsShape, readClusterIps, readPorts, readShape } from './fields.ts';
import type { Kind, Output, Related, Trimmed } from './kind.ts';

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

const importShape = z.object({
  spec: z.object({ type: optionalText, ips: optionalList(z.string()), ports: portsShape }),
});

/** A headless import has no addresses of its own, only the slices that were imported for it. */
type ServiceImport = ServiceRow | 'headless';

/** Another multi-cluster system writes these, and they answer for clients in the cluster that has them. */
export const SERVICE_IMPORT: Kind<ServiceImport> = {
  name: 'ServiceImport',
  group: 'multicluster.x-k8s.io',
  plural: 'serviceimports',
  versions: ['v1beta1', 'v1alpha1'],
  namespaced: true,
  optional: true,
  nameIsLabel: true,

  trim(object, warn) {
    const spec = readShape(importShape, object, warn)?.spec;
    if (spec?.type === 'Headless') return 'headless';
    const ips = readClusterIps(spec?.ips ?? [], warn);
    return ips.length > 0 ? { ips, ports: readPorts(spec?.ports, warn) } : undefined;
  },

  emitRelated: emitImport,
};

/** GKE has the same kind in a group of its own. Where a service has both, the standard one counts. */
export const GKE_SERVICE_IMPORT: Kind<ServiceImport> = {
  ...SERVICE_IMPORT,
  group: 'net.gke.io',
  versions: ['v1'],
  mayBeForbidden: true,
  emitRelated(object, output, related) {
    if (!related.get(SERVICE_IMPORT, object.key)) emitImport(object, output, related);
  },
};

function emitImport({ key, namespace, name, value }: Trimmed<ServiceImport>, output: Output, related: Related): void {
  const serviceKey = `${name}.${namespace}`;
  if (value !== 'headless') {
    output.row(IMPORTS, serviceKey, value);
    output.row(PARENTS, `import/${namespace}`, {});
    return;
  }
  const slices = related.inGroup(ENDPOINT_SLICE, importGroup(key));
  for (const [source = '', ofSource] of Map.groupBy(slices, ({ imported }) => imported?.source)) {
    for (const row of mergeSlices(ofSource)) {
      output.row(IMPORTED_ENDPOINTS, serviceKey, { source, ...row });
      output.row(PARENTS, `import/${namespace}`, {});
    }
  }
}
