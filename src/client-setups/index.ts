import { matchesAnyGlob } from '../base/matching.ts';
import { withoutFinalSlash } from '../config/fields.ts';
import { canonicalAddress, unbracketed } from '../dns/address.ts';
import { apple } from './apple.ts';
import { chrome, firefox } from './browsers.ts';
import { coredns, openshift } from './cluster-dns.ts';
import { curl, dig, json, kdig } from './commands.ts';
import { dnsdist, dnsproxy } from './forwarders.ts';
import { macos } from './macos.ts';
import { bind, dnsmasq, unbound } from './resolvers.ts';
import { routeTo, SAVED_CERTIFICATE } from './serve-tls.ts';
import type { TokenRole } from './setup.ts';
import { type DohPathParts, type Setup, type SetupInput, type SetupRequest, writeFile } from './setup.ts';
import { tailscale, windows } from './split-dns.ts';
import { systemdResolved } from './systemd-resolved.ts';
import { hostZoneWarnings } from './zones.ts';

export const TOKEN_PLACEHOLDER = 'QUERY_TOKEN';

/** The Worker takes a token from the path as it stands there, without decoding it. */
const URL_SAFE = /^[-\w.~]+$/;

/** Says why a token must stay out of a set-up, if it must. Its role is not always known. */
function tokenFault(token: string, role: TokenRole | undefined, isInUrl: boolean): string | undefined {
  if (role === 'push or metrics') return 'This token cannot ask questions, because its role is push or metrics.';
  if (!isInUrl) return undefined;
  if (role && role !== 'query') {
    return `This token cannot stand in a URL, because its role is ${role}. URLs get logged, so only a query token may.`;
  }
  if (URL_SAFE.test(token)) return undefined;
  return 'This token cannot stand in a URL, because it has characters that a URL would change.';
}

/** A new client needs a file in this folder, and a place in this list. */
const SETUPS = {
  curl,
  dig,
  kdig,
  json,
  firefox,
  chrome,
  apple,
  dnsdist,
  dnsproxy,
  coredns,
  'systemd-resolved': systemdResolved,
  macos,
  windows,
  unbound,
  bind,
  dnsmasq,
  tailscale,
  openshift,
};

export type Client = keyof typeof SETUPS;
export const CLIENTS = Object.keys(SETUPS) as Client[];

/** These are resolvers, or their settings, that forward to a proxy which runs apart from them. */
const FORWARDING_CLIENTS: Client[] = ['windows', 'unbound', 'bind', 'dnsmasq', 'tailscale', 'openshift'];
/** These ask `kubedoh proxy`, which applies no search path and needs no HTTPS. */
export const PROXY_CLIENTS: Client[] = ['systemd-resolved', 'macos', ...FORWARDING_CLIENTS];

/** These set-ups only point at a forwarder, so they hold neither the URL nor a token. */
export const TOKENLESS_CLIENTS: Client[] = ['coredns', ...FORWARDING_CLIENTS];

/** These set-ups are commands that ask for one name. */
export const ASKING_CLIENTS: Client[] = ['curl', 'dig', 'kdig', 'json'];

/** These speak DoH themselves, which takes HTTPS and a token in the URL. */
function speaksDoh(client: Client): boolean {
  return client !== 'json' && !PROXY_CLIENTS.includes(client) && !TOKENLESS_CLIENTS.includes(client);
}

export const PROXY_ADDRESS = '127.0.0.1:5300';
export const FORWARDER_ADDRESS = '127.0.0.1:5353';

/** Gives a path such as `/clusters/east/namespaces/shop/dns-query/TOKEN`. */
export function dohPath({ cluster, namespace, token }: DohPathParts): string {
  let path = '';
  if (cluster) path += `/clusters/${cluster}`;
  if (namespace) path += `/namespaces/${namespace}`;
  return token ? `${path}/dns-query/${encodeURIComponent(token)}` : `${path}/dns-query`;
}

type PlacedToken = Partial<Record<'token' | 'urlToken' | 'fault', string | undefined>>;

export interface ClientSetup extends Setup {
  url: string;
  obstacles: string[];
  /** A shell command to run first, where the text is no command line and so cannot begin with it. */
  preparation?: string;
}

