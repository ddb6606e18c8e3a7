/// <reference path="./lua.d.ts" />

import program from './dnsdist.lua?raw';
import type { Setup, SetupInput } from './setup.ts';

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
