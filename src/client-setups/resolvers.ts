import { separateProxyNotes } from './proxy-service.ts';
import { forwarderParts, type Setup, type SetupInput } from './setup.ts';
import { proxyZones } from './zones.ts';

// Set-ups for the resolvers of an office or a machine, which forward kubedoh's zones to the proxy.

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
  const where = 'Save this as /etc/unbound/unbound.conf.d/kubedoh.conf, and restart unbound.';
  return { text: lines.join('\n'), warnings: [where, ...separateProxyNotes(input, 'unbound')] };
}

export function bind(input: SetupInput): Setup {
  const { address, port } = forwarderParts(input);
  const zones = proxyZones(input);
  const lines = [
    '// This statement goes inside the options block. The zones are unsigned, so BIND would reject their answers.',
    `validate-except { ${zones.map((zone) => `"${zone}";`).join(' ')} };`,
    '',
    '// These go beside the other zones.',
    ...zones.map((zone) => `zone "${zone}" { type forward; forward only; forwarders { ${address} port ${port}; }; };`),
  ];
  const warnings = [
    'Put the two parts in named.conf, check it with named-checkconf, and run rndc reconfig.',
    'BIND cannot forward a zone that it serves itself, or a name in one unless an NS record delegates that name. Give kubedoh a subdomain there.',
    ...separateProxyNotes(input, 'BIND'),
  ];
  return { text: lines.join('\n'), warnings };
}

export function dnsmasq(input: SetupInput): Setup {
  const { address, port } = forwarderParts(input);
  const zones = proxyZones(input);
  const lines = [
    ...zones.map((zone) => `server=/${zone}/${address}#${port}`),
    '# The zones hold private addresses, which stop-dns-rebind would drop.',
    ...zones.map((zone) => `rebind-domain-ok=/${zone}/`),
  ];
  const warnings = [
    'Save this as /etc/dnsmasq.d/kubedoh.conf, and restart dnsmasq. Leave min-cache-ttl unset, since it delays failover.',
    ...separateProxyNotes(input, 'dnsmasq'),
  ];
  return { text: lines.join('\n'), warnings };
}
