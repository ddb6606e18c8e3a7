// Set-ups that make a machine send kubedoh's zones to a proxy elsewhere. Neither system can name a port.

import { shellCommand } from '../base/quoting.ts';
import { forwarderObstacles, separateProxyNotes } from './proxy-service.ts';
import type { Setup, SetupInput } from './setup.ts';
import { forwarderParts } from './setup.ts';
import { proxyZones } from './zones.ts';

/** Writes a PowerShell script for the Name Resolution Policy Table (NRPT). */
export function windows(input: SetupInput): Setup {
  const { address } = forwarderParts(input);
  const removal = "Get-DnsClientNrptRule | Where-Object Comment -EQ 'kubedoh' | Remove-DnsClientNrptRule -Force";
  // A namespace with a leading dot is a suffix, and does not match the zone's own name.
  const rules = proxyZones(input).map(
    (zone) => `Add-DnsClientNrptRule -Namespace '.${zone}', '${zone}' -NameServers '${address}' -Comment 'kubedoh'`,
  );
  return {
    text: ['#Requires -RunAsAdministrator', removal, ...rules, 'Clear-DnsClientCache'].join('\n'),
    warnings: [
      `Run this in PowerShell, as an administrator. To undo it: ${removal}`,
      'If Group Policy sets any NRPT rule, Windows ignores the local ones: add these to the policy.',
      'nslookup ignores the NRPT, so try a name with: Resolve-DnsName NAME',
      ...separateProxyNotes(input, 'Windows'),
    ],
    obstacles: forwarderObstacles(input, 'Windows', { port53: true }),
  };
}

/** Writes a call to Tailscale's API. PATCH leaves the tailnet's other domains as they are. */
export function tailscale(input: SetupInput): Setup {
  const { address } = forwarderParts(input);
  const servers = Object.fromEntries(proxyZones(input).map((zone) => [zone, [address]]));
  const request = ['-H', 'Content-Type: application/json', '-d', JSON.stringify(servers)];
  const url = 'https://api.tailscale.com/api/v2/tailnet/-/dns/split-dns';
  return {
    text: `curl -fsS -X PATCH -H "Authorization: Bearer $TS_API_KEY" ${shellCommand([...request, url])}`,
    warnings: [
      "Set TS_API_KEY to an API access token first. Or add each zone as a restricted nameserver, in the admin console's DNS page.",
      `This replaces the nameservers that these zones have now. The tailnet's policy must let its devices reach ${address} on port 53.`,
      ...separateProxyNotes(input, 'Tailscale'),
    ],
    obstacles: forwarderObstacles(input, 'Tailscale', { port53: true, isRemote: true }),
  };
}
