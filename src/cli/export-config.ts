import { UsageError } from '../base/errors.ts';
import { validated } from '../config/config-file.ts';
import { type ExporterConfig, exporterConfig } from '../config/exporter.ts';
import { API_VERSION } from '../config/fields.ts';
import { sourceNames } from '../exporter/kinds/index.ts';
import { readConfigOfKind } from '../node/files.ts';
import { type DomainOptions, splitList } from './cluster-options.ts';
import type { OutputOption, WorkerOptions } from './options.ts';

/** Maps each config field that a flag can set to that flag. */
const FLAGS = {
  cluster: 'cluster',
  watch: 'watch',
  interval: 'interval',
  minPushInterval: 'min-push-interval',
  zone: 'zone',
  region: 'region',
  network: 'network',
  routable: 'routable',
  pods: 'pods',
  ttl: 'ttl',
  namespaces: 'namespaces',
  excludeNamespaces: 'exclude-namespaces',
  labelSelector: 'label-selector',
  sources: 'sources',
  ingressClasses: 'ingress-classes',
  gatewayClasses: 'gateway-classes',
  annotationPrefix: 'annotation-prefix',
  realZoneResolver: 'real-zone-resolver',
  listen: 'listen',
  tlsCertFile: 'tls-cert',
  tlsKeyFile: 'tls-key',
  profiling: 'profiling',
} as const satisfies Partial<Record<keyof ExporterConfig, string>>;

const LIST_FIELDS = ['namespaces', 'excludeNamespaces', 'sources', 'ingressClasses', 'gatewayClasses'];

export interface ExportOptions extends WorkerOptions, DomainOptions, OutputOption {
  config?: string;
  dryRun?: boolean;
  force?: boolean;
  validateConfig?: boolean;
  [flag: string]: unknown;
}

/** Commander keeps `--min-push-interval` under `minPushInterval`. */
function optionName(flag: string): string {
  return flag.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
}

/** Flags and variables come as text, which this turns into the field's type. The schema refuses what is left. */
function typed(field: string, value: unknown): unknown {
  if (LIST_FIELDS.includes(field)) return splitList([value as string].flat());
  if (field === 'ttl') return /^\d+$/.test(String(value)) ? Number(value) : value;
  if ((field === 'watch' || field === 'profiling') && (value === 'true' || value === 'false')) return value === 'true';
  return value;
}

/** Flags override the environment (`--min-push-interval` is `KUBEDOH_MIN_PUSH_INTERVAL`), which overrides the file. */
export async function exporterConfigOf(options: ExportOptions): Promise<ExporterConfig & { cluster: string }> {
  const config: Record<string, unknown> = options.config
    ? { ...(await readConfigOfKind([options.config], 'ExporterConfiguration')) }
    : { apiVersion: API_VERSION, kind: 'ExporterConfiguration' };
  for (const [field, flag] of Object.entries(FLAGS)) {
    const variable = `KUBEDOH_${flag.toUpperCase().replaceAll('-', '_')}`;
    const fromFlag = options[optionName(flag)];
    const value = fromFlag ?? (process.env[variable] || undefined);
    if (value === undefined) continue;
    const source = fromFlag === undefined ? variable : `--${flag}`;
    const schema = field === 'sources' ? sourceNames : exporterConfig.shape[field as keyof typeof FLAGS];
    config[field] = validated<unknown>(schema, typed(field, value), source);
  }

  const { cluster, ...rest } = exporterConfig.parse(config);
  if (!cluster) throw new UsageError('give the cluster an id with --cluster, such as --cluster east');
  if (options.fromFile && (options.kubeconfig || options.context)) {
    throw new UsageError('give --from-file or --kubeconfig, not both');
  }
  if (options.fromFile && rest.watch) {
    throw new UsageError('--watch needs a cluster to watch, so it cannot go with --from-file');
  }
  const sources = validated(sourceNames, rest.sources ?? sourceNames.element.options, `${options.config}: sources`);
  return { ...rest, cluster, sources };
}
