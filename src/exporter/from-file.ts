// Reads what kubectl printed. A file does not say which kinds kubectl was asked for, or was allowed to list, so a kind
// that is wholly missing from it may have been deleted, or only left out.

import type { Head } from '../api/push.ts';
import { isMap, parseDocuments, TextAfterJson } from '../base/documents.ts';
import { Failure } from '../base/errors.ts';
import type { ExporterConfig } from '../config/exporter.ts';
import type { KubeObject } from '../kube/watch-stream.ts';
import { nameOfFile, readText } from '../node/files.ts';
import { isSystemConfigMap } from './domain.ts';
import { ENDPOINT_SLICE } from './kinds/endpoint-slice.ts';
import { quoted } from './kinds/fields.ts';
import { KINDS, kindOf, kindsToRead } from './kinds/index.ts';
import { type Kind, kindTag, objectId, objectKey, pluralTitle } from './kinds/kind.ts';
import { SERVICE } from './kinds/service.ts';

// A file does not say which kinds kubectl was asked for, or was allowed to list. So a kind that is wholly missing from
// it may have been deleted, or only left out.

/** Gives the command that prints a whole cluster. kubectl fails on a kind that a cluster lacks, so those are opt-in. */
export function kubectlLine(optionalKinds: Kind[] = []): string {
  const listed = KINDS.filter((kind) => !kind.optional || optionalKinds.includes(kind));
  const resources = listed.map(({ plural, group, optional }) => (optional ? `${plural}.${group}` : plural));
  return `kubectl get ${resources.join(',')} -A -o json`;
}

interface MissingKinds {
  /** These are the tags of the kinds that the stored revision has and the files lack. The Registry judges the loss. */
  unlisted: string[];
  warnings: string[];
}

/** Compares the kinds in the files with those of the stored head, which a dry run lacks. */
export function missingKinds(inFiles: Set<Kind>, config: ExporterConfig, base: Head | undefined): MissingKinds {
  const stored = kindsToRead(config).filter((kind) => base?.kinds?.includes(kindTag(kind)));
  const lost = stored.filter((kind) => !inFiles.has(kind));
  const how = `To include them, make it with: ${kubectlLine(stored)}`;

  const warnings = new Map<Kind, string>();
  for (const kind of lost) {
    warnings.set(kind, `the input has no ${pluralTitle(kind)}, but the stored revision has some. ${how}`);
  }
  if (inFiles.has(SERVICE) && !inFiles.has(ENDPOINT_SLICE)) {
    warnings.set(ENDPOINT_SLICE, `the input has Services but no EndpointSlices, so no Service has endpoints. ${how}`);
  }
  return { unlisted: lost.map(kindTag), warnings: [...warnings.values()] };
}

/** V8's longest string is twice this. */
const MAX_FILE_BYTES = 256 * 1024 * 1024;

const HOW = `Make it with: ${kubectlLine()}`;

interface FileObjects {
  objects: [Kind, KubeObject][];
  /** This has the `data` of the ConfigMaps in kube-system, by name. */
  configMaps: Map<string, unknown>;
}

/** Other kinds are passed over, so a mistyped one would silently delete its names. */
function checkSpelling(kind: string, file: string): void {
  if (KINDS.some(({ name }) => name === kind)) return;
  const plain = kind.normalize('NFKC').replace(/\W/g, '').toLowerCase();
  const meant = KINDS.find(({ name }) => name.toLowerCase() === plain);
  if (meant) throw new Failure(`${file} has an object of kind ${quoted(kind)}: write ${meant.name}`);
}

