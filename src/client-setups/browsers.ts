import { browserWarnings, type Setup, type SetupInput } from './setup.ts';

export function chrome(input: SetupInput): Setup {
  return {
    text: JSON.stringify({ DnsOverHttpsMode: 'secure', DnsOverHttpsTemplates: input.url.href }, null, 2),
    warnings: [
      'Save this as a managed policy, such as /etc/opt/chrome/policies/managed/kubedoh.json, or paste the URL under Settings, Security, Use secure DNS.',
      'In secure mode every name goes to kubedoh, with no fallback.',
      ...(input.info.forwards
        ? []
        : ["No upstream is configured, so public names fail, and Chrome's own probe with them: set upstreams."]),
      ...browserWarnings(input, 'Chrome'),
    ],
  };
}

export function firefox(input: SetupInput): Setup {
  // In mode 2, Firefox asks the system for any name that DoH does not answer.
  const preferences: Record<string, string | number | boolean> = {
    'network.trr.mode': 2,
    'network.trr.uri': input.url.href,
    'network.trr.allow-rfc1918': true,
    // Otherwise Firefox uses no DoH for names under the network's DNS suffix, which is often a host zone.
    'network.trr.split_horizon_mitigations': false,
    // Otherwise one failed look-up leaves a name to the system's resolver for a minute.
    'network.trr.temp_blocklist': false,
  };
  // Firefox stops using a DoH server that cannot resolve the public name with which it probes.
  if (!input.info.forwards) preferences['network.trr.confirmationNS'] = 'skip';
  return {
    text: Object.entries(preferences)
      .map(([name, value]) => `user_pref("${name}", ${JSON.stringify(value)});`)
      .join('\n'),
    warnings: [
      "Put these lines in user.js, in the profile's folder. Without allow-rfc1918, Firefox discards private addresses.",
      ...browserWarnings(input, 'Firefox'),
    ],
  };
}
