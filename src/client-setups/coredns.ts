import { unique } from '../base/lists.ts';
import { isWithin, tidyDomain } from '../dns/name.ts';
import { hostDomains } from './host-zones.ts';
import type { Setup, SetupInput } from './setup.ts';

function serverBlock(zones: string[], resolver: string): string {
  return `${zones.map((zone) => `${zone}:53`).join(' ')} {
    errors
    forward . ${resolver}
}`;
}

export function coredns({ info, url, forwarder }: SetupInput): Setup {
  const clusters = info.home ? info.clusters.filter(({ id }) => id === info.home) : info.clusters;
  const domains = clusters.length > 0 ? clusters.flatMap((cluster) => cluster.domains) : ['cluster.local'];
  const federated = info.federations.flatMap(({ name }) => domains.map((domain) => `${name}.svc.${domain}`));
  const zones = unique([info.fleetDomain, 'clusterset.local', ...federated, ...hostDomains(info)]);
  const blocks = [serverBlock(zones, forwarder)];
  const warnings = [
    "Add this block beside the cluster's own, which goes on answering the cluster domain.",
    `CoreDNS can send no token, so it forwards to dnsdist or dnsproxy: ${forwarder} must be that Service's cluster IP and port.`,
    ...info.federations.map(
      ({ name }) => `Names in a namespace called ${name}, if there is one, will be answered by kubedoh too.`,
    ),
  ];
  // The forwarder and the exporter look up the Worker's name, which must not depend on their reaching the Worker.
  const workerName = tidyDomain(url.hostname);
  if (!zones.includes(workerName) && hostDomains(info).some((domain) => isWithin(workerName, domain))) {
    blocks.push(serverBlock([workerName], '/etc/resolv.conf'));
    warnings.push(
      `The second block keeps ${workerName} with the node's resolver, so that kubedoh itself can be found.`,
    );
  }
  return { text: blocks.join('\n'), warnings };
}
