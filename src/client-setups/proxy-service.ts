// What the scripts that install `kubedoh proxy` as a service have in common.

import { shellCommand, shellWord } from '../base/quoting.ts';
import { isLoopbackHost } from '../dns/address.ts';
import type { SetupInput } from './setup.ts';
import { forwarderParts } from './setup.ts';

export const TOKEN_FILE = '/etc/kubedoh/proxy-token';
const CA_FILE = '/etc/kubedoh/proxy-ca.crt';

/** A service has none of the user's PATH, so both `kubedoh` and `node` must be in one of these folders. */
export const SERVICE_PATH = '/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin';

interface ProxyFiles {
  tokenFile?: string | undefined;
  caFile?: string | undefined;
}

export function proxyArguments({ workerUrl, forwarder, cluster }: SetupInput, files: ProxyFiles): string[] {
  const words = ['kubedoh', 'proxy', '--listen', forwarder, '--url', new URL(workerUrl).href];
  if (cluster) words.push('--cluster', cluster);
  if (files.tokenFile) words.push('--token-file', files.tokenFile);
  if (files.caFile) words.push('--ca-file', files.caFile);
  return words;
}

/** Gives the service's command. Names that are not kubedoh's go to the resolvers that `resolvConf` lists. */
export function serviceCommand(input: SetupInput, tokenFile: string, resolvConf: string): string[] {
  const proxy = proxyArguments(input, { tokenFile: input.token && tokenFile, caFile: input.caFile && CA_FILE });
  return ['/usr/bin/env', ...proxy, '--fallback-from', resolvConf];
}

/** Writes a shell command that ends the script with a message, unless `condition` succeeds. */
export function demand(condition: string, message: string): string {
  return `${condition} ||\n  { echo ${shellWord(message)} >&2; exit 1; }`;
}

/** Starts a script, with the checks that come before any change. */
export function scriptStart(): string[] {
  return [
    '#!/bin/sh',
    'set -eu',
    'umask 022',
    demand('[ "$(id -u)" = 0 ]', 'Run this as root, with sudo sh.'),
    demand(
      `env PATH=${SERVICE_PATH} kubedoh --version > /dev/null`,
      'Install kubedoh and node for all users, in /usr/local/bin.',
    ),
  ];
}

/** Stores the token, which only `owner` may read, and the certificate. */
export function storeCredentials({ token, caFile }: SetupInput, owner: string): string[] {
  const lines = ['mkdir -p /etc/kubedoh'];
  if (token) {
    lines.push(`install -m 600 -o ${owner} /dev/null ${TOKEN_FILE}`, `printf %s ${shellWord(token)} > ${TOKEN_FILE}`);
  }
  if (caFile) lines.push(`install -m 644 ${shellWord(caFile)} ${CA_FILE}`);
  return lines;
}

/** Tells how to run the proxy for a client that only forwards to it. */
export function separateProxyNotes(input: SetupInput, client: string): string[] {
  const proxy = shellCommand(proxyArguments(input, { tokenFile: 'FILE', caFile: input.caFile }));
  return [
    `${client} can send no token, so it forwards to the proxy. With a query token in FILE, run: ${proxy} --fallback IP`,
    `The fallback answers the names in these zones that are not kubedoh's. It must be a resolver that does not lead back to ${client}.`,
  ];
}

/** Says why a client cannot use the proxy's address, if it cannot. */
export function forwarderObstacles(
  input: SetupInput,
  client: string,
  needs: { port53?: true; isRemote?: true },
): string[] {
  const { address, port } = forwarderParts(input);
  const way = "Give the proxy's address as the forwarder";
  if (needs.isRemote && isLoopbackHost(address)) return [`${client} cannot reach a proxy at ${address}. ${way}.`];
  return needs.port53 && port !== '53' ? [`${client} can ask only port 53. ${way}, with that port.`] : [];
}

/** The file of resolvers that the service follows does not list those that a VPN has for some domains alone. */
export function vpnNote(serviceFile: string): string {
  return `The proxy cannot see a VPN's split DNS servers. If they have names in these zones, put --fallback and their address in place of --fallback-from and its file, in ${serviceFile}.`;
}
