// Reads config files: sorts their documents by kind, merges them, and checks the result.

import { z } from 'zod';
import { UsageError } from '../base/errors.ts';
import { nearest } from '../base/matching.ts';
import { boundedParse, describeIssues } from '../base/validation.ts';
import { labelOf } from '../dns/name.ts';
import { type ExporterConfig, exporterConfig } from './exporter.ts';
import { API_VERSION } from './fields.ts';
import { type ProxyConfig, proxyConfig } from './proxy.ts';
import { type Federation, type ResolverConfig, resolverConfig } from './resolver.ts';

export const CONFIG_SCHEMAS = {
  ResolverConfiguration: resolverConfig,
  ExporterConfiguration: exporterConfig,
  ProxyConfiguration: proxyConfig,
};
export type ConfigKind = keyof typeof CONFIG_SCHEMAS;

/** This many edits take `ResolverConfig` for a typo, but no Kubernetes kind. */
const MAX_KIND_EDITS = 8;

export interface ConfigFile {
  ResolverConfiguration?: ResolverConfig;
  ExporterConfiguration?: ExporterConfig;
  ProxyConfiguration?: ProxyConfig;
}

export function validated<Value>(schema: z.ZodType<Value>, value: unknown, source: string): Value {
  const result = boundedParse(schema, value);
  if (result.success) return result.data;
  throw new UsageError(describeIssues(result.error, { schema }).replace(/^/gm, `${source}: `));
}

const KINDS = Object.keys(CONFIG_SCHEMAS);
const EXPECTED_HEADING = `apiVersion: ${API_VERSION} and kind: ${KINDS.join(' or ')}`;

function kindOf(document: unknown, source: string): ConfigKind {
  const { kind } = document as { kind?: unknown };
  if (typeof kind !== 'string') throw new UsageError(`${source}: kind is missing: a config needs ${EXPECTED_HEADING}`);
  if (KINDS.includes(kind)) return kind as ConfigKind;
  const [meant] = nearest(kind, KINDS, MAX_KIND_EDITS);
  const remedy = meant ? `did you mean ${meant}?` : `that needs ${EXPECTED_HEADING}`;
  throw new UsageError(`${source}: kind: ${kind.slice(0, 64)} is not a kubedoh config; ${remedy}`);
}

/** `upstreams:` with nothing after it means the same as leaving it out. Unknown fields stay, to be reported. */
function withoutEmptyFields(document: object, knownFields: object): object {
  const given = Object.entries(document).filter(([field, value]) => value !== null || !(field in knownFields));
  return Object.fromEntries(given);
}

interface ConfigDocument {
  fields: object;
  /** This says where the document is, for an error. */
  source: string;
}

/** Sorts the documents of a file by their kinds, and leaves their other fields unchecked. */
function documentsByKind(documents: unknown[], file: string): Map<ConfigKind, ConfigDocument> {
  if (documents.length === 0) throw new UsageError(`${file} is empty: it needs at least ${EXPECTED_HEADING}`);
  const byKind = new Map<ConfigKind, ConfigDocument>();
  for (const [index, document] of documents.entries()) {
    const source = documents.length > 1 ? `${file}, document ${index + 1}` : file;
    const kind = kindOf(document, source);
    if (byKind.has(kind)) throw new UsageError(`${source}: this is a second ${kind}: merge the two`);
    byKind.set(kind, { fields: withoutEmptyFields(document as object, CONFIG_SCHEMAS[kind].shape), source });
  }
  return byKind;
}

/** Reads kube-dns's form, `name=domain,…`. */
export function parseFederations(text: string): Federation[] {
  const parts = text.trim() === '' ? [] : text.split(',');
  const federations = parts.map((part) => {
    const [name = '', domain = '', ...extra] = part.split('=').map((side) => side.trim());
    if (!name || !domain || extra.length > 0) {
      throw new UsageError(`--federations: ${JSON.stringify(part)} is not name=domain, as in myfederation=example.com`);
    }
    return validated(
      resolverConfig.shape.federations.unwrap().element,
      { name, domain },
      `--federations ${JSON.stringify(part)} (name=domain)`,
    );
  });
  return validated(resolverConfig.shape.federations, federations, '--federations');
}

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
