import type { ClientInfo } from '../api/admin.ts';
import { shortList, unique } from '../base/lists.ts';
import { CLUSTERSET, kubernetesSubtrees, zonesOf } from '../fleet/zones.ts';
import type { SetupInput } from './setup.ts';

const MAX_ZONES_NAMED = 10;

export function hostDomains({ hostZones }: ClientInfo): string[] {
  return hostZones.map(({ domain }) => domain);
}

function inWords(domains: string[]): string {
  return shortList(domains, MAX_ZONES_NAMED);
}

/** Says which hostnames a set-up brings, and what becomes of the other names in those zones, which come along. */
export function hostZoneWarnings(info: ClientInfo, asksProxy: boolean): string[] {
  const { hostZones, forwards } = info;
  if (hostZones.length === 0) return [];
  const domainsThat = (unclaimed: string): string[] =>
    hostZones.filter((zone) => zone.unclaimed === unclaimed).map(({ domain }) => domain);
  const forwarded = forwards ? domainsThat('forward') : [];
  const refused = [...(forwards ? [] : domainsThat('forward')), ...domainsThat('refuse')];

  const warnings = [`This set-up asks kubedoh for the hostnames in ${inWords(hostDomains(info))}.`];
  if (asksProxy) {
    const left = [...forwarded, ...refused];
    if (left.length > 0) warnings.push(`Other names in ${inWords(left)} go to the proxy's fallback, if it has one.`);
    return warnings;
  }
  if (forwarded.length > 0) {
    warnings.push(
      `Other names in ${inWords(forwarded)} go to kubedoh's upstreams: add any that only a private resolver knows to records.`,
    );
  }
  if (refused.length > 0) {
    warnings.push(
      `Other names in ${inWords(refused)} are REFUSED: if this client needs them, set upstreams and unclaimed: forward.`,
    );
  }
  return warnings;
}

/** Lists the zones of a set-up. Which of the clusters' own zones belong there depends on where the client runs. */
export function zonesWith(clusterZones: string[], { info, clusterset = true }: SetupInput): string[] {
  return unique([info.fleetDomain, ...(clusterset ? [CLUSTERSET] : []), ...clusterZones, ...hostDomains(info)]);
}

/** Lists the zones that a machine outside the clusters sends to kubedoh. */
export function machineZones(input: SetupInput): string[] {
  const clusterZones = [...zonesOf(input.info).values()].filter(({ kind }) => kind === '<cluster domain>');
  return zonesWith(
    clusterZones.flatMap(({ domain }) => kubernetesSubtrees(domain)),
    input,
  );
}

/** The proxy also gets each federation's whole domain, since its fallback can answer the names there that are not ours. */
export function proxyZones(input: SetupInput): string[] {
  return unique([...machineZones(input), ...input.info.federations.map(({ domain }) => domain)]);
}
