// Keeps the disk and the Registry up to date with the probes' findings. Probing never waits for either.

import type { ProbeReport } from '../api/probes.ts';
import { messageOf } from '../base/errors.ts';
import type { Clock } from '../base/time.ts';
import { sleep } from '../base/time.ts';
import type { Subscription } from '../replica/following/subscription.ts';
import type { Watched } from './findings.ts';
import { memoryText, reportOn } from './findings.ts';
import type { ProberSetting } from './prober.ts';

const RETRY_MS = 2000;

/** Does one kind of work at a time, and pauses after a failure. */
class Chore {
  readonly #clock: Clock;
  #isBusy = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  start(work: () => Promise<void>): void {
    if (this.#isBusy) return;
    this.#isBusy = true;
    void work()
      .catch(() => sleep(this.#clock, RETRY_MS))
      .then(() => {
        this.#isBusy = false;
      });
  }
}

export class Publisher {
  readonly #setting: Pick<ProberSetting, 'memory' | 'log'>;
  readonly #subscription: Subscription;
  readonly #saving: Chore;
  readonly #reporting: Chore;
  #latest: { text: string; report: Omit<ProbeReport, 'name'> } | undefined;
  #saved: string | undefined;
  #hasWarned = false;

  constructor(setting: Pick<ProberSetting, 'clock' | 'memory' | 'log'>, subscription: Subscription) {
    this.#setting = setting;
    this.#subscription = subscription;
    this.#saving = new Chore(setting.clock);
    this.#reporting = new Chore(setting.clock);
  }

  take(all: Watched[]): void {
    this.#latest = { text: memoryText(all), report: reportOn(all) };
  }

  /** Starts to save and to report the latest findings, wherever they are lacking. */
  flush(): void {
    if (!this.#latest) return;
    const { text, report } = this.#latest;
    if (text !== this.#saved) this.#saving.start(() => this.#save(text));
    if (this.#subscription.lacksReport(report.id)) this.#reporting.start(() => this.#subscription.report(report));
  }

  async #save(text: string): Promise<void> {
    try {
      await this.#setting.memory.write(text);
      this.#saved = text;
      this.#hasWarned = false;
    } catch (error) {
      if (!this.#hasWarned) this.#setting.log.warn(`the record of probes could not be saved: ${messageOf(error)}`);
      this.#hasWarned = true;
      throw error;
    }
  }
}
