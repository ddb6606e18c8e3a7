import type { Setup, SetupInput } from './index.ts';

/** JSON's escapes are Lua's too, for anything that a URL or a path holds. */
const lua = (text: string): string => JSON.stringify(text);

export function dnsdist({ url, caFile, forwarder }: SetupInput): Setup {
  // The name goes to a shell, and a URL allows a few characters in it that DNS does not.
  const host = url.hostname.replace(/[^-\w.]/g, '');
  const text = `setSecurityPollSuffix("")
setLocal(${lua(forwarder)})
getPool(""):setCache(newPacketCache(100000, {temporaryFailureTTL = 1}))

-- A backend must be an address, so the name is resolved once, at start-up.
for line in io.popen(${lua(`getent ahostsv4 -- ${host}`)}):lines() do
  local address = line:match("^(%S+)%s+STREAM")
  if address then
    local server = newServer({
      address = address .. ":${url.port || 443}",
      tls = "openssl",
      subjectName = ${lua(host)},
      dohPath = ${lua(url.pathname)},${caFile ? `\n      caStore = ${lua(caFile)},` : ''}
      validateCertificates = true,
    })
    -- No health checks: one a second is 86,400 requests a day.
    server:setUp()
  end
end
if #getServers() == 0 then error(${lua(`cannot resolve ${host}`)}) end`;
  const warnings = [
    'dnsdist needs HTTP/2, and a host name rather than an address in the URL. Run it with: dnsdist --supervised -C FILE',
    'It answers only private addresses by default (setACL), and whoever can reach it queries with this token.',
  ];
  return { text, warnings };
}

export function dnsproxy({ url, caFile, forwarder }: SetupInput, shell: (word: string) => string): Setup {
  const colon = forwarder.lastIndexOf(':');
  const address = forwarder.slice(0, colon).replace(/^\[|\]$/g, '');
  const words = [
    'dnsproxy',
    `--listen=${address}`,
    `--port=${forwarder.slice(colon + 1)}`,
    '--cache',
    `--upstream=${url.href}`,
  ];
  return {
    text: (caFile ? `SSL_CERT_FILE=${shell(caFile)} ` : '') + words.map(shell).join(' '),
    warnings: [
      "dnsproxy drops a URL's query string, so the token stays in the path. Whoever can reach it queries with this token.",
    ],
  };
}

export function coredns({ info, forwarder }: SetupInput): Setup {
  const clusters = info.clusters.filter(({ id }) => id === (info.home ?? id));
  const domains = clusters.length > 0 ? clusters.flatMap((cluster) => cluster.domains) : ['cluster.local'];
  const federated = info.federations.flatMap(({ name }) => domains.map((domain) => `${name}.svc.${domain}`));
  const zones = [...new Set([info.fleetDomain, 'clusterset.local', ...federated])];
  const text = `${zones.map((zone) => `${zone}:53`).join(' ')} {
    errors
    forward . ${forwarder}
}`;
  const warnings = [
    "Add this block beside the cluster's own, which goes on answering the cluster domain.",
    `CoreDNS can send no token, so it forwards to dnsdist or dnsproxy: ${forwarder} must be that Service's cluster IP and port.`,
    ...info.federations.map(
      ({ name }) => `Names in a namespace called ${name}, if there is one, will be answered by kubedoh too.`,
    ),
  ];
  return { text, warnings };
}
