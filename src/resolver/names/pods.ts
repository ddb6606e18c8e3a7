import { fromDashed } from '../../dns/address.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { blockOf, PODS } from '../../snapshot/families/addresses.ts';
import type { Visit } from '../context.ts';
import { absent, type Entry, NO_SUCH_SHAPE, PARENT } from '../entry.ts';
import { namespaceEntry } from './services.ts';

/** The names below `pod.<zone>`. */
export async function podEntry(
  visit: Visit,
  cluster: Cluster,
  [namespace, label, ...deeper]: string[],
): Promise<Entry> {
  const { pods, ttl } = cluster.facts;
  visit.rule = `pod (${pods})`;
  if (pods === 'disabled') return absent(`${cluster.id} exports no pod names`);
  if (namespace === undefined) return PARENT;
  if (label === undefined) return namespaceEntry(visit, cluster, namespace);

  const address = fromDashed(label);
  if (address === undefined || deeper.length > 0) return NO_SUCH_SHAPE;
  if (pods === 'insecure') {
    const parent = await namespaceEntry(visit, cluster, namespace);
    if (parent.kind === 'absent') return parent;
  } else {
    const [block, lastByte] = blockOf(address);
    const rows = await visit.context.rowReader.cluster(cluster, PODS, block);
    if (!rows.some((row) => row[0] === lastByte && row[1] === namespace)) {
      return absent(`no pod in namespace ${namespace} has the address ${address}`);
    }
  }
  return { kind: 'records', ttl, addresses: [address] };
}
