// Chooses an HTTP or SOCKS proxy as kubectl does, and sends requests through it.

import { once } from 'node:events';
import {
  type AgentOptions,
  type ClientRequest,
  Agent as HttpAgent,
  request as httpRequest,
  type IncomingMessage,
} from 'node:http';
import { Agent as HttpsAgent, request as httpsRequest, type RequestOptions } from 'node:https';
import { isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import { getCACertificates } from 'node:tls';
import ipaddr from 'ipaddr.js';
import { SocksClient } from 'socks';
import { UsageError } from '../base/errors.ts';
import { canonicalAddress, isLoopbackHost, unbracketed } from '../dns/address.ts';

const DEFAULT_PORTS: Record<string, number> = { 'http:': 80, 'https:': 443, 'socks5:': 1080, 'socks5h:': 1080 };

interface NetworkProxy {
  protocol: string;
  host: string;
  port: number;
  credentials: { user: string; password: string } | undefined;
  /** Messages call the proxy this. It leaves out the credentials. */
  description: string;
}

type Environment = Record<string, string | undefined>;

function portOf(url: URL): number {
  return Number(url.port || DEFAULT_PORTS[url.protocol]);
}

function parseProxy(text: string, setting: string): NetworkProxy {
  // The value is never quoted, since it may hold a password.
  const malformed = new UsageError(
    `${setting} must be an http, https or socks5 URL, such as http://proxy.example.com:3128. ` +
      'Percent-encode any punctuation in its user and password',
  );
  const url = URL.parse(text.includes('://') ? text : `http://${text}`);
  if (!url?.hostname || !(url.protocol in DEFAULT_PORTS)) throw malformed;
  // A bare / ? or # in a password ends the host early, and part of the password would be printed as the port.
  if (`${url.pathname}${url.search}${url.hash}`.includes('@')) throw malformed;
  try {
    const credentials = { user: decodeURIComponent(url.username), password: decodeURIComponent(url.password) };
    return {
      protocol: url.protocol,
      host: unbracketed(url.hostname),
      port: portOf(url),
      credentials: url.username || url.password ? credentials : undefined,
      description: `the proxy ${url.protocol}//${url.host} (${setting})`,
    };
  } catch {
    throw malformed;
  }
}

function isInRange(address: string, cidr: string): boolean {
  const parsed = ipaddr.parse(address);
  const range = ipaddr.parseCIDR(cidr);
  return parsed.kind() === range[0].kind() && parsed.match(range);
}

/** An entry of NO_PROXY is `*`, a CIDR, or an address or a domain with an optional port. */
function isExemptedBy(entry: string, url: URL): boolean {
  if (entry === '*') return true;
  const address = canonicalAddress(unbracketed(url.hostname));
  if (ipaddr.isValidCIDR(entry)) return address !== undefined && isInRange(address, entry);

  const [, host = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (!host || (port && Number(port) !== portOf(url))) return false;
  if (address) return address === canonicalAddress(unbracketed(host));
  // With a leading dot or star, a domain stands for the names under it and not for itself.
  if (/^\*?\./.test(host)) return url.hostname.endsWith(host.replace('*', ''));
  return url.hostname === host || url.hostname.endsWith(`.${host}`);
}

/** Gives the proxy that the environment asks for. It reads the variables as Go does, and so as kubectl does. */
export function proxyFromEnvironment(url: URL, env: Environment = process.env): NetworkProxy | undefined {
  const names = url.protocol === 'https:' ? ['HTTPS_PROXY', 'https_proxy'] : ['HTTP_PROXY', 'http_proxy'];
  const name = names.find((each) => env[each]);
  if (!name || isLoopbackHost(url.hostname)) return undefined;
  const exemptions = (env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',');
  if (exemptions.some((entry) => isExemptedBy(entry.trim(), url))) return undefined;
  return parseProxy(env[name] ?? '', name);
}

/** As in kubectl, a kubeconfig's `proxy-url` is used for every host, whatever the environment says. */
export function chooseProxy(url: URL, proxyUrl: string | undefined): NetworkProxy | undefined {
  return proxyUrl ? parseProxy(proxyUrl, "the kubeconfig's proxy-url") : proxyFromEnvironment(url);
}

/** An idle connection is kept for as long as Node's global agents keep one. */
const KEEP_ALIVE = { keepAlive: true, timeout: 5000 };

// Under NODE_USE_ENV_PROXY the global agents would choose a proxy again, by other rules.
const httpAgent = new HttpAgent(KEEP_ALIVE);
const httpsAgent = new HttpsAgent(KEEP_ALIVE);

/** The proxy failed or refused, so the request never reached its server. */
export class ProxyError extends Error {
  readonly response: IncomingMessage | undefined;

  constructor(message: string, details: { cause?: unknown; response?: IncomingMessage }) {
    super(message, details);
    this.response = details.response;
  }
}

export function proxyRefusal(response: IncomingMessage): ProxyError {
  return new ProxyError(`the proxy answered HTTP ${response.statusCode}`, { response });
}

function isSocks(proxy: NetworkProxy): boolean {
  return proxy.protocol.startsWith('socks');
}

/** Starts a request to the proxy itself, which is never shown the client's certificate. */
function requestToProxy(proxy: NetworkProxy, options: RequestOptions): ClientRequest {
  const { host, port, credentials } = proxy;
  const { method, path, timeout, signal, ca, lookup, agent } = options;
  const basic = credentials && Buffer.from(`${credentials.user}:${credentials.password}`).toString('base64');
  const headers = { ...options.headers, ...(basic && { 'proxy-authorization': `Basic ${basic}` }) };
  const common = { host, port, method, path, headers, timeout, signal, lookup };
  if (proxy.protocol === 'http:') return httpRequest({ ...common, agent: agent ?? httpAgent });
  return httpsRequest({
    ...common,
    agent: agent ?? httpsAgent,
    // Node would otherwise check the proxy's certificate against the Host header, which names the server.
    servername: isIP(host) ? '' : host,
    ca: ca && [getCACertificates(), ca].flat(),
  });
}

async function openHttpTunnel(proxy: NetworkProxy, url: URL, options: RequestOptions): Promise<Duplex> {
  const target = `${url.hostname}:${portOf(url)}`;
  const connect = { method: 'CONNECT', path: target, headers: { host: target } };
  const request = requestToProxy(proxy, { ...options, ...connect, agent: undefined });
  request.on('timeout', () => request.destroy(new Error('it has gone silent')));
  const [response, socket] = await once(request.end(), 'connect');
  if (response.statusCode === 200) return socket.setTimeout(0);
  socket.destroy();
  throw proxyRefusal(response);
}

async function openSocksTunnel(proxy: NetworkProxy, url: URL, { timeout, lookup }: RequestOptions): Promise<Duplex> {
  const { host, port, credentials } = proxy;
  const { socket } = await SocksClient.createConnection({
    command: 'connect',
    proxy: { type: 5, host, port, ...(credentials && { userId: credentials.user, password: credentials.password }) },
    destination: { host: unbracketed(url.hostname), port: portOf(url) },
    ...(timeout && { timeout }),
    ...(lookup && { socket_options: { host, port, lookup } }),
  });
  return socket;
}

export async function openTunnel(proxy: NetworkProxy, url: URL, options: RequestOptions): Promise<Duplex> {
  try {
    return await (isSocks(proxy) ? openSocksTunnel : openHttpTunnel)(proxy, url, options);
  } catch (error) {
    throw error instanceof ProxyError ? error : new ProxyError('the proxy failed', { cause: error });
  }
}

type OnConnection = (error: Error | null, socket: Duplex) => void;

function handOver(connection: Promise<Duplex>, onConnection: OnConnection): undefined {
  connection.then((socket) => onConnection(null, socket), onConnection as (error: Error) => void);
}

interface TunnelOptions extends RequestOptions {
  openTunnel(): Promise<Duplex>;
}

/** Speaks TLS inside tunnels, and keeps them alive. Node's pool keeps different servers and certificates apart. */
class TunnelAgent extends HttpsAgent {
  override createConnection(options: TunnelOptions, onConnection: OnConnection): undefined {
    const startTls = (socket: Duplex) => super.createConnection({ ...options, socket } as RequestOptions) as Duplex;
    return handOver(options.openTunnel().then(startTls), onConnection);
  }
}

const tunnelAgents = new Map<string, TunnelAgent>();

function tunnelAgentOf(proxy: NetworkProxy): TunnelAgent {
  const key = JSON.stringify(proxy);
  const agent = tunnelAgents.get(key) ?? new TunnelAgent(KEEP_ALIVE);
  tunnelAgents.set(key, agent);
  return agent;
}

/** Whether the proxy reads the request and may answer it itself, which it cannot do inside a tunnel. */
export function isReadByProxy(proxy: NetworkProxy, url: URL): boolean {
  return url.protocol === 'http:' && !isSocks(proxy);
}

/** Makes a pool of connections for a caller that wants its own. The caller passes it as each request's `agent`. */
export function createAgent(proxy: NetworkProxy | undefined, url: URL, options: AgentOptions): HttpAgent {
  if (proxy && url.protocol === 'https:') return new TunnelAgent(options);
  return (proxy ?? url).protocol === 'https:' ? new HttpsAgent(options) : new HttpAgent(options);
}

export function requestDirectly(url: URL, options: RequestOptions): ClientRequest {
  if (url.protocol === 'https:') return httpsRequest(url, { agent: httpsAgent, ...options });
  return httpRequest(url, { agent: httpAgent, ...options });
}

export function requestThrough(proxy: NetworkProxy, url: URL, options: RequestOptions): ClientRequest {
  if (isReadByProxy(proxy, url)) {
    const path = url.origin + url.pathname + url.search;
    return requestToProxy(proxy, { ...options, path, headers: { ...options.headers, host: url.host } });
  }
  const open = () => openTunnel(proxy, url, options);
  if (url.protocol === 'http:') {
    const createConnection = (_: unknown, onConnection: OnConnection) => handOver(open(), onConnection);
    return httpRequest(url, { ...options, agent: undefined, defaultPort: 80, createConnection });
  }
  const tunnelOptions: TunnelOptions = { ...options, agent: options.agent ?? tunnelAgentOf(proxy), openTunnel: open };
  return httpsRequest(url, tunnelOptions);
}
