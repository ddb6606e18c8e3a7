import { z } from 'zod';
import type { LookUpFinding, LookUpPage } from '../api/look-ups.ts';
import { isProblem } from '../api/problem.ts';
import { type Head, type LeaseRequest, MAX_SHARDS_PER_UPLOAD, type Receipt, type Report } from '../api/push.ts';
import { VERSION } from '../base/version.ts';
import type { Log } from '../node/log.ts';
import type { WorkerAccess } from '../node/worker-client.ts';
import { WorkerClient } from '../node/worker-client.ts';
import { PUSH_FORMAT } from '../snapshot/formats.ts';
import type { Blob } from '../snapshot/partition.ts';
import type { Snapshot } from './model.ts';

/** An upload is small enough for the Worker to check within the free plan's 10 ms of CPU. */
const UPLOAD_BYTES = 64 * 1024;
const UPLOADS_AT_ONCE = 4;

export interface Pushed extends Receipt {
  shardsSent: number;
  bytesSent: number;
}

export interface PusherOptions {
  cluster: string;
  intervalMs: number;
  force?: boolean | undefined;
  /** This names the watcher. A one-shot export has none. */
  holder?: string;
  /** Whether this exporter looks new hostnames up in the real zone. */
  looksUp?: boolean;
  onProgress?(sent: number, total: number): void;
}

function batchesOf(shards: Blob[]): Blob[][] {
  const batches: Blob[][] = [];
  let bytes = 0;
  for (const shard of shards) {
    const batch = batches.at(-1);
    if (batch && batch.length < MAX_SHARDS_PER_UPLOAD && bytes + shard.text.length <= UPLOAD_BYTES) {
      batch.push(shard);
      bytes += shard.text.length;
    } else {
      batches.push([shard]);
      bytes = shard.text.length;
    }
  }
  return batches;
}

/** The exporter's side of the push protocol. */
export class Pusher {
  readonly #client: WorkerClient;
  readonly #options: PusherOptions;
  readonly #path: string;

  constructor(client: WorkerClient, options: PusherOptions) {
    this.#client = client;
    this.#options = options;
    this.#path = `/v1/clusters/${options.cluster}`;
  }

  head(): Promise<Head> {
    return this.#client.json('GET', `${this.#path}/head`);
  }

  takeLease(uid: string | null, request: Pick<LeaseRequest, 'claim'> = {}): Promise<Head> {
    return this.#client.json('PUT', `${this.#path}/lease`, { ...this.#report(uid), ...request });
  }

  releaseLease(): Promise<void> {
    return this.#client.json('POST', `${this.#path}/lease/release`, {
      format: PUSH_FORMAT,
      holder: this.#options.holder,
    });
  }

  lookUps(after: string | null): Promise<LookUpPage> {
    return this.#client.json('GET', `${this.#path}/look-ups${after ? `?after=${after}` : ''}`);
  }

  reportFindings(findings: LookUpFinding[]): Promise<void> {
    return this.#client.json('POST', `${this.#path}/look-ups`, { format: PUSH_FORMAT, findings });
  }

  /** Sends what differs from `base`, the head as it was before the listing; with no difference, a heartbeat. */
  async push({ blob, shards, uid, unlisted = [], sourcesOff }: Snapshot, base: Head): Promise<Pushed> {
    const bytesBefore = this.#client.bytesSent;
    let shardsSent = 0;
    const finish = async (step: string, fields: object): Promise<Pushed> => {
      const receipt = await this.#client.json<Receipt>('POST', `${this.#path}/${step}`, {
        ...this.#report(uid),
        ...(this.#options.looksUp && { looksUp: true }),
        ...fields,
      });
      return { ...receipt, shardsSent, bytesSent: this.#client.bytesSent - bytesBefore };
    };
    if (blob.hash === base.manifest) return finish('heartbeat', { manifest: blob.hash });

    const commit = async (toSend: Blob[]): Promise<Pushed> => {
      await this.#upload(toSend);
      shardsSent += toSend.length;
      const { force = false } = this.#options;
      return finish('commit', { base: base.revision, manifest: blob.text, force, unlisted, sourcesOff });
    };
    const stored = new Set(base.shards);
    return commit(shards.filter(({ hash }) => !stored.has(hash))).catch((error) => {
      // Since the head was read, some shards have been collected, or lost with the Registry.
      if (!isProblem(error, 'missing-shards')) throw error;
      return commit(shards.filter(({ hash }) => error.missing?.includes(hash)));
    });
  }

  async #upload(shards: Blob[]): Promise<void> {
    const queue = batchesOf(shards);
    let sent = 0;
    const drain = async (): Promise<void> => {
      for (let batch = queue.shift(); batch; batch = queue.shift()) {
        await this.#client
          .json('POST', `${this.#path}/shards`, { format: PUSH_FORMAT, shards: batch })
          .catch((error) => {
            // Emptying the queue stops the other uploads too.
            queue.length = 0;
            throw error;
          });
        sent += batch.length;
        this.#options.onProgress?.(sent, shards.length);
      }
    };
    await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, drain));
  }

  #report(uid: string | null): Report {
    const { intervalMs, holder } = this.#options;
    return { format: PUSH_FORMAT, uid, intervalSeconds: intervalMs / 1000, holder };
  }
}

/** Compares releases by their numbers, so that 0.9.0 comes before 0.10.0. A suffix such as `-rc.1` is ignored. */
export function isOlderRelease(version: string, than: string): boolean {
  const numbersOf = (text: string): string => text.replace(/[-+].*/, '');
  return numbersOf(version).localeCompare(numbersOf(than), 'en', { numeric: true }) < 0;
}

const versionReply = z.object({ version: z.string().regex(/^\d+\.\d+\.\d+[-+.\w]{0,32}$/) });

/** The Worker must be upgraded before its exporters, or it may refuse their pushes. This says so if it was not. */
export async function warnOfOlderWorker(access: WorkerAccess, log: Log): Promise<void> {
  // A gateway may hide this route. If the Worker itself is down, the push will say so.
  const reply = await new WorkerClient(access).json<unknown>('GET', '/version').catch(() => undefined);
  const version = versionReply.safeParse(reply).data?.version;
  if (version && isOlderRelease(version, VERSION)) {
    log.warn(`this exporter (${VERSION}) is newer than its Worker (${version}): upgrade the Worker`);
  }
}
