import { z } from 'zod';
import { parseDuration } from '../base/time.ts';
import {
  API_VERSION,
  clusterDomain,
  clusterId,
  duration,
  isMasked,
  label,
  MAX_DOMAINS,
  POD_MODES,
  placeName,
  ROUTABLE,
  serverAddress,
  ttlSeconds,
  webUrl,
} from './fields.ts';

export type Labels = Readonly<Record<string, string>>;

const KEY = '[A-Za-z0-9][-A-Za-z0-9_./]*';
const VALUE = '[-A-Za-z0-9_.]*';
const EXISTS = new RegExp(`^(!?)\\s*(${KEY})$`);
const EQUALS = new RegExp(`^(${KEY})\\s*(==?|!=)\\s*(${VALUE})$`);
const IN_SET = new RegExp(`^(${KEY})\\s+(in|notin)\\s*\\(([-A-Za-z0-9_.,\\s]+)\\)$`);
/** This matches a comma that is not within the brackets of a set. */
const SEPARATOR = /,(?![^(]*\))/;

type LabelTest = (labels: Labels) => boolean;

function parseRequirement(text: string): LabelTest | undefined {
  const exists = EXISTS.exec(text);
  if (exists) {
    const [, negation, key = ''] = exists;
    return (labels) => (negation ? !Object.hasOwn(labels, key) : Object.hasOwn(labels, key));
  }
  const [, key, operator, list = ''] = EQUALS.exec(text) ?? IN_SET.exec(text) ?? [];
  if (!key) return undefined;
  const values = list.split(',').map((value) => value.trim());
  const hasValue: LabelTest = (labels) => values.includes(labels[key] as string);
  return operator === '!=' || operator === 'notin' ? (labels) => !hasValue(labels) : hasValue;
}

/** Reads a Kubernetes label selector, such as `tier in (web,api),!canary`. Gives nothing if it is malformed. */
export function parseLabelSelector(text: string): LabelTest | undefined {
  if (text.trim() === '') return () => true;
  const requirements = text.split(SEPARATOR).map((part) => parseRequirement(part.trim()));
  if (requirements.includes(undefined)) return undefined;
  return (labels) => requirements.every((holds) => holds?.(labels));
}

/** Reads `HOST:PORT`, `[::1]:PORT` or `:PORT`, which is every interface. */
export function parseListenAddress(text: string): { host: string | undefined; port: number } | undefined {
  const [, bracketed, plain, port] = /^(?:\[([0-9a-fA-F:.]+)\]|([-\w.]*)):(\d{1,5})$/.exec(text) ?? [];
  if (!port || Number(port) > 65_535) return undefined;
  return { host: bracketed || plain || undefined, port: Number(port) };
}

const path = z.string().min(1).max(4096);
const classNames = z.array(z.string().min(1).max(253)).max(256);
const namespaces = z.array(label).max(10_000);

export const exporterConfig = z.strictObject({
  apiVersion: z.literal(API_VERSION),
  kind: z.literal('ExporterConfiguration'),
  cluster: clusterId.optional().describe("This cluster's id in the fleet."),
  url: webUrl
    .refine((url) => !isMasked(url), 'is masked (***): give the real URL')
    .optional()
    .describe("The Worker's URL."),
  tokenFile: path.optional().describe('A file that holds the push token. It is read again for every push.'),
  domains: z.array(clusterDomain).max(MAX_DOMAINS).optional().describe('The cluster domains; by default, discovered.'),
  zone: placeName.optional().describe("The cloud zone; by default, the nodes'."),
  region: placeName.optional().describe("The cloud region; by default, the nodes'."),
  pods: z.enum(POD_MODES).default('verified').describe('Which names answer under pod.<cluster domain>.'),
  ttl: ttlSeconds.default(30).describe("The TTL of this cluster's own names."),
  network: label.optional().describe('Clusters on one network reach each other directly; by default, one of its own.'),
  routable: z.enum(ROUTABLE).optional().describe('What others on the network can reach; by default, pods.'),
  namespaces: namespaces.optional().describe('Export these namespaces only.'),
  excludeNamespaces: namespaces.optional().describe('Leave these namespaces out.'),
  labelSelector: z
    .string()
    .max(4096)
    .refine((text) => parseLabelSelector(text), 'must be a label selector, such as "tier in (web,api),!canary"')
    .optional()
    .describe('Export only the Services that match.'),
  sources: z.array(label).max(32).optional().describe('Where hostnames come from; by default, every source.'),
  ingressClasses: classNames.default([]).describe('Take hostnames from Ingresses of these classes; by default, all.'),
  gatewayClasses: classNames.default([]).describe('Take hostnames from Gateways of these classes; by default, all.'),
  annotationPrefix: z
    .string()
    .regex(/^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?\/?$/, 'must be a domain and a slash, such as internal.example.com/')
    .optional()
    .describe("Read external-dns's annotations under this prefix, in place of its own two."),
  realZoneResolver: serverAddress
    .optional()
    .describe('Where to look new hostnames up; in a pod, by default, its own resolver.'),
  watch: z.boolean().default(false).describe('Keep running, and push each change.'),
  interval: duration('1s', '365d').optional().describe('How often it promises to report: 5m, or 15s when watching.'),
  minPushInterval: duration('0s', '1h').default('2s').describe('The least time between two pushes when watching.'),
  listen: z
    .string()
    .refine((text) => parseListenAddress(text), 'must be HOST:PORT, such as 127.0.0.1:8443')
    .optional()
    .describe('Where to serve health checks and metrics, over HTTPS.'),
  tlsCertFile: path.optional().describe('The certificate for listen; by default, a generated one.'),
  tlsKeyFile: path.optional().describe('The key of tlsCertFile.'),
  profiling: z.boolean().default(false).describe('Serve /debug/pprof/profile and /debug/pprof/heap.'),
});

export type ExporterConfig = z.output<typeof exporterConfig>;

export function intervalMsOf({ interval, watch }: ExporterConfig): number {
  return parseDuration(interval ?? (watch ? '15s' : '5m'));
}

export function readsSource({ sources }: ExporterConfig, name: string): boolean {
  return sources?.includes(name) ?? true;
}
