import { z } from 'zod';
import type { ProblemCode } from '../api/problem.ts';
import { isProblem, Problem } from '../api/problem.ts';
import { Failure } from '../base/errors.ts';
import { VERSION } from '../base/version.ts';
import type { Log } from '../node/log.ts';
import type { WorkerAccess } from '../node/worker-client.ts';
import { WorkerClient } from '../node/worker-client.ts';
import { PUSH_FORMAT } from '../snapshot/formats.ts';

const versionReply = z.object({
  version: z
    .string()
    .max(64)
    .regex(/^\d+\.\d+\.\d+[-+.\w]*$/),
  format: z.int(),
});

/** A Worker refuses in these ways what it does not understand. Its other refusals have nothing to do with its age. */
const REFUSALS_OF_THE_UNKNOWN: ProblemCode[] = [
  'invalid',
  'not-found',
  'method-not-allowed',
  'too-large',
  'unsupported-type',
];

/** Compares releases by their numbers, so that 0.9.0 comes before 0.10.0. A suffix such as `-rc.1` is ignored. */
export function isOlderRelease(version: string, than: string): boolean {
  const numbersOf = (text: string): string => text.replace(/[-+].*/, '');
  return numbersOf(version).localeCompare(numbersOf(than), 'en', { numeric: true }) < 0;
}

/** The Worker should be upgraded before its exporters. This notices when it was not, and says so. */
export class WorkerVersion {
  readonly #client: WorkerClient;
  readonly #log: Log;
  /** This is set while the Worker is known to be older than the exporter. */
  #advice: string | undefined;

  /** The check has a client of its own that never retries, so that a failing `/version` does not delay a push. */
  constructor(access: WorkerAccess, log: Log) {
    this.#client = new WorkerClient(access);
    this.#log = log;
  }

  /** Warns of an older Worker, and rejects if that Worker cannot read this exporter's pushes at all. */
  async check(): Promise<void> {
    this.#advice = undefined;
    // A gateway may hide this route. If the Worker itself is down, the push will say so.
    const reply = await this.#client.json<unknown>('GET', '/version').catch(() => undefined);
    const worker = versionReply.safeParse(reply).data;
    if (!worker) return;

    const advice = `this exporter (${VERSION}) is newer than its Worker (${worker.version}): upgrade the Worker`;
    if (worker.format < PUSH_FORMAT) {
      throw new Failure(`${advice}, which reads push format ${worker.format} and not ${PUSH_FORMAT}`);
    }
    if (!isOlderRelease(worker.version, VERSION)) return;
    this.#advice = advice;
    this.#log.warn(advice);
  }

  /** Adds the Worker's age to a refusal that it may have caused. Any other error is given back as it is. */
  explain(error: unknown): unknown {
    if (!this.#advice || !isProblem(error, ...REFUSALS_OF_THE_UNKNOWN)) return error;
    return new Problem(error.code, `${error.message}. The likely cause is that ${this.#advice}`);
  }
}
