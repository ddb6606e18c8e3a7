import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import { Session } from 'node:inspector/promises';
import { hostname } from 'node:os';
import { pipeline } from 'node:stream/promises';
import { getHeapSnapshot } from 'node:v8';
import { LRUCache } from 'lru-cache';
import { Failure, messageOf } from '../../base/errors.ts';
import { VERSION } from '../../base/version.ts';
import { type ExporterConfig, parseListenAddress } from '../../config/exporter.ts';
import { maskUrl } from '../../config/urls.ts';
import type { KubeClient } from '../../kube/client.ts';
import { generateCertificate, givenCertificate } from '../../node/certificate.ts';
import { pause } from '../../node/http.ts';
import type { Log } from '../../node/terminal.ts';
import { PUSH_FORMAT } from '../../snapshot/formats.ts';
import { sha256 } from '../../snapshot/manifest.ts';
import type { WatchStatus } from '../watch-session.ts';
import { exporterMetrics } from './metrics.ts';

/** A review is trusted for as long as Kubernetes' own components trust one. */
const ALLOWED_MS = 10_000;

interface TokenReview {
  status?: { authenticated?: boolean; user?: { username?: string; uid?: string; groups?: string[]; extra?: object } };
}

type Authorize = (authorization: string | undefined, path: string) => Promise<200 | 401 | 403>;

/** Lets the API server say who the caller is, and whether they may GET the path. */
function delegatedAuthorizer(client: KubeClient): Authorize {
  const allowed = new LRUCache<string, true>({ max: 256, ttl: ALLOWED_MS });
  return async (authorization, path) => {
    const token = /^bearer +(\S+)$/i.exec(authorization ?? '')?.[1];
    if (!token) return 401;
    const key = `${sha256(token)} ${path}`;
    if (allowed.has(key)) return 200;

    const review = <Result>(group: string, kind: string, spec: object): Promise<Result> =>
      client.json(`/apis/${group}/v1/${kind.toLowerCase()}s`, { apiVersion: `${group}/v1`, kind, spec });
    const { status } = await review<TokenReview>('authentication.k8s.io', 'TokenReview', { token });
    if (!status?.authenticated) return 401;
    const { username, ...identity } = status.user ?? {};
    const access = await review<{ status?: { allowed?: boolean } }>('authorization.k8s.io', 'SubjectAccessReview', {
      user: username,
      ...identity,
      nonResourceAttributes: { path, verb: 'get' },
    });
    if (!access.status?.allowed) return 403;
    allowed.set(key, true);
    return 200;
  };
}

const JSON_TYPE = 'application/json';
const OPEN_PATHS = ['/healthz', '/readyz', '/version'];
const DEFAULT_PROFILE_SECONDS = 30;
const MAX_PROFILE_SECONDS = 300;

type Handler = (response: ServerResponse, url: URL) => void | Promise<void>;

function reply(response: ServerResponse, status: number, text: string, type = 'text/plain; charset=utf-8'): void {
  response.writeHead(status, { 'content-type': type, 'x-content-type-options': 'nosniff' }).end(`${text.trimEnd()}\n`);
}

/** Records a `.cpuprofile`, as Chrome's developer tools read it. */
async function cpuProfile(seconds: number, signal: AbortSignal): Promise<string> {
  const session = new Session();
  session.connect();
  try {
    await session.post('Profiler.enable');
    await session.post('Profiler.start');
    await pause(seconds * 1000, signal);
    return JSON.stringify((await session.post('Profiler.stop')).profile);
  } finally {
    session.disconnect();
  }
}

const PROFILING: Record<string, Handler> = {
  '/debug/pprof/heap': (response) =>
    pipeline(getHeapSnapshot(), response.writeHead(200, { 'content-type': JSON_TYPE })),
  async '/debug/pprof/profile'(response, url) {
    const seconds = Number(url.searchParams.get('seconds') ?? DEFAULT_PROFILE_SECONDS);
    if (!(seconds > 0 && seconds <= MAX_PROFILE_SECONDS)) {
      return reply(response, 400, `seconds must be above 0 and at most ${MAX_PROFILE_SECONDS}`);
    }
    const gone = new AbortController();
    response.on('close', () => gone.abort());
    reply(response, 200, await cpuProfile(seconds, gone.signal), JSON_TYPE);
  },
};

function handlersOf(config: ExporterConfig, status: WatchStatus): Map<string, Handler> {
  const metrics = exporterMetrics(config.cluster ?? '', status);
  const masked = { ...config, url: config.url && maskUrl(config.url) };
  const handlers: Record<string, Handler> = {
    '/healthz': (response) => reply(response, 200, 'ok'),
    '/readyz'(response) {
      if (!status.live) reply(response, 503, 'the watches are not live');
      else if (!status.accepted) reply(response, 503, 'the Worker has not accepted a report');
      else reply(response, 200, 'ok');
    },
    '/version': (response) =>
      reply(response, 200, JSON.stringify({ version: VERSION, format: PUSH_FORMAT }), JSON_TYPE),
    '/metrics': async (response) => reply(response, 200, await metrics.metrics(), metrics.contentType),
    '/configz': (response) => reply(response, 200, JSON.stringify(masked), JSON_TYPE),
    ...(config.profiling && PROFILING),
  };
  return new Map(Object.entries(handlers));
}

/** Serves health checks to anyone, and the rest to those whom the API server allows. */
export async function listen(
  config: ExporterConfig,
  client: KubeClient,
  status: WatchStatus,
  log: Log,
): Promise<Server> {
  const handlers = handlersOf(config, status);
  const authorize = delegatedAuthorizer(client);
  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(`https://exporter${request.url}`);
    const handler = handlers.get(url.pathname);
    if (!handler) return reply(response, 404, `not found: there are ${[...handlers.keys()].join(', ')}`);
    if (request.method !== 'GET' && request.method !== 'HEAD') {
      response.setHeader('allow', 'GET, HEAD');
      return reply(response, 405, 'use GET');
    }
    const isOpen = OPEN_PATHS.includes(url.pathname);
    const verdict = isOpen ? 200 : await authorize(request.headers.authorization, url.pathname);
    if (verdict === 401) {
      response.setHeader('www-authenticate', 'Bearer');
      return reply(response, 401, 'send a bearer token that the API server knows');
    }
    if (verdict === 403) return reply(response, 403, `RBAC must allow get on the nonResourceURL ${url.pathname}`);
    await handler(response, url);
  }

  const { host, port } = parseListenAddress(config.listen ?? '') ?? {};
  const certificate =
    (await givenCertificate(config.tlsCertFile, config.tlsKeyFile)) ??
    (await generateCertificate([host ?? hostname()]));
  const server = createServer(certificate, (request, response) => {
    serve(request, response).catch((error) => {
      log.warn(`a request to the listener failed: ${messageOf(error)}`);
      if (response.headersSent) response.destroy();
      else reply(response, 503, "the request could not be served: see the exporter's log");
    });
  });
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw new Failure(`cannot listen on ${config.listen}: ${messageOf(error)}. Choose another address with --listen`);
  });
  const address = server.address() as { port: number };
  log.info(`listening on port ${address.port}`, { port: address.port });
  return server;
}
