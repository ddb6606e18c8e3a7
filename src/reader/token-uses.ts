import { TOKEN_USE_STEP_MS, type TokenUses } from '../api/registry.ts';
import type { Grant } from '../api/roles.ts';

/** Notes which tokens this isolate has accepted, until a call to the Registry takes them along. */
export class TokenUseLog {
  readonly #notedAt = new Map<string, number>();
  #unreported: TokenUses | undefined;

  add({ id }: Grant, now: number): void {
    if (id === undefined || now < (this.#notedAt.get(id) ?? -Infinity) + TOKEN_USE_STEP_MS) return;
    this.#notedAt.set(id, now);
    this.#unreported ??= {};
    this.#unreported[id] = now;
  }

  take(): TokenUses | undefined {
    const taken = this.#unreported;
    this.#unreported = undefined;
    return taken;
  }

  /** Takes back what did not reach the Registry. */
  restore(uses: TokenUses | undefined): void {
    if (uses) this.#unreported = { ...uses, ...this.#unreported };
  }
}
