import { X509Certificate } from 'node:crypto';
import { watchFile } from 'node:fs';
import type { Server } from 'node:tls';
import type { ServeTls } from '../api/admin.ts';
import { messageOf, UsageError } from '../base/errors.ts';
import { bracketed, canonicalAddress } from '../dns/address.ts';
import { type Certificate, givenCertificate, readCertificate } from '../node/certificate.ts';
import { tell } from '../node/terminal.ts';
import type { DataDir } from './data-dir.ts';
import { shortPath } from './demo.ts';
import type { Front } from './front/front.ts';
import { LOOPBACK, listenOn, type Place, type ReservedPort, reachableAddress, reservePort } from './listen.ts';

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

interface Tls {
  certificate: Certificate;
  certFile: string;
  keyFile: string;
  /** The Worker is told the port, and it starts before the port opens. */
  reserved: ReservedPort;
}

function placeOf({ host, tlsHost, tlsPort = DEFAULT_TLS_PORT }: TlsOptions): Place {
  return { host: tlsHost ?? host, port: tlsPort, hostFlag: tlsHost ? '--tls-host' : '--host', portFlag: '--tls-port' };
}

/** Reads or makes the certificate. It gives nothing if TLS was not asked for. */
export async function tlsOf(options: TlsOptions, dataDir: DataDir): Promise<Tls | undefined> {
  const { tlsHost, tlsPort, tlsCert, tlsKey } = options;
  if (tlsHost === '') throw new UsageError('--tls-host: must be an address, such as 0.0.0.0');
  const given = await givenCertificate(tlsCert, tlsKey);
  if (!given && tlsPort === undefined && tlsHost === undefined) return undefined;
  const place = placeOf(options);
  return {
    certificate: given ?? (await dataDir.certificate(reachableAddress(place.host))),
    certFile: tlsCert || dataDir.file('tls.crt'),
    keyFile: tlsKey || dataDir.file('tls.key'),
    reserved: await reservePort(place),
  };
}

/** Says what client set-ups need to know of the TLS port. Every handshake shows the certificate, so it is no secret. */
export function describeTls({ certificate, reserved }: Tls, { host, tlsHost = host }: TlsOptions): ServeTls {
  // Parsing keeps only the certificate, of a file that may hold the key too.
  const parsed = new X509Certificate(certificate.cert);
  const altNames = [...(parsed.subjectAltName ?? '').matchAll(/(?:^|, )(?:DNS|IP Address):([-\w.:*]+)/g)];
  const isOnEveryAddress = reachableAddress(tlsHost) !== tlsHost;
  return {
    port: reserved.port,
    host: tlsHost === host || isOnEveryAddress ? null : tlsHost,
    names: altNames.map(([, name = '']) => canonicalAddress(name) ?? name.toLowerCase()),
    certificate: parsed.verify(parsed.publicKey) ? parsed.toString().trim() : null,
  };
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
  const place = { ...placeOf(options), port: tls.reserved.port };
  const server = front.tlsServer(tls.certificate);
  tls.reserved.release();
  await listenOn(server, place);
  keepCertificateFresh(server, tls);

  const address = reachableAddress(place.host);
  const name = address === LOOPBACK ? 'localhost' : bracketed(address);
  const trust = options.tlsCert ? '' : `, with the certificate ${shortPath(tls.certFile)}`;
  return `TLS and HTTP/2 are on https://${name}:${place.port}${trust}`;
}
