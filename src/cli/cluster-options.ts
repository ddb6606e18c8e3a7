import type { Command } from 'commander';
import { unique } from '../base/lists.ts';
import { validated } from '../config/config-file.ts';
import { exporterConfig } from '../config/exporter.ts';
import { parseServerAddress } from '../config/fields.ts';
import type { DomainSources, Domains } from '../exporter/domain.ts';
import { isInOwnPod, type Where } from '../kube/connection.ts';
import { asUsageError, readText } from '../node/files.ts';
import { nameServersIn, type ServerAddress } from '../node/plain-dns.ts';

export interface DomainOptions extends Where {
  domain?: string[];
  resolvConf?: string;
  fromFile?: string[];
}

export function withKubeOptions(command: Command): Command {
  return command
    .option('--kubeconfig <file>', "the cluster to read; by default kubectl's, else the pod's own")
    .option('--context <name>', "the kubeconfig's context; by default its current one");
}

export function withDomainOptions(command: Command): Command {
  return withKubeOptions(command)
    .option('--domain <domain...>', 'the cluster domains (env CLUSTER_DOMAIN); by default, discovered')
    .option('--resolv-conf <file>', "discover the domain from this copy of a pod's resolv.conf");
}

/** Reads a list that is given as repeated flags, with commas, or both. */
export function splitList(values: string[] | undefined): string[] | undefined {
  return values?.flatMap((value) => value.split(/[\s,]+/)).filter(Boolean);
}

function givenDomains({ domain }: DomainOptions, fromConfig: string[] | undefined): Domains | undefined {
  const sources = { '--domain': domain, CLUSTER_DOMAIN: [process.env.CLUSTER_DOMAIN ?? ''], 'config file': fromConfig };
  for (const [source, values] of Object.entries(sources)) {
    const domains = validated(exporterConfig.shape.domains, splitList(values), source);
    if (domains?.length) return { domains: unique(domains), source };
  }
  return undefined;
}

/** A laptop's resolv.conf is never read: it says nothing of the cluster. */
async function podResolvConf(options: DomainOptions): Promise<string> {
  const isInPod = !options.fromFile && isInOwnPod(options);
  return isInPod ? readText('/etc/resolv.conf').catch(() => '') : '';
}

/** Gives the resolvers at which new hostnames are looked up. Outside a pod there are none unless one is given. */
export async function realZoneResolvers(options: DomainOptions, given: string | undefined): Promise<ServerAddress[]> {
  const server = given === undefined ? undefined : parseServerAddress(given);
  return server ? [server] : nameServersIn(await podResolvConf(options));
}

export async function domainSourcesOf(options: DomainOptions, fromConfig?: string[]): Promise<DomainSources> {
  const file = options.resolvConf;
  const givenText = file === undefined ? undefined : await readText(file).catch(asUsageError);
  return {
    given: givenDomains(options, fromConfig),
    resolvConf: async () => givenText ?? podResolvConf(options),
  };
}
