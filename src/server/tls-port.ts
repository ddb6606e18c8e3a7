import { watchFile } from 'node:fs';
import type { Server } from 'node:tls';
import { messageOf, UsageError } from '../base/errors.ts';
import { bracketed } from '../dns/address.ts';
import { type Certificate, givenCertificate, readCertificate } from '../node/certificate.ts';
import { tell } from '../node/terminal.ts';
import type { DataDir } from './data-dir.ts';
import { shortPath } from './demo.ts';
import type { Front } from './front/front.ts';
import { LOOPBACK, listenOn, reachableAddress } from './listen.ts';

const DEFAULT_TLS_PORT = 8443;
/** Polling follows a path through renames and swapped links, which is how certbot and Kubernetes replace files. */
const POLL_MS = 1000;
/** A certificate and its key change a moment apart, and are read once both have. */
const SETTLE_MS = 200;

export interface TlsOptions {
  host: string;
  tlsHost?: string;
  tlsPort?: number;
  tlsCert?: string;
  tlsKey?: string;
}

export interface Tls {
  certificate: Certificate;
  certFile: string;
  keyFile: string;
}

/** Reads or makes the certificate. It gives nothing if TLS was not asked for. */
export async function tlsOf(options: TlsOptions, dataDir: DataDir): Promise<Tls | undefined> {
  const { host, tlsHost, tlsPort, tlsCert, tlsKey } = options;
  if (tlsHost === '') throw new UsageError('--tls-host: must be an address, such as 0.0.0.0');
  const given = await givenCertificate(tlsCert, tlsKey);
  if (given && tlsCert && tlsKey) return { certificate: given, certFile: tlsCert, keyFile: tlsKey };
  if (tlsPort === undefined && tlsHost === undefined) return undefined;
  const certificate = await dataDir.certificate(reachableAddress(tlsHost ?? host));
  return { certificate, certFile: dataDir.file('tls.crt'), keyFile: dataDir.file('tls.key') };
}

/** New connections get the new certificate, and open ones go on as they are. */
function keepCertificateFresh(server: Server, { certFile, keyFile }: Tls): void {
  const reload = async (): Promise<void> => {
    try {
      server.setSecureContext(await readCertificate(certFile, keyFile));
      tell(`kubedoh: the certificate was reloaded from ${certFile}`);
    } catch (error) {
      tell(`kubedoh: the certificate in use is kept, because ${messageOf(error)}`);
    }
  };
  let timer: NodeJS.Timeout | undefined;
  const reloadSoon = (): void => {
    clearTimeout(timer);
    timer = setTimeout(reload, SETTLE_MS);
  };
  for (const file of [certFile, keyFile]) watchFile(file, { interval: POLL_MS, persistent: false }, reloadSoon);
  process.on('SIGHUP', reload);
}

/** Opens the TLS port, and gives the line that tells the user of it. */
export async function openTlsPort(front: Front, tls: Tls, options: TlsOptions): Promise<string> {
  const { tlsHost, host, tlsPort = DEFAULT_TLS_PORT, tlsCert } = options;
  const server = front.tlsServer(tls.certificate);
  const hostFlag = tlsHost ? '--tls-host' : '--host';
  const port = await listenOn(server, { host: tlsHost ?? host, port: tlsPort, hostFlag, portFlag: '--tls-port' });
  keepCertificateFresh(server, tls);

  const address = reachableAddress(tlsHost ?? host);
  const name = address === LOOPBACK ? 'localhost' : bracketed(address);
  const trust = tlsCert ? '' : `, with the certificate ${shortPath(tls.certFile)}`;
  return `TLS and HTTP/2 are on https://${name}:${port}${trust}`;
}
