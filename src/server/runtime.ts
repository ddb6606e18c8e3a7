import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { Failure } from '../base/errors.ts';
import type { WorkerdOptions } from './workerd/process.ts';

export type HostRequest = Omit<WorkerdOptions, 'store' | 'kvOnly'> & { dataDir: string };
export type Started = { port: number; kvOnly: boolean };
export type HostReply = Started | { error: string };

const HAS_PROCESS_GROUPS = process.platform !== 'win32';

/** Runs the real Worker bundle on workerd, by way of `runtime-host.ts`. */
export class Runtime {
  /** This settles when the host has gone, and workerd with it. */
  readonly ended: Promise<void>;
  readonly #host: ChildProcess;

  constructor() {
    this.#host = fork(new URL('./runtime-host.js', import.meta.url), {
      execArgv: ['--no-warnings'],
      // All that the host prints goes to stderr, so that stdout holds only what `serve` says.
      stdio: ['ignore', 2, 2, 'ipc'],
      detached: HAS_PROCESS_GROUPS,
    });
    this.ended = once(this.#host, 'exit').then(() => this.#endOrphans());
  }

  /** Starts workerd, in place of any that runs. If the Registry's storage cannot be used, it runs on KV only. */
  async start(request: HostRequest): Promise<Started> {
    this.#host.send(request);
    const replied = once(this.#host, 'message').then(([message]) => message as HostReply);
    const exited = this.ended.then((): HostReply => ({ error: 'cannot start workerd: it exited' }));
    const reply = await Promise.race([replied, exited]);
    if ('error' in reply) throw new Failure(reply.error);
    return reply;
  }

  /** Lets workerd finish the requests that are under way, and hand its objects to any peers. */
  async stop(): Promise<void> {
    if (this.#host.connected) this.#host.send('stop', () => {});
    await this.ended;
  }

  /** If the host itself was killed, workerd is left in the host's process group. */
  #endOrphans(): void {
    if (!HAS_PROCESS_GROUPS || !this.#host.signalCode || !this.#host.pid) return;
    try {
      process.kill(-this.#host.pid, 'SIGKILL');
    } catch {
      // The group is empty.
    }
  }
}
