import { unique } from '../base/lists.ts';
import type { Setup, SetupInput } from './setup.ts';

export function coredns({ info, forwarder }: SetupInput): Setup {
  const clusters = info.home ? info.clusters.filter(({ id }) => id === info.home) : info.clusters;
  const domains = clusters.length > 0 ? clusters.flatMap((cluster) => cluster.domains) : ['cluster.local'];
  const federated = info.federations.flatMap(({ name }) => domains.map((domain) => `${name}.svc.${domain}`));
  const zones = unique([info.fleetDomain, 'clusterset.local', ...federated]);
  const text = `${zones.map((zone) => `${zone}:53`).join(' ')} {
    errors
    forward . ${forwarder}
}`;
  const warnings = [
    "Add this block beside the cluster's own, which goes on answering the cluster domain.",
    `CoreDNS can send no token, so it forwards to dnsdist or dnsproxy: ${forwarder} must be that Service's cluster IP and port.`,
    ...info.federations.map(
      ({ name }) => `Names in a namespace called ${name}, if there is one, will be answered by kubedoh too.`,
    ),
  ];
  return { text, warnings };
}
