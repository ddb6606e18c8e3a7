import type { Setup, SetupInput } from './setup.ts';
import { browserWarnings } from './setup.ts';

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
