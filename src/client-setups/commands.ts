import { shellCommand, shellWord } from '../base/quoting.ts';
import { unbracketed } from '../dns/address.ts';
import { exampleName, type Setup, type SetupInput } from './setup.ts';

/** Debian, Red Hat and macOS keep the authorities that they trust in these files. */
const SYSTEM_AUTHORITIES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/cert.pem',
];
const JOINED_AUTHORITIES = 'kubedoh-curl.crt';

function trustOf({ url, caFile }: SetupInput): string[] {
  return caFile && url.protocol === 'https:' ? ['--cacert', caFile] : [];
}

/** Fetches a page, and has kubedoh resolve its name. */
export function curl(input: SetupInput): Setup {
  const name = exampleName(input);
  const page = /^https?:\/\//.test(name) ? name : `https://${name}${name.includes('/') ? '' : '/'}`;
  const warnings = [
    'curl goes on to connect to the address that it gets, so that must be routable from here. To see only the answer, use the json set-up.',
  ];
  const command = ['curl', '--doh-url', input.url.href];
  const [, caFile] = trustOf(input);
  if (!caFile) return { text: shellCommand([...command, page]), warnings };

  // curl has one list of authorities for the DoH server and the page, so the set-up joins the two.
  const files = `${shellWord(caFile)} "\${CURL_CA_BUNDLE:-}" ${SYSTEM_AUTHORITIES.join(' ')}`;
  const join = `for file in ${files}; do [ ! -f "$file" ] || { cat "$file"; echo; }; done > ${JOINED_AUTHORITIES}`;
  warnings.push(
    `It writes ${JOINED_AUTHORITIES} in the current folder. If a private authority signed the page's certificate, set CURL_CA_BUNDLE to that authority's file first.`,
  );
  return { text: `${join}\n${shellCommand([...command, '--cacert', JOINED_AUTHORITIES, page])}`, warnings };
}

/** Asks for the answer as JSON, which needs neither TLS nor a DNS client. */
export function json(input: SetupInput): Setup {
  const { url, token } = input;
  const header = token ? ['-H', `Authorization: Bearer ${token}`] : [];
  const question = new URLSearchParams({ name: exampleName(input), type: 'A' });
  return { text: shellCommand(['curl', '-sS', ...trustOf(input), ...header, `${url.href}?${question}`]), warnings: [] };
}

/** dig and kdig take the same arguments. */
function commandLine(program: string, input: SetupInput): string {
  const { url, caFile, tlsName } = input;
  const host = unbracketed(url.hostname);
  const server = [`@${host}`, '-p', url.port || '443', `+https=${url.pathname}`];
  const trust = [caFile ? `+tls-ca=${caFile}` : '+tls-ca', `+tls-hostname=${tlsName ?? host}`];
  const name = exampleName(input);
  // A name may come from a link that somebody sent, and must not pass for an option, a type or another server.
  const question = /^\w[-\w]*\.[-\w.]*$/.test(name) ? [name] : ['-q', name];
  return shellCommand([program, ...server, ...trust, ...question]);
}

function http2Warning(program: string): string {
  return `${program} speaks DoH over HTTP/2 only, and can send the token only in the path.`;
}

export function dig(input: SetupInput): Setup {
  return { text: commandLine('dig', input), warnings: [http2Warning('dig (9.18 or later)')] };
}

export function kdig(input: SetupInput): Setup {
  return { text: commandLine('kdig', input), warnings: [http2Warning('kdig')] };
}
