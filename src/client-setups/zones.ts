import { unique } from '../base/lists.ts';
import { CLUSTERSET, kubernetesSubtrees, zonesOf } from '../fleet/zones.ts';
import { hostDomains } from './host-zones.ts';
import type { SetupInput } from './setup.ts';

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
