import { DurableObject } from 'cloudflare:workers';
import { Problem } from '../api/problem.ts';
import type { RegistryCall, RegistryReply } from '../api/registry.ts';
import { systemClock } from '../base/time.ts';
import { Registry as Rules } from '../registry/registry.ts';
import type { Platform, SqlValue } from '../registry/store/platform.ts';
import { KV_SPREAD_MS } from '../snapshot/catalog.ts';
import type { Env } from './env.ts';
import { logError } from './errors.ts';

/** On a server of one's own, the Registry lets queries in after working for this long. */
const SLICE_MS = 80;

/** Bindings may change while the object lives, so `env` is read at each use. */
function platformOf({ storage }: DurableObjectState, env: () => Env): Platform {
  let rowsWritten = 0;
  return {
    clock: systemClock,
    sql<Row>(query: string, ...values: SqlValue[]): Row[] {
      const cursor = storage.sql.exec(query, ...values);
      const rows = cursor.toArray() as Row[];
      rowsWritten += cursor.rowsWritten;
      return rows;
    },
    rowsWritten: () => rowsWritten,
    transaction: (work) => storage.transactionSync(work),
    kv: {
      get: (key) => env().SNAPSHOTS.get(key),
      put: (key, text) => env().SNAPSHOTS.put(key, text),
      delete: (key) => env().SNAPSHOTS.delete(key),
      async list(prefix, cursor) {
        const page = await env().SNAPSHOTS.list({ prefix, cursor: cursor ?? null });
        return { keys: page.keys.map(({ name }) => name), cursor: page.list_complete ? undefined : page.cursor };
      },
    },
    getAlarm: () => storage.getAlarm(),
    setAlarm: (time) => storage.setAlarm(time),
    log: logError,
    kvSettleMs: env().KUBEDOH_LOCAL ? 0 : 2 * KV_SPREAD_MS,
    sliceMs: env().KUBEDOH_LOCAL ? SLICE_MS : undefined,
    kvHasNoQuota: Boolean(env().KUBEDOH_NO_KV_QUOTA),
  };
}

/** The Durable Object: it gives the Registry's rules their storage, and nothing else. */
export class Registry extends DurableObject<Env> {
  readonly #rules = new Rules(platformOf(this.ctx, () => this.env));
  #flushed: Promise<void> | undefined;
  async call(call: RegistryCall): Promise<RegistryReply> {
    if (this.env.KUBEDOH_KV_ONLY) {
      const detail = "the Registry's storage cannot be used: the log of kubedoh serve says why";
      return { problem: new Problem('unavailable', detail).document };
    }
    return this.#rules.call(call);
  }

  flushToKv(): Promise<void> {
    // A flush that fails leaves KV as it was, which is still the best that there is to answer from.
    this.#flushed ??= this.#rules.flushToKv().catch((error) => logError('KV could not be brought up to date', error));
    return this.#flushed;
  }

  override async alarm(): Promise<void> {
    await this.#rules.alarm();
  }
}
