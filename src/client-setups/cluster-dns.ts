// Set-ups for the DNS server that a cluster's pods ask.

import { isWithin, tidyDomain } from '../dns/name.ts';
import { forwarderObstacles } from './proxy-service.ts';
import type { Setup, SetupInput } from './setup.ts';
import { hostDomains, zonesWith } from './zones.ts';

function serverBlock(zones: string[], plugins: string[]): string {
  const addresses = zones.map((zone) => `${zone}:53`).join(' ');
  return [`${addresses} {`, ...plugins.map((plugin) => `    ${plugin}`), '}'].join('\n');
}

/** The cluster goes on answering its own domain, so of that only the federations' names are forwarded. */
function podZones(input: SetupInput): string[] {
  const { info } = input;
  const clusters = info.home ? info.clusters.filter(({ id }) => id === info.home) : info.clusters;
  const domains = clusters.length > 0 ? clusters.flatMap((cluster) => cluster.domains) : ['cluster.local'];
  return zonesWith(
    info.federations.flatMap(({ name }) => domains.map((domain) => `${name}.svc.${domain}`)),
    input,
  );
}

/** Gives the Worker's name if the zones cover it. The proxy and the exporter must find it without the Worker's help. */
function coveredWorkerName({ info, url }: SetupInput, zones: string[]): string | undefined {
  const name = tidyDomain(url.hostname);
  return !zones.includes(name) && hostDomains(info).some((domain) => isWithin(name, domain)) ? name : undefined;
}

export function coredns(input: SetupInput): Setup {
  const { info, forwarder } = input;
  const zones = podZones(input);
  // dnsdist's cache keeps the order of addresses, so without loadbalance every pod would get the same one first.
  const blocks = [serverBlock(zones, ['errors', 'loadbalance', `forward . ${forwarder}`])];
  const warnings = [
    "Add this block beside the cluster's own, which goes on answering the cluster domain.",
    `CoreDNS can send no token, so it forwards to kubedoh proxy or dnsdist: ${forwarder} must be that Service's cluster IP and port.`,
    'EKS Auto Mode runs CoreDNS on each node, where it cannot be configured, and GKE runs none: see the manual for those.',
    ...info.federations.map(
      ({ name }) => `Names in a namespace called ${name}, if there is one, will be answered by kubedoh too.`,
    ),
  ];
  if (zones.includes('clusterset.local')) {
    warnings.push(
      'CoreDNS does not start if another block has clusterset.local, as it does with Submariner: then use --no-clusterset.',
    );
  }
  const workerName = coveredWorkerName(input, zones);
  if (workerName) {
    blocks.push(serverBlock([workerName], ['errors', 'forward . /etc/resolv.conf']));
    warnings.push(
      `The second block keeps ${workerName} with the node's resolver, so that kubedoh itself can be found.`,
    );
  }
  return { text: blocks.join('\n'), warnings };
}

/** Writes an entry for OpenShift's DNS operator, which owns the Corefile and undoes any edit to it. */
export function openshift(input: SetupInput): Setup {
  const zones = podZones(input);
  const lines = [
    '- name: kubedoh',
    `  zones: ${JSON.stringify(zones)}`,
    '  forwardPlugin:',
    `    upstreams: ${JSON.stringify([input.forwarder])}`,
  ];
  const warnings = [
    'Run oc edit dns.operator/default, and add this entry to spec.servers, beside any that are there.',
    "The operator's cache keeps an answer for at least 5 s, so a node's pods share each draw of a weighted name for that long.",
  ];
  const workerName = coveredWorkerName(input, zones);
  if (workerName) {
    warnings.push(
      `Add a second entry that sends ${workerName} to your own resolvers, so that kubedoh itself can be found.`,
    );
  }
  return {
    text: lines.join('\n'),
    warnings,
    obstacles: forwarderObstacles(input, 'The DNS operator', { isRemote: true }),
  };
}
