import { shellCommand } from '../base/quoting.ts';
import { isWithin, tidyDomain } from '../dns/name.ts';
import { proxyArguments } from './proxy-service.ts';
import { forwarderParts, type Setup, type SetupInput } from './setup.ts';
import { hostDomains, proxyZones, zonesWith } from './zones.ts';

function serverBlock(zones: string[], plugins: string[]): string {
  const addresses = zones.map((zone) => `${zone}:53`).join(' ');
  return [`${addresses} {`, ...plugins.map((plugin) => `    ${plugin}`), '}'].join('\n');
}

export function coredns(input: SetupInput): Setup {
  const { info, url, forwarder } = input;
  const clusters = info.home ? info.clusters.filter(({ id }) => id === info.home) : info.clusters;
  const domains = clusters.length > 0 ? clusters.flatMap((cluster) => cluster.domains) : ['cluster.local'];
  const federated = info.federations.flatMap(({ name }) => domains.map((domain) => `${name}.svc.${domain}`));
  const zones = zonesWith(federated, input);
  // dnsdist's cache keeps the order of addresses, so without loadbalance every pod would get the same one first.
  const blocks = [serverBlock(zones, ['errors', 'loadbalance', `forward . ${forwarder}`])];
  const warnings = [
    "Add this block beside the cluster's own, which goes on answering the cluster domain.",
    `CoreDNS can send no token, so it forwards to kubedoh proxy or dnsdist: ${forwarder} must be that Service's cluster IP and port.`,
    ...info.federations.map(
      ({ name }) => `Names in a namespace called ${name}, if there is one, will be answered by kubedoh too.`,
    ),
  ];
  if (zones.includes('clusterset.local')) {
    warnings.push(
      'CoreDNS does not start if another block has clusterset.local, as it does with Submariner: then use --no-clusterset.',
    );
  }
  // The forwarder and the exporter look up the Worker's name, which must not depend on their reaching the Worker.
  const workerName = tidyDomain(url.hostname);
  if (!zones.includes(workerName) && hostDomains(info).some((domain) => isWithin(workerName, domain))) {
    blocks.push(serverBlock([workerName], ['errors', 'forward . /etc/resolv.conf']));
    warnings.push(
      `The second block keeps ${workerName} with the node's resolver, so that kubedoh itself can be found.`,
    );
  }
  return { text: blocks.join('\n'), warnings };
}

export function unbound(input: SetupInput): Setup {
  const { address, port } = forwarderParts(input);
  const zones = proxyZones(input).map((zone) => `"${zone}."`);
  const lines = [
    'server:',
    '    do-not-query-localhost: no',
    '    # Each zone is unsigned, holds private addresses, and may lie in one that unbound would answer itself.',
    ...zones.flatMap((zone) => [
      `    domain-insecure: ${zone}`,
      `    private-domain: ${zone}`,
      `    local-zone: ${zone} transparent`,
    ]),
    '',
    '# The proxy has the cache. A second one would send all clients of a weighted name to one cluster.',
    ...zones.flatMap((zone) => [
      'forward-zone:',
      `    name: ${zone}`,
      `    forward-addr: ${address}@${port}`,
      '    forward-no-cache: yes',
    ]),
  ];
  const proxy = shellCommand(proxyArguments(input, { tokenFile: 'FILE', caFile: input.caFile }));
  const warnings = [
    'Save this as /etc/unbound/unbound.conf.d/kubedoh.conf, and restart unbound.',
    `unbound can send no token, so it forwards to the proxy. With a query token in FILE, run: ${proxy} --fallback IP`,
    "The fallback answers the names in these zones that are not kubedoh's. It must be a resolver other than this unbound.",
  ];
  return { text: lines.join('\n'), warnings };
}
