import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';
import type { AppliedConfig } from '../api/config-history.ts';
import { Failure, messageOf } from '../base/errors.ts';
import { printable } from '../base/printable.ts';
import type { Federation, ResolverConfig } from '../config/resolver.ts';
import { bracketed } from '../dns/address.ts';
import type { Certificate } from '../node/certificate.ts';
import { givenCertificate } from '../node/certificate.ts';
import { readConfigOfKind } from '../node/config-file.ts';
import { pause, send, Transient, withRetries } from '../node/http.ts';
import { fetchConfig, tellWayBack, warnOfLockOuts } from '../node/live-config.ts';
import { stopSignal } from '../node/signals.ts';
import { safeText, tell } from '../node/terminal.ts';
import { WorkerClient } from '../node/worker-client.ts';
import { DataDir } from './data-dir.ts';
import { demoText, exampleFile, loadDemo, shortPath } from './demo.ts';
import { Front } from './front/front.ts';
import { Runtime, type Started } from './runtime.ts';

const LOOPBACK = '127.0.0.1';
const DEFAULT_TLS_PORT = 8443;
/** A `serve` that was just killed may hold its port a moment longer. */
const PORT_ATTEMPTS = 10;
/** This is enough for a lost Registry to copy a large fleet back from KV. */
const SET_UP_ATTEMPTS = 12;
/** On a busy machine, the first read of KV may time out. */
const READY_ATTEMPTS = 4;
const READY_TIMEOUT_MS = 10_000;

export interface ServeOptions {
  host: string;
  port: number;
  tlsPort?: number;
  tlsCert?: string;
  tlsKey?: string;
  dataDir?: string;
  config?: string[];
  federations?: Federation[];
  demo?: boolean;
}

async function listenOn(server: Server, host: string, port: number, flag: string): Promise<number> {
  for (let attempt = 1; ; attempt++) {
    try {
      await once(server.listen(port, host), 'listening');
      return (server.address() as AddressInfo).port;
    } catch (error) {
      const inUse = (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
      if (!inUse) throw new Failure(`cannot listen on ${host}:${port} (${messageOf(error)}): check --host and ${flag}`);
      if (attempt >= PORT_ATTEMPTS) throw new Failure(`port ${port} is in use: choose another with ${flag}`);
      await pause(100);
    }
  }
}

/** workerd's own complaint about a port is a stack trace, so the port is tried here first. */
async function checkPortIsFree({ host, port }: ServeOptions): Promise<void> {
  const probe = createServer();
  await listenOn(probe, host, port, '--port');
  await once(probe.close(), 'close');
}

/** Gives an address at which this machine can reach a server that listens on `host`. */
function reachableAddress(host: string): string {
  if (host === '0.0.0.0') return LOOPBACK;
  return host === '::' ? '::1' : host;
}

/** The token has no file if it came from the environment. */
function findAdminToken(dataDir: DataDir): { adminToken: string; adminTokenFile: string | undefined } {
  const fromEnvironment = process.env.KUBEDOH_ADMIN_TOKEN?.trim();
  if (fromEnvironment) return { adminToken: fromEnvironment, adminTokenFile: undefined };
  return { adminToken: dataDir.adminToken(), adminTokenFile: dataDir.file('admin-token') };
}

async function readGivenConfig({ config, demo }: ServeOptions): Promise<ResolverConfig | undefined> {
  const files = config ?? (demo ? [exampleFile('kubedoh.yaml')] : undefined);
  return files ? readConfigOfKind(files, 'ResolverConfiguration') : undefined;
}

/** With no config given, the federations change the stored one. */
async function applyConfig(client: WorkerClient, given?: ResolverConfig, federations?: Federation[]): Promise<void> {
  const live = await fetchConfig(client);
  const wanted = { ...(given ?? live), ...(federations && { federations }) };
  const locksOut = await warnOfLockOuts(client, live, wanted);
  const applied = await client.json<AppliedConfig>('PUT', '/v1/config', wanted);
  if (!locksOut) return;
  tellWayBack(applied);
  tell('Correct the file too, since every start applies it again.');
}

/** Does work that needs the Registry. If that is down, it gives nothing, because names can still answer from KV. */
async function withRegistry<Result>({ kvOnly }: Started, work: () => Promise<Result>): Promise<Result | undefined> {
  if (kvOnly) return undefined;
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Transient)) throw error;
    tell(`kubedoh: the Registry is down, so only KV can answer: ${printable(error.message)}`);
    return undefined;
  }
}

function notApplied({ config, federations, demo }: ServeOptions): string {
  const flags = [config && '--config', federations && '--federations', demo && '--demo'].filter(Boolean);
  return `${flags.join(' and ')} could not be applied, so the stored config holds. Start again once the Registry is back`;
}

