import { z } from 'zod';
import { PARENTS } from '../../snapshot/families/parents.ts';
import type { ServiceRow } from '../../snapshot/families/services.ts';
import { IMPORTS } from '../../snapshot/families/services.ts';
import { optionalList, portsShape, readClusterIps, readPorts, readShape } from './fields.ts';
import type { Kind } from './kind.ts';

const importShape = z.object({ spec: z.object({ ips: optionalList(z.string()), ports: portsShape }) });

/** Another multi-cluster system writes these. Those that have a clusterset IP are served. */
export const SERVICE_IMPORT: Kind<ServiceRow> = {
  name: 'ServiceImport',
  group: 'multicluster.x-k8s.io',
  plural: 'serviceimports',
  versions: ['v1beta1', 'v1alpha1'],
  namespaced: true,
  optional: true,
  nameIsLabel: true,

  trim(object, warn) {
    const spec = readShape(importShape, object, warn)?.spec;
    const ips = readClusterIps(spec?.ips ?? [], warn);
    return ips.length > 0 ? { ips, ports: readPorts(spec?.ports, warn) } : undefined;
  },

  emit({ namespace, name, value }, output) {
    output.row(IMPORTS, `${name}.${namespace}`, value);
    output.row(PARENTS, `import/${namespace}`, {});
  },
};
