import { z } from 'zod';
import { labelOf } from '../dns/name.ts';
import { CONFIG_SCHEMAS, type ConfigDocument, type ConfigFile, documentsByKind, validated } from './config-file.ts';
import { API_VERSION } from './fields.ts';
import { type ResolverConfig, resolverConfig } from './resolver.ts';

export interface ParsedFile {
  name: string;
  documents: unknown[];
}

const HEADING = { apiVersion: API_VERSION, kind: 'ResolverConfiguration' };

/** This checks each field alone. Checks across fields wait for the merge, since a record's zone may be in another file. */
const partOfConfig = z.strictObject(resolverConfig.shape);

/** The later list's entries replace those with the same key, and are added after the others. */
function addUp<Entry>(earlier: Entry[] = [], later: Entry[] = [], keyOf: (entry: Entry) => unknown): Entry[] {
  const replaced = new Set(later.map(keyOf));
  return [...earlier.filter((entry) => !replaced.has(keyOf(entry))), ...later];
}

function mergeTwo(earlier: Partial<ResolverConfig>, later: Partial<ResolverConfig>): Partial<ResolverConfig> {
  return {
    ...earlier,
    ...later,
    federations: addUp(earlier.federations, later.federations, ({ name }) => name),
    clusterIdentities: addUp(earlier.clusterIdentities, later.clusterIdentities, ({ cluster }) => cluster),
    hostZones: addUp(earlier.hostZones, later.hostZones, ({ domain }) => domain),
    records: addUp(earlier.records, later.records, ({ name, type }) => `${name} ${type}`),
    regions: addUp(earlier.regions, later.regions, ({ name }) => labelOf(name)),
  };
}

/** Leaves the defaults out, so that they do not override what an earlier file has set. */
function givenFields({ fields, source }: ConfigDocument): Partial<ResolverConfig> {
  const checked = Object.entries(validated(partOfConfig, fields, source));
  return Object.fromEntries(checked.filter(([field]) => field in fields));
}

/** Merges the files' ResolverConfigurations in order. Documents of other kinds are only checked. */
export function mergeConfigs(files: ParsedFile[]): ConfigFile {
  const configs: Record<string, unknown> = {};
  let merged: Partial<ResolverConfig> | undefined;
  for (const { name, documents } of files) {
    // A file that adds to an earlier one needs no heading, so what `kubedoh identity` prints can be given as it is.
    const headed = merged ? documents.map((document) => ({ ...HEADING, ...(document as object) })) : documents;
    for (const [kind, document] of documentsByKind(headed, name)) {
      if (kind === 'ResolverConfiguration') merged = mergeTwo(merged ?? {}, givenFields(document));
      else configs[kind] = validated<unknown>(CONFIG_SCHEMAS[kind], document.fields, document.source);
    }
  }
  if (!merged) return configs;
  const source = files.map(({ name }) => name).join(' + ');
  return { ResolverConfiguration: validated(resolverConfig, merged, source), ...configs };
}
