import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../base/errors.ts';
import { printable } from '../base/quoting.ts';
import type { Federation, ResolverConfig } from '../config/resolver.ts';
import { bracketed } from '../dns/address.ts';
import { readConfigOfKind } from '../node/files.ts';
import { send, Transient, withRetries } from '../node/http.ts';
import { liveLockOuts, tellWayBack } from '../node/lock-outs.ts';
import { stopSignal } from '../node/process.ts';
import { safeText, tell } from '../node/terminal.ts';
import { WorkerClient } from '../node/worker-client.ts';
import { DataDir, KV_FOLDER, STORE_FOLDER } from './data-dir.ts';
import { demoText, exampleFile, loadDemo, shortPath } from './demo.ts';
import { Front } from './front/front.ts';
import { checkPortIsFree, LOOPBACK, listenOn, reachableAddress } from './listen.ts';
import { checkDataDirSuits, type PeerOptions, type Peers, peersOf, sharedAdminToken } from './peers.ts';
import { Runtime, type Started } from './runtime.ts';
import { describeTls, openTlsPort, type TlsOptions, tlsOf } from './tls-port.ts';

/** Only this machine's own programs can reach these. */
const LOOPBACK_HOSTS = [LOOPBACK, '::1'];
/** This is enough for a lost Registry to copy a large fleet back from KV. */
const SET_UP_ATTEMPTS = 12;
const DISCONNECT_MS = 500;
/** On a busy machine, the first read of KV may time out. */
const READY_ATTEMPTS = 4;
const READY_TIMEOUT_MS = 10_000;
const READ_AHEAD_EVERY_MS = 1000;

export interface ServeOptions extends TlsOptions, PeerOptions {
  port: number;
  dataDir?: string;
  config?: string[];
  federations?: Federation[];
  demo?: boolean;
}

/** The token has no file if it came from the environment. */
function findAdminToken(
  dataDir: DataDir,
  peers: Peers | undefined,
): { adminToken: string; adminTokenFile: string | undefined } {
  const fromEnvironment = process.env.KUBEDOH_ADMIN_TOKEN?.trim();
  if (fromEnvironment) return { adminToken: fromEnvironment, adminTokenFile: undefined };
  const adminToken = peers ? dataDir.write('admin-token', sharedAdminToken(peers)) : dataDir.adminToken();
  return { adminToken, adminTokenFile: dataDir.file('admin-token') };
}

async function readGivenConfig({ config, demo }: ServeOptions): Promise<ResolverConfig | undefined> {
  const files = config ?? (demo ? [exampleFile('kubedoh.yaml')] : undefined);
  return files ? readConfigOfKind(files, 'ResolverConfiguration') : undefined;
}

