import { LRUCache } from 'lru-cache';
import { DAY_MS } from '../base/duration.ts';
import { Ede, Type } from '../dns/codes.ts';
import { lifetimeOf, type Reply, type ResourceRecord } from '../dns/reply.ts';

const MAX_HEAP_BYTES = 4 * 1024 * 1024;
const RECORD_OVERHEAD_BYTES = 350;
const MAX_LIFETIME_SECONDS = 86_400;
/** RFC 8767 suggests one to three days, and a TTL of 30 s on what is served stale. */
const STALE_MS = DAY_MS;
const STALE_TTL = 30;

function withTtls(reply: Reply, ttlOf: (record: ResourceRecord) => number): Reply {
  const retimed = (record: ResourceRecord): ResourceRecord => ({ ...record, ttl: ttlOf(record) });
  return { ...reply, answers: reply.answers.map(retimed), authority: reply.authority.map(retimed) };
}

/** A reply as it stands `seconds` later. An SOA counts down from the time that the negative may be kept. */
export function aged(reply: Reply, seconds: number): Reply {
  const lifetime = lifetimeOf(reply) ?? 0;
  const isNegativeSoa = (record: ResourceRecord): boolean =>
    record.type === Type.SOA && reply.authority.includes(record);
  return withTtls(reply, (record) => Math.max(0, (isNegativeSoa(record) ? lifetime : record.ttl) - seconds));
}

interface Entry {
  reply: Reply;
  storedAt: number;
  expiresAt: number;
}

export class UpstreamCache {
  readonly #entries = new LRUCache<string, Entry>({
    maxSize: MAX_HEAP_BYTES,
    sizeCalculation: ({ reply }, key) =>
      [...reply.answers, ...reply.authority].reduce(
        (sum, { name, data }) => sum + RECORD_OVERHEAD_BYTES + 2 * name.length + (data as Uint8Array).length,
        2 * RECORD_OVERHEAD_BYTES + key.length,
      ),
  });

  store(key: string, reply: Reply, now: number): void {
    const lifetime = Math.min(lifetimeOf(reply) ?? 0, MAX_LIFETIME_SECONDS);
    if (lifetime > 0) this.#entries.set(key, { reply, storedAt: now, expiresAt: now + lifetime * 1000 });
    else this.#entries.delete(key);
  }

  /** `limited` may lower the TTLs. It is applied on each read, so that a new config holds for what is already here. */
  fresh(key: string, now: number, limited: (reply: Reply) => Reply): Reply | undefined {
    const entry = this.#entries.get(key);
    if (!entry || now >= entry.expiresAt) return undefined;
    const reply = limited(entry.reply);
    const age = Math.floor((now - entry.storedAt) / 1000);
    return age < (lifetimeOf(reply) ?? 0) ? aged(reply, age) : undefined;
  }

  stale(key: string, now: number, cause: string): Reply | undefined {
    const entry = this.#entries.get(key);
    if (!entry || now >= entry.expiresAt + STALE_MS) return undefined;
    const errors = [{ code: Ede.STALE_ANSWER, text: `served from an expired cache entry: ${cause}` }];
    return { ...withTtls(entry.reply, () => STALE_TTL), errors };
  }
}
