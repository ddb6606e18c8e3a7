import { z } from 'zod';
import { readsSource } from '../../config/exporter.ts';
import { blockOf, PODS } from '../../snapshot/families/addresses.ts';
import { externalDnsKey } from '../hostnames/host-annotations.ts';
import { optionalList, optionalText, readAddresses, readShape } from './fields.ts';
import type { Kind } from './kind.ts';
import { podFromProtobuf } from './pod-protobuf.ts';

const podShape = z.object({
  status: z
    .object({ phase: optionalText, podIP: optionalText, podIPs: optionalList(z.object({ ip: optionalText })) })
    .nullish(),
});

/** A pod is kept as one string, its addresses joined by spaces, because there may be 150,000 of them. */
export const POD: Kind<string> = {
  name: 'Pod',
  group: '',
  plural: 'pods',
  versions: ['v1'],
  namespaced: true,
  pageSize: 250,
  mayLag: true,
  isWanted: (config) => config.pods === 'verified',
  fromProtobuf: podFromProtobuf,

  trim(object, warn, config) {
    const target = readsSource(config, 'service') && externalDnsKey(object, 'target', config);
    if (target) warn(`the annotation ${target} is not supported on a pod: put it on the Service, or use a DNSEndpoint`);
    const status = readShape(podShape, object, warn)?.status;
    // A pod that has finished still shows its address, which another pod may now have.
    if (!status || !['Pending', 'Running'].includes(status.phase || 'Pending')) return undefined;
    const given = status.podIPs?.length ? status.podIPs.map(({ ip }) => ip) : [status.podIP];
    return readAddresses(given, warn).join(' ') || undefined;
  },

  emit({ namespace, value: addresses }, output) {
    output.count('pods', 1);
    for (const address of addresses.split(' ')) {
      const [block, lastByte] = blockOf(address);
      output.row(PODS, block, [lastByte, namespace]);
    }
  },
};
