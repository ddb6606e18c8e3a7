/// <reference path="./lua.d.ts" />

import { shellCommand, shellWord } from '../base/quoting.ts';
import program from './dnsdist.lua?raw';
import { forwarderParts, type Setup, type SetupInput } from './setup.ts';

/** JSON's escapes are Lua's too, for anything that a URL or a path holds. */
function luaString(text: string): string {
  return JSON.stringify(text);
}

/** Writes the settings that `dnsdist.lua` needs, and then that file. */
export function dnsdist({ url, caFile, forwarder }: SetupInput): Setup {
  // The name goes to a shell, and a URL allows a few characters in it that DNS does not.
  const host = url.hostname.replace(/[^-\w.:]/g, '');
  const text = `local settings = {
  listen = ${luaString(forwarder)},
  host = ${luaString(host)},
  port = ${url.port || 443},
  path = ${luaString(url.pathname)},
  caFile = ${caFile ? luaString(caFile) : 'nil'},
}

${program.trimEnd()}`;
  const warnings = [
    'dnsdist needs HTTP/2, and a host name rather than an address in the URL. Run it with: dnsdist --supervised -C FILE',
    'It answers only private addresses by default (setACL), and whoever can reach it queries with this token.',
  ];
  return { text, warnings };
}

export function dnsproxy(input: SetupInput): Setup {
  const { url, caFile } = input;
  const { address, port } = forwarderParts(input);
  const trust = caFile ? `SSL_CERT_FILE=${shellWord(caFile)} ` : '';
  const words = ['dnsproxy', `--listen=${address}`, `--port=${port}`, '--cache', `--upstream=${url.href}`];
  // Without these, dnsproxy itself answers NXDOMAIN for the reverse name of every private address.
  const privateReverse = ['--use-private-rdns', `--private-rdns-upstream=${url.href}`];
  return {
    text: trust + shellCommand([...words, ...privateReverse]),
    warnings: [
      "dnsproxy drops a URL's query string, so the token stays in the path. Whoever can reach it queries with this token.",
    ],
  };
}
