import { randomBytes, X509Certificate } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { join, resolve } from 'node:path';
import { Failure, messageOf } from '../base/errors.ts';
import { type Certificate, generateCertificate } from '../node/certificate.ts';

/** The files that `serve` keeps beside the Worker's own storage. */
export class DataDir {
  readonly path: string;

  constructor(path: string) {
    this.path = resolve(path);
    try {
      mkdirSync(this.path, { recursive: true, mode: 0o700 });
    } catch (error) {
      throw new Failure(`cannot use ${path} for data (${messageOf(error)}): choose another --data-dir`);
    }
  }

  file(name: string): string {
    return join(this.path, name);
  }

  read(name: string): string | undefined {
    if (!existsSync(this.file(name))) return undefined;
    return readFileSync(this.file(name), 'utf8').trim() || undefined;
  }

  /** Writes by renaming, so that a kill never leaves half a file. Gives the text back. */
  write(name: string, text: string): string {
    writeFileSync(this.file(`${name}.new`), `${text}\n`, { mode: 0o600, flush: true });
    renameSync(this.file(`${name}.new`), this.file(name));
    return text;
  }

  adminToken(): string {
    return this.read('admin-token') ?? this.write('admin-token', `kdh_${randomBytes(24).toString('base64url')}`);
  }

  /** The certificate is kept from run to run, so that clients need to trust it only once. */
  async certificate(host: string): Promise<Certificate> {
    const cert = this.read('tls.crt');
    const key = this.read('tls.key');
    if (cert && key) {
      const parsed = new X509Certificate(cert);
      const coversHost = isIP(host) ? parsed.checkIP(host) : parsed.checkHost(host);
      if (coversHost && parsed.validToDate.getTime() > Date.now()) return { cert, key };
    }
    const made = await generateCertificate([host]);
    return { key: this.write('tls.key', made.key), cert: this.write('tls.crt', made.cert) };
  }
}
