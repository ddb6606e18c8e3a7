import type { ClientInfo } from '../api/admin.ts';
import { coredns, dnsdist, dnsproxy } from './forwarders.ts';

export interface SetupInput {
  info: ClientInfo;
  /** The DoH URL, with its token if it needs one. */
  url: URL;
  /** A certificate that the client must be told to trust. */
  caFile?: string | undefined;
  /** Where the plain DNS forwarder listens, as `ADDRESS:PORT`. */
  forwarder: string;
}

export interface Setup {
  text: string;
  /** This client's traps. */
  warnings: string[];
}

export const DEFAULT_FORWARDER = '127.0.0.1:5353';
export const TOKEN_PLACEHOLDER = 'QUERY_TOKEN';

export function dohUrl(
  base: string,
  { cluster, namespace, token }: Partial<Record<'cluster' | 'namespace' | 'token', string | undefined>>,
): URL {
  const path = [cluster && `clusters/${cluster}`, namespace && `namespaces/${namespace}`, 'dns-query', token];
  return new URL([base.replace(/\/+$/, ''), ...path].filter(Boolean).join('/'));
}

function shell(word: string): string {
  return /^[-\w@%+=:,./]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

function exampleName({ clusters, home, fleetDomain }: ClientInfo): string {
  return `kubernetes.default.svc.${home ?? clusters[0]?.id ?? 'CLUSTER'}.${fleetDomain}`;
}

function digCommand(program: 'dig' | 'kdig', { info, url, caFile }: SetupInput): string {
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const trust = [caFile ? `+tls-ca=${caFile}` : '+tls-ca', `+tls-hostname=${host}`];
  return [program, `@${host}`, '-p', url.port || '443', `+https=${url.pathname}`, ...trust, exampleName(info)]
    .map(shell)
    .join(' ');
}

function curl({ info, url, caFile }: SetupInput): Setup {
  const words = [
    'curl',
    '--doh-url',
    url.href,
    ...(caFile ? ['--cacert', caFile] : []),
    `https://${exampleName(info)}/`,
  ];
  return {
    text: words.map(shell).join(' '),
    warnings: ['curl connects to the address that it gets, so that must be routable from here.'],
  };
}

function browserWarnings({ info, caFile }: SetupInput, browser: string): string[] {
  return [
    `${browser} never sends names under .local: use the names under ${info.fleetDomain}.`,
    ...(info.fleetDomain.endsWith('.local')
      ? ['Your fleetDomain is under .local, so no fleet name will work: change it.']
      : []),
    ...(info.forwards
      ? []
      : [`No upstream is configured, so public names fail, and ${browser}'s own probe with them: set upstreams.`]),
    ...(caFile ? [`Import ${caFile} into the certificates that ${browser} trusts.`] : []),
  ];
}

function firefox(input: SetupInput): Setup {
  const preferences = { 'network.trr.mode': 2, 'network.trr.uri': input.url.href, 'network.trr.allow-rfc1918': true };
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

function chrome(input: SetupInput): Setup {
  return {
    text: JSON.stringify({ DnsOverHttpsMode: 'secure', DnsOverHttpsTemplates: input.url.href }, null, 2),
    warnings: [
      'Save this as a managed policy, such as /etc/opt/chrome/policies/managed/kubedoh.json, or paste the URL under Settings, Security, Use secure DNS.',
      'In secure mode every name goes to kubedoh, with no fallback.',
      ...browserWarnings(input, 'Chrome'),
    ],
  };
}

function apple({ info, url, caFile }: SetupInput): Setup {
  const string = (text: string): string =>
    `<string>${text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`)}</string>`;
  const subtrees = info.clusters.flatMap(({ domains }) =>
    domains.flatMap((domain) => [`svc.${domain}`, `pod.${domain}`]),
  );
  const zones = [...new Set([info.fleetDomain, 'clusterset.local', ...subtrees])];
  const payload = (type: string, id: string): string[] => [
    `<key>PayloadType</key>${string(type)}`,
    `<key>PayloadIdentifier</key>${string(id)}`,
    `<key>PayloadUUID</key>${string(crypto.randomUUID())}`,
    `<key>PayloadDisplayName</key>${string(`kubedoh (${info.fleetDomain})`)}`,
    '<key>PayloadVersion</key><integer>1</integer>',
  ];
  const nested = (open: string, lines: string[], close: string): string[] => [
    open,
    ...lines.map((line) => `  ${line}`),
    close,
  ];
  const settings = [
    `<key>DNSProtocol</key>${string('HTTPS')}`,
    `<key>ServerURL</key>${string(url.href)}`,
    ...nested('<key>SupplementalMatchDomains</key><array>', zones.map(string), '</array>'),
  ];
  const id = `kubedoh.${info.fleetDomain}`;
  const content = [
    ...payload('com.apple.dnsSettings.managed', `${id}.dns`),
    ...nested('<key>DNSSettings</key><dict>', settings, '</dict>'),
  ];
  const profile = [
    ...payload('Configuration', id),
    ...nested('<key>PayloadContent</key><array><dict>', content, '</dict></array>'),
  ];
  return {
    text: [
      '<?xml version="1.0" encoding="UTF-8"?>',
      ...nested('<plist version="1.0"><dict>', profile, '</dict></plist>'),
    ].join('\n'),
    warnings: [
      'Save this as kubedoh.mobileconfig, open it, and approve it in Settings. Only the listed domains go to kubedoh.',
      `Apple's systems also ask multicast DNS for names under .local: prefer the names under ${info.fleetDomain}.`,
      ...(caFile ? [`Install ${caFile} as a trusted certificate first.`] : []),
    ],
  };
}

const needsHttp2 = (program: string): string =>
  `${program} speaks DoH over HTTP/2 only, and can send the token only in the path.`;

const SETUPS = {
  curl,
  dig: (input) => ({ text: digCommand('dig', input), warnings: [needsHttp2('dig (9.18 or later)')] }),
  kdig: (input) => ({ text: digCommand('kdig', input), warnings: [needsHttp2('kdig')] }),
  firefox,
  chrome,
  apple,
  dnsdist,
  dnsproxy: (input) => dnsproxy(input, shell),
  coredns,
} satisfies Record<string, (input: SetupInput) => Setup>;

export type Client = keyof typeof SETUPS;
export const CLIENTS = Object.keys(SETUPS) as Client[];

/** A set-up ready to paste, for the command line and the console alike. */
export function clientSetup(client: Client, input: SetupInput): Setup {
  const { text, warnings } = SETUPS[client](input);
  const { url, info } = input;
  if (client === 'coredns') return { text, warnings };
  if (url.protocol !== 'https:')
    warnings.unshift(`${client} needs HTTPS, and this URL is not: use the port of kubedoh serve --tls-port.`);
  if (url.pathname.endsWith(`/${TOKEN_PLACEHOLDER}`))
    warnings.unshift(`Replace ${TOKEN_PLACEHOLDER} with the output of: kubedoh tokens create --role query`);
  if (!info.home && info.clusters.length > 1) {
    warnings.push(
      'There is no home cluster, so nearest cannot prefer one, and a domain that several clusters have needs defaultCluster.',
    );
  }
  return { text, warnings };
}
