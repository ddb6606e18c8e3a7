import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { Failure, messageOf } from '../base/errors.ts';
import type { Federation, ResolverConfig } from '../config/resolver.ts';
import { isIPv6 } from '../dns/address.ts';
import { givenCertificate } from '../node/certificate.ts';
import { readConfigOfKind } from '../node/config-file.ts';
import { pause } from '../node/http.ts';
import { stopSignal } from '../node/signals.ts';
import { WorkerClient } from '../node/worker-client.ts';
import { DataDir } from './data-dir.ts';
import { demoText, exampleFile, loadDemo, shortPath } from './demo.ts';
import { Runtime } from './runtime.ts';
import { tlsFront } from './tls-front.ts';

const LOOPBACK = '127.0.0.1';
const DEFAULT_TLS_PORT = 8443;
/** A `serve` that was just killed may hold its port a moment longer. */
const PORT_ATTEMPTS = 10;
/** Enough for a lost Registry to copy a large fleet back from KV. */
const SET_UP_ATTEMPTS = 12;

export interface ServeOptions {
  host: string;
  port: number;
  tlsPort?: number;
  tlsCert?: string;
  tlsKey?: string;
  dataDir?: string;
  config?: string;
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
      if (inUse && attempt < PORT_ATTEMPTS) await pause(100);
      else if (inUse) throw new Failure(`port ${port} is in use: choose another with ${flag}`);
      else throw new Failure(`cannot listen on ${host}:${port} (${messageOf(error)}): check --host and ${flag}`);
    }
  }
}

export async function serve(options: ServeOptions): Promise<void> {
  const { host, port, demo, federations } = options;
  const stop = stopSignal();
  const configFile = options.config ?? (demo ? exampleFile('kubedoh.yaml') : undefined);
  const givenConfig = configFile ? await readConfigOfKind(configFile, 'ResolverConfiguration') : undefined;
  const certificate = await givenCertificate(options.tlsCert, options.tlsKey);
  const tlsPort = options.tlsPort ?? (certificate && DEFAULT_TLS_PORT);

  // workerd's own complaint about a port is a stack trace.
  const probe = createServer();
  await listenOn(probe, host, port, '--port');
  await once(probe.close(), 'close');

  const dataDir = new DataDir(options.dataDir ?? (demo ? '.kubedoh/demo' : '.kubedoh/data'));
  const fromEnvironment = process.env.KUBEDOH_ADMIN_TOKEN?.trim();
  const adminToken = fromEnvironment || dataDir.adminToken();
  const adminTokenFile = fromEnvironment ? undefined : dataDir.file('admin-token');
  const reachable = { '0.0.0.0': LOOPBACK, '::': '::1' }[host] ?? host;
  const hostText = isIPv6(reachable) ? `[${reachable}]` : reachable;
  const clientAt = (url: string): WorkerClient =>
    new WorkerClient({ url, token: async () => adminToken }, { attempts: SET_UP_ATTEMPTS, signal: stop });

  const runtime = new Runtime();
  const start = (on: string, at: number): Promise<number> =>
    runtime.start({ dataDir: dataDir.path, adminToken, host: on, port: at });
  try {
    let demoToken: string | undefined;
    if (givenConfig || federations) {
      // On a private port first, so that no client ever gets an answer from half of the data.
      const client = clientAt(`http://${LOOPBACK}:${await start(LOOPBACK, 0)}`);
      const base = givenConfig ?? (await client.json<ResolverConfig>('GET', '/v1/config'));
      await client.json('PUT', '/v1/config', { ...base, ...(federations && { federations }) });
      if (demo) demoToken = await loadDemo(client, dataDir);
    }
    const served = tlsPort === undefined ? undefined : (certificate ?? (await dataDir.certificate(reachable)));
    const workerPort = await start(host, port);
    const url = `http://${hostText}:${workerPort}`;
    const lines = [`kubedoh is serving on ${url}, with the console at ${url}/`];
    if (served && tlsPort !== undefined) {
      const bound = await listenOn(
        tlsFront(served, { host: reachable, port: workerPort }),
        host,
        tlsPort,
        '--tls-port',
      );
      const trust = certificate ? '' : `, with the certificate ${shortPath(dataDir.file('tls.crt'))}`;
      lines.push(`TLS and HTTP/2 are on https://${reachable === LOOPBACK ? 'localhost' : hostText}:${bound}${trust}`);
    }
    lines.push(`The admin token is in ${adminTokenFile ? shortPath(adminTokenFile) : 'KUBEDOH_ADMIN_TOKEN'}`);
    const config = await clientAt(url).json<ResolverConfig>('GET', '/v1/config');
    console.log(
      lines.join('\n') + (demoToken ? `\n${demoText({ url, token: demoToken, config, adminTokenFile })}` : ''),
    );

    await Promise.race([runtime.ended, stop.aborted || once(stop, 'abort')]);
    if (!stop.aborted) throw new Failure('workerd stopped unexpectedly. The data is kept: start again');
  } finally {
    await runtime.stop();
  }
}
