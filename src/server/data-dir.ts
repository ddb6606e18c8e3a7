// These are the folders of a data directory. docs/formats.md describes them.

import { X509Certificate } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { join, resolve } from 'node:path';
import { createSecureContext } from 'node:tls';
import { newTokenSecret } from '../api/admin.ts';
import { Failure, messageOf } from '../base/errors.ts';
import { type Certificate, generateCertificate } from '../node/certificate.ts';

/** A server on its own keeps both stores here. */
export const STORE_FOLDER = 'store';
/** A server that shares a bucket keeps its working copies here. */
export const CLUSTER_FOLDER = 'cluster';

/** These lie inside either of the above. */
export const REGISTRY_FOLDER = 'do';
export const KV_FOLDER = 'kv';
/** KV keeps its large values as files, in this folder of its own. */
export const KV_BLOBS_FOLDER = 'blobs';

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
    try {
      return readFileSync(this.file(name), 'utf8').trim() || undefined;
    } catch (error) {
      throw new Failure(`cannot read ${this.file(name)} (${messageOf(error)}): check its owner and permissions`);
    }
  }

  /** Writes by renaming, so that a kill never leaves half a file. Gives the text back. */
  write(name: string, text: string, wayOut = 'check its disk'): string {
    try {
      writeFileSync(this.file(`${name}.new`), `${text}\n`, { mode: 0o600, flush: true });
      renameSync(this.file(`${name}.new`), this.file(name));
      return text;
    } catch (error) {
      throw new Failure(`cannot write ${this.file(name)} (${messageOf(error)}): ${wayOut}`);
    }
  }

  adminToken(): string {
    const wayOut = 'check its disk, or set KUBEDOH_ADMIN_TOKEN';
    return this.read('admin-token') ?? this.write('admin-token', newTokenSecret(), wayOut);
  }

  /** The certificate is kept from run to run, so that clients need to trust it only once. */
  async certificate(host: string): Promise<Certificate> {
    const cert = this.read('tls.crt');
    const key = this.read('tls.key');
    if (cert && key) {
      const parsed = this.#parseCertificate(cert, key);
      const coversHost = isIP(host) ? parsed.checkIP(host) : parsed.checkHost(host);
      if (coversHost && parsed.validToDate.getTime() > Date.now()) return { cert, key };
    }
    const made = await generateCertificate([host]);
    const wayOut = 'check its disk, or give --tls-cert and --tls-key';
    return { key: this.write('tls.key', made.key, wayOut), cert: this.write('tls.crt', made.cert, wayOut) };
  }

  #parseCertificate(cert: string, key: string): X509Certificate {
    try {
      createSecureContext({ cert, key });
      return new X509Certificate(cert);
    } catch {
      throw new Failure(`${this.file('tls.crt')} or its key is damaged: move it aside, and a new one will be made`);
    }
  }
}