/** Gives the objects in a document: itself, or a list's items. Those of a typed list inherit their kind from it. */
function objectsIn(document: unknown, file: string, inherited: Partial<KubeObject> = {}): KubeObject[] {
  if (Array.isArray(document)) return document.flatMap((item) => objectsIn(item, file, inherited));
  if (!isMap(document)) throw new Failure(`${file} does not hold Kubernetes objects. ${HOW}`);
  const object = { ...inherited, ...document };
  const { kind, apiVersion } = object;
  if (typeof kind !== 'string') {
    // kubectl writes a list's kind after its items, so a list without one has lost its end.
    if ('items' in object || apiVersion) throw new Failure(`${file} is cut off: a kind is missing. ${HOW}`);
    throw new Failure(`${file} does not hold Kubernetes objects. ${HOW}`);
  }
  checkSpelling(kind, file);

  const metadata: Record<string, unknown> = isMap(object.metadata) ? object.metadata : {};
  const isList = kind.endsWith('List') && ('items' in object || !metadata.name);
  if (isList) {
    if (object.items === undefined) throw new Failure(`${file} is cut off: its ${kind} has no items. ${HOW}`);
    if (metadata.continue) throw new Failure(`${file} holds only one page of a longer list. ${HOW}`);
    const itemKind = kind.slice(0, -'List'.length);
    const itemType = itemKind ? { kind: itemKind, ...(apiVersion && { apiVersion }) } : {};
    return objectsIn(object.items ?? [], file, itemType);
  }
  // YAML reads a name such as 2048 as a number.
  if (!['string', 'number'].includes(typeof metadata.name)) {
    throw new Failure(`${file} is cut off, or not from Kubernetes: it has a ${kind.slice(0, 64)} with no name. ${HOW}`);
  }
  const names = { name: String(metadata.name), namespace: String(metadata.namespace ?? '') };
  return [{ ...object, metadata: { ...metadata, ...names } }];
}

/** Picks the later of two copies of one object. On a tie it makes a fixed choice, so that their order does not matter. */
function laterCopy(a: KubeObject, b: KubeObject): KubeObject {
  const lead = Number(a.metadata.resourceVersion ?? 0) - Number(b.metadata.resourceVersion ?? 0);
  if (lead > 0) return a;
  if (lead < 0) return b;
  return JSON.stringify(a) > JSON.stringify(b) ? a : b;
}

function documentsIn(text: string, file: string): unknown[] {
  try {
    return parseDocuments(text, file);
  } catch (error) {
    if (!(error instanceof TextAfterJson)) throw error;
    throw new Failure(`${error.message}, like a kubectl cluster-info dump, which cannot be exported. ${HOW}`);
  }
}

async function readObjectFile(path: string): Promise<KubeObject[]> {
  const file = nameOfFile(path);
  const documents = documentsIn(await readText(path, MAX_FILE_BYTES), file);
  if (documents.length === 0) throw new Failure(`${file} is empty. ${HOW}`);
  const objects = documents.flatMap((document) => objectsIn(document, file));

  // YAML that stops in the middle of its last document may still parse.
  const last = documents.at(-1) as KubeObject;
  const required = kindOf(last)?.requiredField;
  if (required && !last[required]) {
    throw new Failure(`${file} is cut off: its last ${last.kind} has no ${required}. ${HOW}`);
  }
  return objects;
}

/** Reads what `kubectl get` printed. Any file that may be incomplete is refused, since missing means deleted. */
export async function readObjectFiles(paths: string[]): Promise<FileObjects> {
  const objects = new Map<string, [Kind, KubeObject]>();
  const configMaps = new Map<string, unknown>();
  for (const path of paths) {
    const found = await readObjectFile(path);
    const isEmptyListAmongOthers = found.length === 0 && paths.length > 1;
    if (!isEmptyListAmongOthers && !found.some((object) => kindOf(object) || isSystemConfigMap(object))) {
      throw new Failure(`${nameOfFile(path)} holds no Namespaces, Nodes, Services, EndpointSlices or Pods. ${HOW}`);
    }
    for (const object of found) {
      if (isSystemConfigMap(object)) configMaps.set(object.metadata.name, object.data);
      const kind = kindOf(object);
      if (!kind) continue;
      const id = objectId(kind, objectKey(kind, object));
      const [, otherCopy] = objects.get(id) ?? [];
      objects.set(id, [kind, otherCopy ? laterCopy(otherCopy, object) : object]);
    }
  }
  if (objects.size === 0) throw new Failure(`${paths.map(nameOfFile).join(', ')} hold no objects to export. ${HOW}`);
  return { objects: [...objects.values()], configMaps };
}
