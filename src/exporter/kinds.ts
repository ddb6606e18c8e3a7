export const KINDS = [
  'Namespace',
  'Node',
  'Service',
  'EndpointSlice',
  'Pod',
  'ServiceExport',
  'ServiceImport',
] as const;
export type Kind = (typeof KINDS)[number];

export const MULTICLUSTER_GROUP = 'multicluster.x-k8s.io';

/** Each kind's API group: other groups have kinds of the same names, such as Knative's Service. */
export const GROUPS: Record<Kind, string> = {
  Namespace: '',
  Node: '',
  Service: '',
  Pod: '',
  EndpointSlice: 'discovery.k8s.io',
  ServiceExport: MULTICLUSTER_GROUP,
  ServiceImport: MULTICLUSTER_GROUP,
};

/** An object as it comes, with only its name checked. */
export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: {
    name: string;
    namespace?: string;
    uid?: string;
    resourceVersion?: string;
    creationTimestamp?: unknown;
    labels?: Record<string, string> | null;
    annotations?: Record<string, unknown> | null;
  };
  [field: string]: unknown;
}

export function isClusterScoped(kind: Kind): boolean {
  return kind === 'Namespace' || kind === 'Node';
}

/** `<namespace>/<name>`, or the name alone. */
export function objectKey(kind: Kind, { metadata }: KubeObject): string {
  return isClusterScoped(kind) ? metadata.name : `${metadata.namespace || 'default'}/${metadata.name}`;
}

export type Warn = (message: string) => void;

/** Shows a value from an object inside a warning. */
export function quoted(value: unknown): string {
  const text = JSON.stringify(value) ?? 'nothing';
  return text.length > 80 ? `${text.slice(0, 79)}…` : text;
}
