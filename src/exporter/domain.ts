import { parseDocuments } from '../base/documents.ts';
import { unique } from '../base/lists.ts';
import { clusterDomain, MAX_DOMAINS } from '../config/fields.ts';
import { isWithin, tidyDomain } from '../dns/name.ts';
import type { KubeObject } from '../kube/watch-stream.ts';
import type { Log } from '../node/terminal.ts';
import type { Facts } from '../snapshot/manifest.ts';
export interface Domains {
  domains: string[];
  source: string;
}

export interface DomainSources {
  /** These come from a flag, the environment or the config file. */
  given?: Domains | undefined;
  /** Reads a pod's own resolv.conf, or one that the user named. A workstation's says nothing of the cluster. */
  resolvConf?: (() => Promise<string>) | undefined;
  /** Gives the `data` of a ConfigMap in kube-system, or nothing if it is not there or may not be read. */
  configMap?: ((name: string) => Promise<unknown>) | undefined;
  /** The Worker has these for the cluster. They are kept if nothing else gives the domain. */
  stored?: Pick<Facts, 'domains' | 'domainSource'> | undefined;
}

const RKE2_COREDNS = 'rke2-coredns-rke2-coredns';

/** Keeps the valid cluster domains. CoreDNS lists its reverse zones and clusterset.local beside them. */
function usable(candidates: unknown[]): string[] {
  const domains = candidates.flatMap((candidate) => clusterDomain.safeParse(candidate).data ?? []);
  return unique(domains)
    .filter((domain) => !isWithin(domain, 'arpa') && domain !== 'clusterset.local')
    .slice(0, MAX_DOMAINS);
}

/**
 * The kubelet writes `<namespace>.svc.<domain> svc.<domain> <domain>`. Those entries are known by their shape, because
 * nodes and pods add others before and after them.
 */
export function domainsInResolvConf(text: string): string[] {
  const searchLine = text.split('\n').findLast((line) => /^\s*search\s/.test(line)) ?? '';
  const [, ...words] = searchLine
    .replace(/[#;].*/, '')
    .trim()
    .split(/\s+/);
  const entries = words.map(tidyDomain);
  const parents = entries.map((entry) => entry.replace(/^[^.]+\./, ''));
  const domains = entries.filter((domain) => entries.includes(`svc.${domain}`) && parents.includes(`svc.${domain}`));
  return usable(domains).slice(0, 1);
}

/** A server block's zone may have a scheme and a port, as in `dns://cluster.local:53`. */
function zoneOfServer(address: string): string {
  return address.replace(/^\w+:\/\//, '').replace(/:\d+$/, '');
}

/** Gives the tokens of each line of a Corefile. A block that is written on one line is spread over several. */
function corefileLines(text: string): string[][] {
  const withoutComments = text.replace(/#.*/g, '');
  const spread = withoutComments.replace(/(?<!\S)[{}](?!\S)/g, '$&\n');
  return spread.split('\n').map((line) => line.split(/[\s,"]+/).filter(Boolean));
}

/**
 * Gives the zones of each `kubernetes` stanza, or of its server block where it names none. A stanza with its own
 * `kubeconfig` or `endpoint` serves another cluster, and is passed over.
 */
export function domainsInCorefile(text: string): string[] {
  const plugins: { name: string; zones: string[]; options: string[] }[] = [];
  let serverZones: string[] = [];
  // Server blocks begin at depth 0, their plugins at depth 1, and a plugin's options at depth 2.
  let depth = 0;
  for (const tokens of corefileLines(text)) {
    const [name, ...rest] = tokens.filter((token) => token !== '{' && token !== '}');
    if (name && depth === 0) serverZones = [name, ...rest].map(zoneOfServer);
    if (name && depth === 1) plugins.push({ name, zones: rest.length > 0 ? rest : serverZones, options: [] });
    if (name && depth === 2) plugins.at(-1)?.options.push(name);
    if (tokens.includes('{')) depth++;
    if (tokens.includes('}')) depth--;
  }
  const ownStanzas = plugins.filter(
    ({ name, options }) => name === 'kubernetes' && !options.includes('kubeconfig') && !options.includes('endpoint'),
  );
  return usable(ownStanzas.flatMap(({ zones }) => zones));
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
export async function discoverDomains(
  { given, resolvConf, configMap, stored }: DomainSources,
  log: Log,
): Promise<Domains> {
  if (given) return given;
  async function field(name: string, key: string): Promise<string> {
    const data = (await configMap?.(name)) as Record<string, unknown> | undefined;
    return String(data?.[key] ?? '');
  }
  const sources: [string, () => Promise<string[]>][] = [
    ['resolv.conf', async () => domainsInResolvConf((await resolvConf?.()) ?? '')],
    ['coredns ConfigMap', async () => domainsInCorefile(await field('coredns', 'Corefile'))],
    [`${RKE2_COREDNS} ConfigMap`, async () => domainsInCorefile(await field(RKE2_COREDNS, 'Corefile'))],
    ['kubeadm-config ConfigMap', async () => domainsInKubeadm(await field('kubeadm-config', 'ClusterConfiguration'))],
  ];
  for (const [source, read] of sources) {
    const domains = await read();
    if (domains.length > 0) return { domains, source };
  }
  if (stored && stored.domainSource !== 'default') {
    log.info(`the cluster domain could not be discovered, so the stored one is kept: ${stored.domains.join(', ')}`);
    return { domains: stored.domains, source: stored.domainSource };
  }
  log.warn('the cluster domain could not be discovered, so cluster.local is assumed: set it with --domain');
  return { domains: ['cluster.local'], source: 'default' };
}

/** Says whether an object from a file is one of those that `DomainSources.configMap` gives. */
export function isSystemConfigMap({ kind, metadata }: KubeObject): boolean {
  return kind === 'ConfigMap' && metadata.namespace === 'kube-system';
}
