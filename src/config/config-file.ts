import type { z } from 'zod';
import { UsageError } from '../base/errors.ts';
import { nearest } from '../base/nearest.ts';
import { describeIssues } from '../base/schema-issues.ts';
import { type ExporterConfig, exporterConfig } from './exporter.ts';
import { API_VERSION } from './fields.ts';
import { type Federation, type ResolverConfig, resolverConfig } from './resolver.ts';

export const CONFIG_SCHEMAS = { ResolverConfiguration: resolverConfig, ExporterConfiguration: exporterConfig };
export type ConfigKind = keyof typeof CONFIG_SCHEMAS;

/** Enough for `ResolverConfig`, and too few for a Kubernetes kind. */
const MAX_KIND_EDITS = 8;

export interface ConfigFile {
  ResolverConfiguration?: ResolverConfig;
  ExporterConfiguration?: ExporterConfig;
}

export function validated<Value>(schema: z.ZodType<Value>, value: unknown, source: string): Value {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new UsageError(describeIssues(result.error, { schema }).replace(/^/gm, `${source}: `));
}

/** Checks every document of a config file, whichever kind is wanted of it. */
export function configsIn(documents: unknown[], file: string): ConfigFile {
  const kinds = Object.keys(CONFIG_SCHEMAS);
  const expected = `apiVersion: ${API_VERSION} and kind: ${kinds.join(' or ')}`;
  if (documents.length === 0) throw new UsageError(`${file} is empty: it needs at least ${expected}`);
  const configs: Record<string, unknown> = {};
  for (const [index, document] of documents.entries()) {
    const source = documents.length > 1 ? `${file}, document ${index + 1}` : file;
    const { kind } = document as { kind?: unknown };
    if (typeof kind !== 'string') throw new UsageError(`${source}: kind is missing: a config needs ${expected}`);
    if (!kinds.includes(kind)) {
      const [meant] = nearest(kind, kinds, MAX_KIND_EDITS);
      const way = meant ? `did you mean ${meant}?` : `that needs ${expected}`;
      throw new UsageError(`${source}: kind: ${kind.slice(0, 64)} is not a kubedoh config; ${way}`);
    }
    if (kind in configs) throw new UsageError(`${source}: this is a second ${kind}: merge the two`);
    // `upstreams:` with nothing after it means the same as leaving it out.
    const given = Object.entries(document as object).filter(
      ([field, value]) => value !== null || !(field in CONFIG_SCHEMAS[kind as ConfigKind].shape),
    );
    configs[kind] = validated<unknown>(CONFIG_SCHEMAS[kind as ConfigKind], Object.fromEntries(given), source);
  }
  return configs;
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
