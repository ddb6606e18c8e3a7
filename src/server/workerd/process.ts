import { type ChildProcess, spawn } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import type { ServeTls } from '../../api/admin.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { bracketed } from '../../dns/address.ts';
import { KV_BLOBS_FOLDER, KV_FOLDER, REGISTRY_FOLDER } from '../data-dir.ts';
import type { Peers } from '../peers.ts';
import { workerdConfig } from './config.ts';

/** workerd reports each port that it listens on to this file descriptor. */
const CONTROL_FD = 3;
const DRAIN_MS = 5000;
/** In a cluster, workerd takes up to 8 s to hand its objects to its peers. */
const HAND_OVER_MS = 9000;

export interface WorkerdOptions {
  /** This folder holds both stores. */
  store: string;
  kvOnly: boolean;
  adminToken: string;
  host: string;
  port: number;
  peers: Peers | undefined;
  tls: ServeTls | undefined;
}

/** The package gives the path of its binary, whether or not its install script has run. */
function findBinary(): string {
  try {
    return createRequire(import.meta.url)('workerd').default;
  } catch (error) {
    const [cause] = messageOf(error).split('\n');
    throw new Failure(`workerd cannot be found (${cause}): install kubedoh again, with optional dependencies`);
  }
}

/** Makes the folders and the config that workerd needs, and gives its arguments. */
function prepare({ store, kvOnly, host, port, peers }: WorkerdOptions): string[] {
  const folders = {
    'do-storage': join(store, REGISTRY_FOLDER),
    'kv-storage': join(store, KV_FOLDER),
    ...(!peers && { 'kv-blobs': join(store, KV_FOLDER, KV_BLOBS_FOLDER) }),
  };
  const config = join(store, 'workerd.capnp');
  try {
    for (const folder of Object.values(folders)) mkdirSync(folder, { recursive: true });
    writeFileSync(config, workerdConfig({ kvOnly, clustered: peers !== undefined }));
  } catch (error) {
    throw new Failure(`cannot write in ${store} (${messageOf(error)}): check its permissions and its disk`);
  }
  return [
    'serve',
    '--experimental',
    config,
    // This code runs from the bundle, which lies beside worker.js.
    `--import-path=${fileURLToPath(new URL('.', import.meta.url))}`,
    `--socket-addr=http=${bracketed(host)}:${port}`,
    `--control-fd=${CONTROL_FD}`,
    ...Object.entries(folders).map(([name, folder]) => `--directory-path=${name}=${folder}`),
    ...(peers ? [`--cluster-addr=${peers.address}`] : []),
    ...(peers?.advertise ? [`--cluster-advertise=${peers.advertise}`] : []),
  ];
}

/** Secrets go by the environment, where other users cannot read them. */
function environmentOf({ adminToken, peers, tls }: WorkerdOptions): NodeJS.ProcessEnv {
  return {
    ...process.env,
    KUBEDOH_ADMIN_TOKEN: adminToken,
    KUBEDOH_TLS: tls && JSON.stringify(tls),
    WORKERD_CLUSTER_BUCKET: peers?.bucket,
    WORKERD_CLUSTER_KEY: peers?.key,
    WORKERD_CLUSTER_KEY_FILE: undefined,
  };
}

/** Is one run of workerd. */
export class Workerd {
  /** This says how it ended, such as "was killed by SIGSEGV". */
  readonly ended: Promise<string>;
  readonly #child: ChildProcess;
  readonly #clustered: boolean;

  constructor(options: WorkerdOptions, onLine: (line: string) => void) {
    this.#clustered = options.peers !== undefined;
    this.#child = spawn(findBinary(), prepare(options), {
      env: environmentOf(options),
      stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
    });
    for (const fd of [1, 2]) this.#linesOf(fd).on('line', onLine);
    this.ended = new Promise((resolve) => {
      this.#child.on('error', (error) => resolve(`could not be run (${messageOf(error)})`));
      this.#child.on('close', (code, signal) => resolve(signal ? `was killed by ${signal}` : `exited with ${code}`));
    });
  }

  /** Waits until it listens, and gives the port. */
  async listening(): Promise<number> {
    for await (const line of this.#linesOf(CONTROL_FD)) {
      const { event, socket, port } = JSON.parse(line);
      if (event === 'listen' && socket === 'http') return port;
    }
    const wayOut = this.#clustered ? ': check --bucket, --peer-address and the AWS_ variables' : '';
    throw new Failure(`cannot start workerd, which ${await this.ended}${wayOut}`);
  }

  /** Lets the requests that are under way finish, for a few seconds. */
  async drain(): Promise<void> {
    this.#child.kill('SIGTERM');
    const timer = setTimeout(() => this.kill(), this.#clustered ? HAND_OVER_MS : DRAIN_MS);
    await this.ended;
    clearTimeout(timer);
  }

  /** All that was acknowledged is already stored, so this loses nothing. */
  kill(): Promise<string> {
    this.#child.kill('SIGKILL');
    return this.ended;
  }

  #linesOf(fd: number): ReturnType<typeof createInterface> {
    return createInterface({ input: this.#child.stdio[fd] as Readable });
  }
}
