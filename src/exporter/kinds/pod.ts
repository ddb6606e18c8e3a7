// Reads the few fields of a Pod that `POD_FIELDS.trim` looks at. The spec, which is most of a pod, is passed over unread.

import { PbfReader } from 'pbf';
import { z } from 'zod';
import { readsSource } from '../../config/exporter.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import { blockOf, PODS } from '../../snapshot/families/addresses.ts';
import { externalDnsKey } from '../hostnames/host-annotations.ts';
import { optionalList, optionalText, readAddresses, readShape } from './fields.ts';
import type { Kind } from './kind.ts';

/** These numbers are those of Kubernetes' generated.proto files, where they never change. */
const POD_FIELDS = { metadata: 1, status: 3 };
const METADATA = { name: 1, namespace: 3, annotation: 12 };
const MAP_ENTRY = { key: 1 };
const STATUS = { phase: 1, podIP: 6, podIPs: 12 };
const POD_IP = { ip: 1 };

interface Metadata {
  name: string;
  namespace?: string;
  annotations: Record<string, string>;
}

interface Status {
  phase?: string;
  podIP?: string;
  podIPs: { ip: string }[];
}

/** Reads a nested message for the sake of one text in it. */
function readTextIn(reader: PbfReader, wanted: number): string {
  let text = '';
  reader.readMessage((field) => {
    if (field === wanted) text = reader.readString();
  }, undefined);
  return text;
}

function readMetadataField(field: number, metadata: Metadata, reader: PbfReader): void {
  if (field === METADATA.name) metadata.name = reader.readString();
  if (field === METADATA.namespace) metadata.namespace = reader.readString();
  // Only the presence of an annotation matters on a pod, and its value can be long.
  if (field === METADATA.annotation) metadata.annotations[readTextIn(reader, MAP_ENTRY.key)] = '';
}

function readStatusField(field: number, status: Status, reader: PbfReader): void {
  if (field === STATUS.phase) status.phase = reader.readString();
  if (field === STATUS.podIP) status.podIP = reader.readString();
  if (field === STATUS.podIPs) status.podIPs.push({ ip: readTextIn(reader, POD_IP.ip) });
}

function podFromProtobuf(bytes: Uint8Array): KubeObject {
  const metadata: Metadata = { name: '', annotations: {} };
  const status: Status = { podIPs: [] };
  const reader = new PbfReader(bytes);
  for (let field = reader.nextField(); field; field = reader.nextField()) {
    if (field === POD_FIELDS.metadata) reader.readMessage(readMetadataField, metadata);
    if (field === POD_FIELDS.status) reader.readMessage(readStatusField, status);
  }
  return { metadata, status };
}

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
