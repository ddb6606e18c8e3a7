import type { z } from 'zod';
import { boundedParse } from '../base/bounded-parse.ts';
import { UsageError } from '../base/errors.ts';
import { nearest } from '../base/nearest.ts';
import { describeIssues } from '../base/schema-issues.ts';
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

export interface ConfigDocument {
  fields: object;
  /** This says where the document is, for an error. */
  source: string;
}

/** Sorts the documents of a file by their kinds, and leaves their other fields unchecked. */
export function documentsByKind(documents: unknown[], file: string): Map<ConfigKind, ConfigDocument> {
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
