// Reads the few fields of a Pod that `POD.trim` looks at. The spec, which is most of a pod, is passed over unread.

import { PbfReader } from 'pbf';
import type { KubeObject } from './kind.ts';

/** These numbers are those of Kubernetes' generated.proto files, where they never change. */
const POD = { metadata: 1, status: 3 };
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

export function podFromProtobuf(bytes: Uint8Array): KubeObject {
  const metadata: Metadata = { name: '', annotations: {} };
  const status: Status = { podIPs: [] };
  const reader = new PbfReader(bytes);
  for (let field = reader.nextField(); field; field = reader.nextField()) {
    if (field === POD.metadata) reader.readMessage(readMetadataField, metadata);
    if (field === POD.status) reader.readMessage(readStatusField, status);
  }
  return { metadata, status };
}
