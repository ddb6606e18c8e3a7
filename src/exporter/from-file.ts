import { parseDocuments } from '../base/documents.ts';
import { Failure } from '../base/errors.ts';
import { nameOfFile, readText } from '../node/read-file.ts';
import { GROUPS, KINDS, type Kind, type KubeObject, objectKey, quoted } from './kinds.ts';

/** V8's longest string is twice this. */
export const MAX_FILE_BYTES = 256 * 1024 * 1024;

const HOW = 'Make it with: kubectl get namespaces,nodes,services,endpointslices,pods -A -o json';

export interface FileObjects {
  objects: [Kind, KubeObject][];
  /** The `data` of the ConfigMaps in kube-system, by name. */
  configMaps: Map<string, unknown>;
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Other kinds are passed over, so a mistyped one would silently delete its names. */
function checkSpelling(kind: string, file: string): void {
  if (KINDS.some((each) => each === kind)) return;
  const plain = kind.normalize('NFKC').replace(/\W/g, '').toLowerCase();
  const meant = KINDS.find((each) => each.toLowerCase() === plain);
  if (meant) throw new Failure(`${file} has an object of kind ${quoted(kind)}: write ${meant}`);
}

/** The objects in a document: itself, or a list's items. Those of a typed list may leave their kind out. */
function objectsIn(document: unknown, file: string, inherited: Partial<KubeObject> = {}): KubeObject[] {
  if (Array.isArray(document)) return document.flatMap((item) => objectsIn(item, file, inherited));
  const object = isRecord(document) ? { ...inherited, ...document } : undefined;
  const { kind, apiVersion } = object ?? {};
  if (!object || typeof kind !== 'string') {
    // kubectl writes a list's kind after its items, so a list without one has lost its end.
    const fault =
      object && ('items' in object || apiVersion)
        ? 'is cut off: a kind is missing'
        : 'does not hold Kubernetes objects';
    throw new Failure(`${file} ${fault}. ${HOW}`);
  }
  checkSpelling(kind, file);
  const metadata: Record<string, unknown> = isRecord(object.metadata) ? object.metadata : {};
  if (kind.endsWith('List') && ('items' in object || !metadata.name)) {
    if (object.items === undefined) throw new Failure(`${file} is cut off: its ${kind} has no items. ${HOW}`);
    if (metadata.continue) throw new Failure(`${file} holds only one page of a longer list. ${HOW}`);
    const itemKind = kind.slice(0, -'List'.length);
    return objectsIn(object.items ?? [], file, itemKind ? { kind: itemKind, ...(apiVersion && { apiVersion }) } : {});
  }
  if (!['string', 'number'].includes(typeof metadata.name)) {
    throw new Failure(`${file} is cut off, or not from Kubernetes: it has a ${kind.slice(0, 64)} with no name. ${HOW}`);
  }
  // YAML reads a name such as 2048 as a number.
  const names = { name: String(metadata.name), namespace: String(metadata.namespace ?? '') };
  return [{ ...object, metadata: { ...metadata, ...names } }];
}

function kindOf({ kind, apiVersion }: KubeObject): Kind | undefined {
  const known = KINDS.find((each) => each === kind);
  const group = typeof apiVersion === 'string' ? (apiVersion.split('/').at(-2) ?? '') : known && GROUPS[known];
  return known && GROUPS[known] === group ? known : undefined;
}

/** Of two copies of one object, the later; failing that any fixed choice, so that their order does not matter. */
function later(a: KubeObject, b: KubeObject): KubeObject {
  const order = Number(a.metadata.resourceVersion ?? 0) - Number(b.metadata.resourceVersion ?? 0);
  return (order ? order > 0 : JSON.stringify(a) > JSON.stringify(b)) ? a : b;
}

/** What a file that stops in the middle of its last object lacks. */
const NEEDED_FIELD: Partial<Record<Kind, string>> = { Service: 'spec', EndpointSlice: 'addressType' };

/** Reads what `kubectl get` printed. Any file that may be incomplete is refused, since missing means deleted. */
export async function readObjectFiles(paths: string[]): Promise<FileObjects> {
  const objects = new Map<string, [Kind, KubeObject]>();
  const configMaps = new Map<string, unknown>();
  for (const path of paths) {
    const file = nameOfFile(path);
    const documents = parseDocuments(await readText(path, MAX_FILE_BYTES), file);
    if (documents.length === 0) throw new Failure(`${file} is empty. ${HOW}`);
    const found = documents.flatMap((document) => objectsIn(document, file));
    const last = documents.at(-1) as KubeObject;
    const needed = NEEDED_FIELD[kindOf(last) as Kind];
    if (needed && !last[needed])
      throw new Failure(`${file} is cut off: its last ${last.kind} has no ${needed}. ${HOW}`);

    let isUseful = found.length === 0 && paths.length > 1;
    for (const object of found) {
      const { name, namespace } = object.metadata;
      const kind = kindOf(object);
      const isSystemMap = object.kind === 'ConfigMap' && namespace === 'kube-system';
      if (isSystemMap) configMaps.set(name, object.data);
      isUseful ||= kind !== undefined || isSystemMap;
      if (!kind) continue;
      const key = `${kind} ${objectKey(kind, object)}`;
      const [, earlier] = objects.get(key) ?? [];
      objects.set(key, [kind, earlier ? later(earlier, object) : object]);
    }
    if (!isUseful) throw new Failure(`${file} holds no Namespaces, Nodes, Services, EndpointSlices or Pods. ${HOW}`);
  }
  if (objects.size === 0) throw new Failure(`${paths.map(nameOfFile).join(', ')} hold no objects to export. ${HOW}`);
  return { objects: [...objects.values()], configMaps };
}