/** With no config given, the federations change the stored one. */
async function applyConfig(client: WorkerClient, given?: ResolverConfig, federations?: Federation[]): Promise<void> {
  const live = await client.call('getConfig');
  const wanted = { ...(given ?? live), ...(federations && { federations }) };
  const lockOuts = await liveLockOuts(client, live, wanted);
  for (const warning of lockOuts) tell(`warning: ${warning}`);
  const applied = await (given
    ? client.call('applyConfig', wanted)
    : client.call('setFederations', { federations: wanted.federations }));
  if (lockOuts.length === 0) return;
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

async function isReady(url: string): Promise<boolean> {
  const response = await send('the Worker', new URL('/readyz', url), { timeout: READY_TIMEOUT_MS, direct: true });
  response.resume();
  return response.statusCode === 200;
}

/** Keeps the catalog and the shards in memory on a server that nobody asks, so that it can answer when a peer dies. */
async function keepReadingAhead(url: string, stop: AbortSignal): Promise<void> {
  while (!stop.aborted) {
    await isReady(url).catch(() => {});
    await sleep(READ_AHEAD_EVERY_MS, undefined, { ref: false });
  }
}

async function checkKvAnswers(url: string, kvPlace: string): Promise<void> {
  await withRetries({ attempts: READY_ATTEMPTS }, async () => {
    if (await isReady(url)) return;
    throw new Transient(
      `the Registry is down and ${kvPlace} holds no catalog that can be read, so no name could answer. ` +
        'Put back a backup, or choose another --data-dir and let the exporters push again',
    );
  });
}

/** dig and curl speak DoH only over TLS, so a demo on loopback gets a TLS port unasked. Any free port will do. */
function withDemoTls(options: ServeOptions): ServeOptions {
  const { demo, host, tlsPort, tlsHost, tlsCert } = options;
  const asksForTls = (tlsPort ?? tlsHost ?? tlsCert) !== undefined;
  return demo && !asksForTls && LOOPBACK_HOSTS.includes(host) ? { ...options, tlsPort: 0 } : options;
}

function httpUrl(host: string, port: number): string {
  return `http://${bracketed(reachableAddress(host))}:${port}`;
}

/** Runs the Worker on workerd until a signal stops it. */
export async function serve(options: ServeOptions): Promise<void> {
  const { host, port, demo, federations } = options;
  const stop = stopSignal();
  // SIGHUP reloads the certificate, and must do no harm where there is none.
  process.on('SIGHUP', () => {});
  const peers = peersOf(options);
  const givenConfig = await readGivenConfig(options);
  const plainPlace = { host, port, hostFlag: '--host', portFlag: '--port' };
  await checkPortIsFree(plainPlace);

  const dataDir = new DataDir(options.dataDir ?? (demo ? '.kubedoh/demo' : '.kubedoh/data'));
  checkDataDirSuits(dataDir, peers);
  const tls = await tlsOf(withDemoTls(options), dataDir);
  const { adminToken, adminTokenFile } = findAdminToken(dataDir, peers);
  const adminClient = (url: string): WorkerClient =>
    new WorkerClient({ url, token: async () => adminToken, direct: true }, { attempts: SET_UP_ATTEMPTS, signal: stop });

  // On loopback workerd takes the plain port itself, which is faster. That may need a restart, which is slow with peers.
  const isDirect = LOOPBACK_HOSTS.includes(host) && !peers;
  const runtime = new Runtime();
  const worker = { dataDir: dataDir.path, adminToken, peers, tls: tls && describeTls(tls, options) };
  const startPrivately = (): Promise<Started> => runtime.start({ ...worker, host: LOOPBACK, port: 0 });
  let front: Front | undefined;
  try {
    let privately: Started | undefined;
    let demoToken: string | undefined;
    if (givenConfig || federations) {
      // The Worker is set up on a private port, so that no client ever gets an answer from half of the data.
      privately = await startPrivately();
      const client = adminClient(httpUrl(LOOPBACK, privately.port));
      const isSetUp = await withRegistry(privately, async () => {
        await applyConfig(client, givenConfig, federations);
        if (demo) demoToken = await loadDemo(client, dataDir);
        return true;
      });
      if (!isSetUp) tell(`kubedoh: ${notApplied(options)}`);
    }

    const started = isDirect ? await runtime.start({ ...worker, host, port }) : (privately ?? (await startPrivately()));
    const workerUrl = httpUrl(isDirect ? host : LOOPBACK, started.port);
    // This request also shows that the Worker answers, before the user is told so.
    const config = await withRegistry(started, () => adminClient(workerUrl).call('getConfig'));
    if (stop.aborted) return;
    if (!config) await checkKvAnswers(workerUrl, peers?.bucket ?? join(dataDir.file(STORE_FOLDER), KV_FOLDER));

    if (peers) void keepReadingAhead(workerUrl, stop);
    front = new Front(workerUrl);
    const url = isDirect ? workerUrl : httpUrl(host, await listenOn(front.plainServer(), plainPlace));
    const lines = [`kubedoh is serving on ${url}, with the console at ${url}/`];
    if (tls) lines.push(await openTlsPort(front, tls, options));
    if (peers) lines.push(`The data is in ${peers.bucket}, by way of workerd's experimental cluster mode`);
    lines.push(`The admin token is in ${adminTokenFile ? shortPath(adminTokenFile) : 'KUBEDOH_ADMIN_TOKEN'}`);
    if (demoToken && config) lines.push(demoText({ url, token: demoToken, config, adminTokenFile }));
    console.log(safeText(lines.join('\n')));

    if (!stop.aborted) await Promise.race([runtime.ended, once(stop, 'abort')]);
    if (!stop.aborted) throw new Failure('workerd stopped unexpectedly. The data is kept: start again');

    // workerd would wait for the replicas' sockets, which never end by themselves.
    const quickly = { attempts: 1, signal: AbortSignal.timeout(DISCONNECT_MS) };
    const client = new WorkerClient({ url: workerUrl, token: async () => adminToken, direct: true }, quickly);
    if (!peers) await client.call('disconnectReplicas').catch(() => {});
  } finally {
    await front?.drain();
    await runtime.stop();
  }
}