/** Gives the token for the set-up's text, the one for its URL, and the reason if the given one is left out. */
function placeToken(client: Client, { token, tokenRole }: SetupRequest): PlacedToken {
  if (!token) return {};
  const fault = tokenFault(token, tokenRole, speaksDoh(client));
  const usable = fault ? TOKEN_PLACEHOLDER : token;
  // The json set-up and the proxy send the token in a header, so theirs may be one that no URL should hold.
  const suitsUrl = fault !== undefined || tokenFault(token, tokenRole, true) === undefined;
  return { token: usable, urlToken: suitsUrl && client !== 'json' ? usable : undefined, fault };
}

/** Says what is wrong with the name that a command would ask for, if anything is. */
function nameObstacle(client: Client, { name, tokenNamespaces }: SetupInput): string | undefined {
  if (!ASKING_CLIENTS.includes(client)) return undefined;
  if (!name) {
    const isRefused = tokenNamespaces && !matchesAnyGlob(tokenNamespaces, 'default');
    return isRefused
      ? `This token cannot see the example's namespace, default. Ask for a name in ${tokenNamespaces.join(', ')}.`
      : undefined;
  }
  if (canonicalAddress(unbracketed(name)))
    return `${name} is an address, and ${client} would not ask kubedoh about it as one. Give a name.`;
  return client !== 'curl' && /[/:\s]/.test(name)
    ? `${client} takes only a name, with no scheme, port or path. To fetch a URL, use curl.`
    : undefined;
}

function obstaclesOf(client: Client, input: SetupInput): string[] {
  const { url, tlsName, token } = input;
  const obstacles = [nameObstacle(client, input) ?? []].flat();
  if (token === TOKEN_PLACEHOLDER) {
    obstacles.push(`Replace ${TOKEN_PLACEHOLDER} with the output of: kubedoh tokens create --role query`);
  }
  if (url.protocol !== 'https:' && speaksDoh(client)) {
    obstacles.push(
      `${client} needs HTTPS, and this URL is not. Start kubedoh serve with --tls-port 8443, or use the json set-up, which works without TLS.`,
    );
  }
  if (tlsName && client !== 'dig' && client !== 'kdig') {
    obstacles.push(
      `The server's certificate is not for ${url.hostname}, so this will fail. Start kubedoh serve with --tls-host ${url.hostname}, or with a --tls-cert for it.`,
    );
  }
  return obstacles;
}

/** Writes a set-up that is ready to paste, for the command line and the console alike. */
export function clientSetup(client: Client, request: SetupRequest): ClientSetup {
  const { info } = request;
  const asksProxy = PROXY_CLIENTS.includes(client);
  const { workerUrl, tlsName, certificate } = routeTo(request.workerUrl, info.tls, speaksDoh(client));
  const { token, urlToken, fault } = placeToken(client, request);
  const input: SetupInput = {
    ...request,
    workerUrl,
    tlsName,
    token,
    url: new URL(withoutFinalSlash(workerUrl) + dohPath({ ...request, token: urlToken })),
    caFile: request.caFile ?? (certificate && SAVED_CERTIFICATE),
    forwarder: request.forwarder ?? (asksProxy ? PROXY_ADDRESS : FORWARDER_ADDRESS),
  };
  const setup: ClientSetup = { url: input.url.href, obstacles: [], ...SETUPS[client](input) };
  setup.warnings.push(...hostZoneWarnings(info, asksProxy || client === 'coredns'));
  if (info.home && !info.clusters.some(({ id }) => id === info.home)) {
    setup.obstacles.push(`The fleet has no cluster ${info.home}. Choose another home, or none.`);
  }
  if (TOKENLESS_CLIENTS.includes(client)) return setup;

  if (fault) setup.obstacles.push(fault);
  setup.obstacles.push(...obstaclesOf(client, input));
  if (!info.home && info.clusters.length > 1) {
    setup.warnings.push(
      'There is no home cluster, so nearest cannot prefer one without steerByLocation, and a domain that several clusters have needs defaultCluster.',
    );
  }
  return certificate && !request.caFile ? savingCertificate(client, setup, certificate) : setup;
}

function savingCertificate(client: Client, setup: ClientSetup, certificate: string): ClientSetup {
  const save = writeFile(SAVED_CERTIFICATE, [certificate]);
  const isCommandLine = ASKING_CLIENTS.includes(client) || client === 'dnsproxy';
  if (!isCommandLine) return { ...setup, preparation: save };
  const note = `The server's certificate is self-signed, so the first lines save it as ${SAVED_CERTIFICATE} in the current folder.`;
  return { ...setup, text: `${save}\n${setup.text}`, warnings: [...setup.warnings, note] };
}