async function checkKvAnswers(url: string, dataDir: DataDir): Promise<void> {
  await withRetries({ attempts: READY_ATTEMPTS }, async () => {
    const response = await send('the Worker', new URL('/readyz', url), { timeout: READY_TIMEOUT_MS, direct: true });
    response.resume();
    if (response.statusCode === 200) return;
    throw new Transient(
      `the Registry is down and ${dataDir.file('kv')} holds no catalog that can be read, so no name could answer. ` +
        'Put back a backup, or choose another --data-dir and let the exporters push again',
    );
  });
}

interface Tls {
  port: number;
  certificate: Certificate;
  /** This is the file that clients must trust, if the certificate is a generated one. */
  generatedFile?: string;
}

/** Gives nothing if neither a TLS port nor a certificate was asked for. */
async function tlsOf(
  options: ServeOptions,
  given: Certificate | undefined,
  dataDir: DataDir,
): Promise<Tls | undefined> {
  if (given) return { port: options.tlsPort ?? DEFAULT_TLS_PORT, certificate: given };
  if (options.tlsPort === undefined) return undefined;
  const certificate = await dataDir.certificate(reachableAddress(options.host));
  return { port: options.tlsPort, certificate, generatedFile: dataDir.file('tls.crt') };
}

/** Starts the TLS front, and gives the line that tells the user of it. */
async function startTlsFront(tls: Tls, host: string, workerPort: number): Promise<string> {
  const address = reachableAddress(host);
  const front = new Front(`http://${bracketed(address)}:${workerPort}`).tlsServer(tls.certificate);
  const port = await listenOn(front, host, tls.port, '--tls-port');
  const name = address === LOOPBACK ? 'localhost' : bracketed(address);
  const trust = tls.generatedFile ? `, with the certificate ${shortPath(tls.generatedFile)}` : '';
  return `TLS and HTTP/2 are on https://${name}:${port}${trust}`;
}

/** Runs the Worker on workerd until a signal stops it. */
export async function serve(options: ServeOptions): Promise<void> {
  const { host, port, demo, federations } = options;
  const stop = stopSignal();
  const givenConfig = await readGivenConfig(options);
  const certificate = await givenCertificate(options.tlsCert, options.tlsKey);
  await checkPortIsFree(options);

  const dataDir = new DataDir(options.dataDir ?? (demo ? '.kubedoh/demo' : '.kubedoh/data'));
  const { adminToken, adminTokenFile } = findAdminToken(dataDir);
  const adminClient = (url: string): WorkerClient =>
    new WorkerClient({ url, token: async () => adminToken, direct: true }, { attempts: SET_UP_ATTEMPTS, signal: stop });

  const runtime = new Runtime();
  const worker = { dataDir: dataDir.path, adminToken };
  try {
    let demoToken: string | undefined;
    if (givenConfig || federations) {
      // The Worker is set up on a private port, so that no client ever gets an answer from half of the data.
      const privately = await runtime.start({ ...worker, host: LOOPBACK, port: 0 });
      const client = adminClient(`http://${LOOPBACK}:${privately.port}`);
      const isSetUp = await withRegistry(privately, async () => {
        await applyConfig(client, givenConfig, federations);
        if (demo) demoToken = await loadDemo(client, dataDir);
        return true;
      });
      if (!isSetUp) tell(`kubedoh: ${notApplied(options)}`);
    }

    const tls = await tlsOf(options, certificate, dataDir);
    const started = await runtime.start({ ...worker, host, port });
    const workerPort = started.port;
    const url = `http://${bracketed(reachableAddress(host))}:${workerPort}`;
    const lines = [`kubedoh is serving on ${url}, with the console at ${url}/`];
    if (tls) lines.push(await startTlsFront(tls, host, workerPort));
    lines.push(`The admin token is in ${adminTokenFile ? shortPath(adminTokenFile) : 'KUBEDOH_ADMIN_TOKEN'}`);
    // This request also shows that the Worker answers, before the user is told so.
    const config = await withRegistry(started, () => fetchConfig(adminClient(url)));
    if (!config && !stop.aborted) await checkKvAnswers(url, dataDir);
    if (demoToken && config) lines.push(demoText({ url, token: demoToken, config, adminTokenFile }));
    console.log(safeText(lines.join('\n')));

    if (!stop.aborted) await Promise.race([runtime.ended, once(stop, 'abort')]);
    if (!stop.aborted) throw new Failure('workerd stopped unexpectedly. The data is kept: start again');
  } finally {
    await runtime.stop();
  }
}
