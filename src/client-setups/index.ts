import { apple } from './apple.ts';
import { chrome } from './chrome.ts';
import { coredns } from './coredns.ts';
import { curl } from './curl.ts';
import { dig, kdig } from './dig.ts';
import { dnsdist } from './dnsdist.ts';
import { dnsproxy } from './dnsproxy.ts';
import { firefox } from './firefox.ts';
import { hostZoneWarnings } from './host-zones.ts';
import type { Setup, SetupInput } from './setup.ts';

/** A new client needs a file in this folder, and a place in this list. */
const SETUPS = { curl, dig, kdig, firefox, chrome, apple, dnsdist, dnsproxy, coredns };

export type Client = keyof typeof SETUPS;
export const CLIENTS = Object.keys(SETUPS) as Client[];

export const DEFAULT_FORWARDER = '127.0.0.1:5353';
export const TOKEN_PLACEHOLDER = 'QUERY_TOKEN';

interface DohPathParts {
  cluster?: string | undefined;
  namespace?: string | undefined;
  token?: string | undefined;
}

/** Gives a path such as `/clusters/east/namespaces/shop/dns-query/TOKEN`. */
export function dohPath({ cluster, namespace, token }: DohPathParts): string {
  let path = '';
  if (cluster) path += `/clusters/${cluster}`;
  if (namespace) path += `/namespaces/${namespace}`;
  return token ? `${path}/dns-query/${token}` : `${path}/dns-query`;
}

export function dohUrl(base: string, parts: DohPathParts): URL {
  return new URL(base.replace(/\/+$/, '') + dohPath(parts));
}

/** Writes a set-up that is ready to paste, for the command line and the console alike. */
export function clientSetup(client: Client, input: SetupInput): Setup {
  const { text, warnings } = SETUPS[client](input);
  const { url, info } = input;
  warnings.push(...hostZoneWarnings(info));
  // CoreDNS never sees the URL, so the warnings below do not concern it.
  if (client === 'coredns') return { text, warnings };
  if (url.protocol !== 'https:') {
    warnings.unshift(`${client} needs HTTPS, and this URL is not: use the port of kubedoh serve --tls-port.`);
  }
  if (url.pathname.endsWith(`/${TOKEN_PLACEHOLDER}`)) {
    warnings.unshift(`Replace ${TOKEN_PLACEHOLDER} with the output of: kubedoh tokens create --role query`);
  }
  if (!info.home && info.clusters.length > 1) {
    warnings.push(
      'There is no home cluster, so nearest cannot prefer one without steerByLocation, and a domain that several clusters have needs defaultCluster.',
    );
  }
  return { text, warnings };
}
