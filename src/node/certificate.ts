import { isIP } from 'node:net';
import { createSecureContext } from 'node:tls';
import { messageOf, UsageError } from '../base/errors.ts';
import { unique } from '../base/lists.ts';
import { DAY_MS } from '../base/time.ts';
import { readText } from './files.ts';

/** Apple's systems trust no certificate that lasts longer than 825 days. */
const LIFETIME_MS = 820 * DAY_MS;

/** These are the tags of RFC 5280, 4.2.1.6. */
const ALT_NAME_TYPE = { dns: 2, ip: 7 } as const;

export interface Certificate {
  cert: string;
  key: string;
}

/** Makes a self-signed certificate for loopback and for `hosts`. */
export async function generateCertificate(hosts: string[]): Promise<Certificate> {
  const { generate } = (await import('selfsigned')).default;
  const names = unique(['localhost', '127.0.0.1', '::1', ...hosts]);
  const { cert, private: key } = await generate([{ name: 'commonName', value: 'kubedoh' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    notBeforeDate: new Date(Date.now() - 3_600_000),
    notAfterDate: new Date(Date.now() + LIFETIME_MS),
    extensions: [
      { name: 'basicConstraints', cA: false },
      { name: 'extKeyUsage', serverAuth: true },
      {
        name: 'subjectAltName',
        altNames: names.map((name) =>
          isIP(name) ? { type: ALT_NAME_TYPE.ip, ip: name } : { type: ALT_NAME_TYPE.dns, value: name },
        ),
      },
    ],
  });
  return { cert, key };
}

/** Reads the certificate that the user gave, if any. */
export async function givenCertificate(certFile?: string, keyFile?: string): Promise<Certificate | undefined> {
  if (!certFile && !keyFile) return undefined;
  if (!certFile || !keyFile) throw new UsageError('give --tls-cert and --tls-key together');
  return readCertificate(certFile, keyFile);
}

export async function readCertificate(certFile: string, keyFile: string): Promise<Certificate> {
  try {
    const certificate = { cert: await readText(certFile), key: await readText(keyFile) };
    createSecureContext(certificate);
    return certificate;
  } catch (error) {
    throw new UsageError(`${certFile} and ${keyFile} must be a PEM certificate and its key: ${messageOf(error)}`);
  }
}
