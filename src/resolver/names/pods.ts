import { fromDashed } from '../../dns/address.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { blockOf, PODS } from '../../snapshot/families/addresses.ts';
import type { Visit } from '../context.ts';
import { absent, NO_SUCH_SHAPE, PARENT } from '../entry.ts';
import type { NameRule } from '../name-rule.ts';
import { namespaceEntry } from './services.ts';

/** A pod is named by its address, written with dashes. The exporter's `pods` setting says how much is checked. */
export const POD_NAMES: NameRule<'namespace' | 'address'> = {
  shapes: ['<address>.<namespace>.pod.<cluster domain>'],

  async answer(visit, { namespace, address: dashedAddress, isTooDeep }) {
    const cluster = visit.requireCluster();
    const { pods, ttl } = cluster.facts;
    visit.rule = `pod (${pods})`;
    if (pods === 'disabled') return absent(`${cluster.id} exports no pod names`);
    if (namespace === undefined) return PARENT;
    if (dashedAddress === undefined) return namespaceEntry(visit, cluster, namespace);

    const address = fromDashed(dashedAddress);
    if (address === undefined || isTooDeep) return NO_SUCH_SHAPE;
    if (pods === 'insecure') {
      const parent = await namespaceEntry(visit, cluster, namespace);
      if (parent.kind === 'absent') return parent;
    } else if (!(await hasPod(visit, cluster, namespace, address))) {
      return absent(`no pod in namespace ${namespace} has the address ${address}`);
    }
    return { kind: 'records', ttl, addresses: [address], reach: 'pods' };
  },
};

async function hasPod({ context }: Visit, cluster: Cluster, namespace: string, address: string): Promise<boolean> {
  const [block, lastByte] = blockOf(address);
  const rows = await context.rowReader.cluster(cluster, PODS, block);
  return rows.some(([podByte, podNamespace]) => podByte === lastByte && podNamespace === namespace);
}
