import { parseDocuments } from '../base/documents.ts';
import { clusterDomain, MAX_DOMAINS } from '../config/fields.ts';
import { isWithin, tidyDomain } from '../dns/name.ts';
import type { Log } from '../node/log.ts';
import type { KubeObject } from './kinds/kind.ts';

export interface Domains {
  domains: string[];
  source: string;
}

export interface DomainSources {
  /** From a flag, the environment or the config file. */
  given?: Domains | undefined;
  /** Only a pod's own, or one that the user named. */
  resolvConf?: (() => Promise<string>) | undefined;
  /** The `data` of a ConfigMap in kube-system; nothing if it is not there or may not be read. */
  configMap?: ((name: string) => Promise<unknown>) | undefined;
}

function usable(candidates: unknown[]): string[] {
  const domains = candidates.flatMap((candidate) => clusterDomain.safeParse(candidate).data ?? []);
  return [...new Set(domains)]
    .filter((domain) => !isWithin(domain, 'arpa') && domain !== 'clusterset.local')
    .slice(0, MAX_DOMAINS);
}

/** The kubelet's three entries are known by their shape: nodes and pods add others before and after them. */
export function domainsInResolvConf(text: string): string[] {
  const line = text.split('\n').findLast((each) => /^\s*search\s/.test(each)) ?? '';
  const entries = line
    .replace(/[#;].*/, '')
    .trim()
    .split(/\s+/)
    .slice(1)
    .map(tidyDomain);
  const hasShape = (domain: string): boolean =>
    entries.includes(`svc.${domain}`) && entries.some((entry) => entry.replace(/^[^.]+\./, '') === `svc.${domain}`);
  return usable(entries.filter(hasShape)).slice(0, 1);
}

/** The zones of each `kubernetes` stanza, or of its server block where it names none. */
export function domainsInCorefile(text: string): string[] {
  const zones: string[] = [];
  let serverZones: string[] = [];
  let depth = 0;
  for (const line of text.split('\n')) {
    const words = line
      .replace(/#.*/, '')
      .split(/[\s,"]+/)
      .filter(Boolean);
    const names = words.filter((word) => word !== '{' && word !== '}');
    if (depth === 0 && names.length > 0) serverZones = names.map((name) => name.replace(/^\w+:\/\/|:\d+$/g, ''));
    if (depth === 1 && names[0] === 'kubernetes') zones.push(...(names.length > 1 ? names.slice(1) : serverZones));
    for (const word of words) depth += Number(word === '{') - Number(word === '}');
  }
  return usable(zones);
}

function domainsInKubeadm(text: string): string[] {
  try {
    const [config] = parseDocuments(text, 'kubeadm-config') as { networking?: { dnsDomain?: unknown } }[];
    return usable([config?.networking?.dnsDomain]);
  } catch {
    return [];
  }
}

/** Finds the cluster domain. A source that fails for a passing reason rejects: a guess would move every name. */
export async function discoverDomains({ given, resolvConf, configMap }: DomainSources, log: Log): Promise<Domains> {
  if (given) return given;
  const field = async (name: string, key: string): Promise<string> =>
    String(((await configMap?.(name)) as Record<string, unknown> | undefined)?.[key] ?? '');
  const sources: [string, () => Promise<string[]>][] = [
    ['resolv.conf', async () => domainsInResolvConf((await resolvConf?.()) ?? '')],
    ['coredns ConfigMap', async () => domainsInCorefile(await field('coredns', 'Corefile'))],
    ['kubeadm-config ConfigMap', async () => domainsInKubeadm(await field('kubeadm-config', 'ClusterConfiguration'))],
  ];
  for (const [source, read] of sources) {
    const domains = await read();
    if (domains.length > 0) return { domains, source };
  }
  log.warn('the cluster domain could not be discovered, so cluster.local is assumed: set it with --domain');
  return { domains: ['cluster.local'], source: 'default' };
}

/** Says whether an object from a file is one of those that `DomainSources.configMap` gives. */
export function isSystemConfigMap({ kind, metadata }: KubeObject): boolean {
  return kind === 'ConfigMap' && metadata.namespace === 'kube-system';
}
