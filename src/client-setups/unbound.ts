import { shellCommand } from '../base/shell.ts';
import { proxyArguments } from './proxy-service.ts';
import { forwarderParts, type Setup, type SetupInput } from './setup.ts';
import { proxyZones } from './zones.ts';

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
