import { z } from 'zod';
import type { ForCluster } from '../api/admin.ts';
import { isProblem } from '../api/problem.ts';
import {
  type Head,
  type LeaseRequest,
  type LookUpFinding,
  type LookUpPage,
  MAX_SHARDS_PER_UPLOAD,
  type Receipt,
  type Report,
} from '../api/push.ts';
import { VERSION } from '../base/version.ts';
import type { Log } from '../node/terminal.ts';
import { type WorkerAccess, WorkerClient } from '../node/worker-client.ts';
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

interface PusherOptions {
  cluster: string;
  intervalMs: number;
  /** If this is set, `intervalMs` is only for a cluster that has none stored. */
  keepsInterval?: boolean;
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

type PushClient = Pick<WorkerClient, 'call' | 'bytesSent'>;

/** The exporter's side of the push protocol. */
export class Pusher {
  readonly #client: PushClient;
  readonly #options: PusherOptions;
  /** Every request that has a body starts with these fields. */
  readonly #envelope: { cluster: string; format: typeof PUSH_FORMAT };

  constructor(client: PushClient, options: PusherOptions) {
    this.#client = client;
    this.#options = options;
    this.#envelope = { cluster: options.cluster, format: PUSH_FORMAT };
  }

  head(): Promise<Head> {
    return this.#client.call('head', { cluster: this.#options.cluster });
  }

  takeLease(uid: string | null, request: Pick<LeaseRequest, 'claim'> = {}): Promise<Head> {
    return this.#client.call('takeLease', { ...this.#report(uid), holder: this.#options.holder ?? '', ...request });
  }

  releaseLease(): Promise<void> {
    return this.#client.call('releaseLease', { ...this.#envelope, holder: this.#options.holder ?? '' });
  }

  lookUps(after: string | null): Promise<LookUpPage> {
    return this.#client.call('listLookUps', { cluster: this.#options.cluster, after: after ?? undefined });
  }

  reportFindings(findings: LookUpFinding[]): Promise<void> {
    return this.#client.call('takeFindings', { ...this.#envelope, findings });
  }

  /** Sends what differs from `base`, the head as it was before the listing; with no difference, a heartbeat. */
  async push({ blob, shards, uid, unlisted, sourcesOff, isFiltered }: Snapshot, base: Head): Promise<Pushed> {
    const client = this.#client;
    const { force, looksUp, keepsInterval } = this.#options;
    const kept = keepsInterval && base.stored && { intervalSeconds: base.stored.intervalSeconds };
    const report = { ...this.#report(uid), ...kept, looksUp };
    const bytesBefore = client.bytesSent;
    let shardsSent = 0;
    const withTotals = (receipt: Receipt): Pushed => ({
      ...receipt,
      shardsSent,
      bytesSent: client.bytesSent - bytesBefore,
    });
    if (blob.hash === base.manifest)
      return withTotals(await client.call('heartbeat', { ...report, manifest: blob.hash }));

    const commit = async (toSend: Blob[]): Promise<Pushed> => {
      await this.#upload(toSend);
      shardsSent += toSend.length;
      const request = { ...report, base: base.revision, manifest: blob.text, force, unlisted, sourcesOff, isFiltered };
      return withTotals(await client.call('commit', request));
    };
    const stored = new Set(base.shards);
    return commit(shards.filter(({ hash }) => !stored.has(hash))).catch((error) => {
      // Since the head was read, some shards have been collected, or lost with the Registry.
      if (!isProblem(error, 'missing-shards')) throw error;
      return commit(shards.filter(({ hash }) => error.details.missing?.includes(hash)));
    });
  }

  async #upload(shards: Blob[]): Promise<void> {
    const queue = batchesOf(shards);
    let sent = 0;
    const sendInTurn = async (): Promise<void> => {
      for (let batch = queue.shift(); batch; batch = queue.shift()) {
        await this.#client.call('upload', { ...this.#envelope, shards: batch }).catch((error) => {
          // Emptying the queue stops the other uploads too.
          queue.length = 0;
          throw error;
        });
        sent += batch.length;
        this.#options.onProgress?.(sent, shards.length);
      }
    };
    await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, sendInTurn));
  }

  #report(uid: string | null): ForCluster<Report> {
    const { intervalMs, holder } = this.#options;
    return { ...this.#envelope, uid, intervalSeconds: intervalMs / 1000, holder };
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
  const reply = await new WorkerClient(access).call('version').catch(() => undefined);
  const version = versionReply.safeParse(reply).data?.version;
  if (version && isOlderRelease(version, VERSION)) {
    log.warn(`this exporter (${VERSION}) is newer than its Worker (${version}): upgrade the Worker`);
  }
}
