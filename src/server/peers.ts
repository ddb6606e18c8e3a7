import { createHmac } from 'node:crypto';
import { existsSync } from 'node:fs';
import { newTokenSecret } from '../api/admin.ts';
import { Failure, UsageError } from '../base/errors.ts';
import { CLUSTER_FOLDER, type DataDir, REGISTRY_FOLDER, STORE_FOLDER } from './data-dir.ts';

/** workerd refuses a shorter key. */
const LEAST_KEY_BYTES = 32;
const BUCKET = /^s3:\/\/[^/\s]+(\/\S*)?$/;
const HOST_AND_PORT = /^(\[[0-9a-f:.]+\]|[-\w.]+):(\d{1,5})$/i;
const EVERY_INTERFACE = /^(0\.0\.0\.0|\[::\]):/;

export interface PeerOptions {
  bucket?: string;
  peerAddress?: string;
  peerAdvertise?: string;
}

/** Says how a server joins the others that share its bucket. workerd's cluster mode does all the rest. */
export interface Peers {
  bucket: string;
  address: string;
  advertise: string | undefined;
  key: string;
}

function checkAddress(flag: string, address: string): void {
  const port = HOST_AND_PORT.exec(address)?.[2];
  if (!port || Number(port) > 65_535) throw new UsageError(`${flag}: must be HOST:PORT, such as 10.0.0.1:7000`);
}

/** Gives nothing for a server on its own. */
export function peersOf({ bucket, peerAddress: address, peerAdvertise: advertise }: PeerOptions): Peers | undefined {
  if (bucket === undefined && address === undefined && advertise === undefined) return undefined;
  if (bucket === undefined || address === undefined) throw new UsageError('give --bucket and --peer-address together');
  if (!BUCKET.test(bucket)) throw new UsageError('--bucket: must be s3://BUCKET or s3://BUCKET/PREFIX');
  checkAddress('--peer-address', address);
  if (advertise !== undefined) checkAddress('--peer-advertise', advertise);
  if (EVERY_INTERFACE.test(advertise ?? address)) {
    throw new UsageError(`other servers cannot reach ${advertise ?? address}: give their way in as --peer-advertise`);
  }
  const key = process.env.KUBEDOH_PEER_KEY?.trim() ?? '';
  if (Buffer.byteLength(key) < LEAST_KEY_BYTES) {
    throw new UsageError(
      `--bucket needs KUBEDOH_PEER_KEY, of at least ${LEAST_KEY_BYTES} bytes and the same on every server: ` +
        'make one with `openssl rand -hex 32`',
    );
  }
  return { bucket, address, advertise, key };
}

/** Every server comes to the same token. Whoever has the peer key has full control already. */
export function sharedAdminToken({ key }: Peers): string {
  return newTokenSecret(createHmac('sha256', key).update('kubedoh admin token').digest());
}

/** Neither kind of server can read the other's data, and one that started empty would deny every name. */
export function checkDataDirSuits(dataDir: DataDir, peers: Peers | undefined): void {
  const has = (folder: string): boolean => existsSync(dataDir.file(folder));
  if (peers && (has(STORE_FOLDER) || has(REGISTRY_FOLDER))) {
    throw new Failure(
      `${dataDir.path} holds the data of a single server, which --bucket does not import: ` +
        'choose another --data-dir, and move the data with `kubedoh backup` and `kubedoh restore`',
    );
  }
  if (!peers && has(CLUSTER_FOLDER)) {
    throw new Failure(
      `${dataDir.path} belongs to a server whose data is in a bucket: give --bucket and --peer-address, or choose another --data-dir`,
    );
  }
}
