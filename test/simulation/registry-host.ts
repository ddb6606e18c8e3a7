// biome-ignore lint/correctness/noUnresolvedImports: The linter cannot find this module, but Node can.
import { DatabaseSync } from 'node:sqlite';
import { inflateRawSync } from 'node:zlib';
import { PING } from '../../src/api/feed.ts';
import { Registry } from '../../src/registry/registry.ts';
import { KV_SPREAD_MS } from '../../src/snapshot/catalog.ts';
import { LATENCY_MS } from './fake-kv.ts';

export const ADMIN = { tokenHash: 'admin', isFirstAdmin: true };
const NEVER = new Promise(() => {});

/** Runs the real Registry on real SQLite, as a Durable Object would, with all that can happen to one. */
export class RegistryHost {
  /** 'up', 'slow', 'lossy' (replies are lost), 'cut off' (it runs, but nobody reaches it) or 'down'. */
  mode = 'up';
  /** How long a call takes there and back. */
  roundTripMs = LATENCY_MS;
  /** The Registry loses its memory once it has been idle for this long. */
  evictAfterMs = 10_000;
  /** With 0, each attempt at a transaction takes only one costly step, as the clock stands still meanwhile. */
  sliceMs: number | undefined;
  counts = { calls: 0, alarms: 0, alarmsSet: 0, socketMessages: 0 };
  /** The replicas' open sockets. They outlast the Registry's memory, and end when it restarts. */
  sockets = new Set();
  #pong = '';
  /** Told of each call at the moment that the Registry has done it. */
  onCall = () => {};
  onTransaction = () => {};
  crashes = [];
  #clock;
  #kv;
  #database;
  #statements;
  #instance;
  #alarmAt;
  #cancelAlarm;

  constructor(clock, kv) {
    this.#clock = clock;
    this.#kv = kv;
    this.wipe();
  }

  sql = (query, ...values) => {
    if (!this.#statements.has(query)) this.#statements.set(query, this.#database.prepare(query));
    return this.#statements.get(query).all(...values);
  };

  document(kind, id = '') {
    return this.#documents(kind).find((row) => row.id === id)?.document;
  }

  documents(kind) {
    return this.#documents(kind).map(({ document }) => document);
  }

  #documents(kind) {
    if (this.sql("SELECT 1 FROM sqlite_master WHERE name = 'documents'").length === 0) return [];
    const query = 'SELECT id, json ->> ? AS text FROM documents WHERE text IS NOT NULL';
    return this.sql(query, kind).map(({ id, text }) => ({ id, document: JSON.parse(text) }));
  }

  blobKeys() {
    return this.sql('SELECT key FROM blob_rows UNION SELECT key FROM bodies ORDER BY key').map(({ key }) => key);
  }

  blobText(key) {
    const [row] = this.sql('SELECT body FROM blob_rows WHERE key = ?', key);
    return row?.body ? inflateRawSync(row.body).toString() : undefined;
  }

  get rowsChanged() {
    return this.sql('SELECT total_changes() AS count')[0].count;
  }

  /** The rows that Cloudflare would charge for. No table that a push writes has an index. */
  get rowsWritten() {
    return this.rowsChanged + this.counts.alarmsSet;
  }

  /** Whatever the old instance was awaiting never returns to it. An alarm that it was running is run again. */
  restart() {
    if (this.#instance?.inAlarm) this.#setAlarm(this.#clock.now() + 2000);
    for (const socket of this.sockets) socket.close();
    this.#instance = undefined;
  }

  wipe() {
    this.close();
    this.#database = new DatabaseSync(':memory:');
    this.#statements = new Map();
    this.#live();
  }

  /** Copies the Registry's storage, and gives a function that puts the copy back. */
  copy() {
    const tables = this.sql("SELECT name FROM sqlite_master WHERE type = 'table'").map(({ name }) => name);
    const schema = this.sql('SELECT sql FROM sqlite_master WHERE sql IS NOT NULL').map(({ sql }) => sql);
    const rows = tables.flatMap((table) =>
      this.sql(`SELECT * FROM ${table}`).map((row) => [table, Object.values(row)]),
    );
    const alarmAt = this.#instance?.inAlarm ? this.#clock.now() : this.#alarmAt;
    return () => {
      this.wipe();
      for (const statement of schema) this.sql(statement);
      for (const [table, values] of rows) this.sql(`INSERT INTO ${table} VALUES (${values.map(() => '?')})`, ...values);
      if (alarmAt !== undefined) this.#setAlarm(alarmAt);
    };
  }

  close() {
    for (const socket of this.sockets) socket.close();
    this.#instance = undefined;
    this.#cancelAlarm?.();
    this.#alarmAt = undefined;
    this.#database?.close();
  }

  setMode(mode) {
    if (mode === 'down') this.restart();
    const wasDown = this.mode === 'down';
    this.mode = mode;
    if (wasDown && this.#alarmAt !== undefined)
      this.#setAlarm(Math.max(this.#alarmAt, this.#clock.now() + this.#clock.random() * 5000));
  }

  async call(call) {
    const { sleep, random } = this.#clock;
    const isSlow = this.mode === 'slow';
    await sleep(isSlow ? random() * 1500 : this.roundTripMs / 2);
    if (this.mode === 'down' || this.mode === 'cut off') throw new Error('unreachable');
    this.counts.calls++;
    const instance = this.#live();
    instance.calls++;
    const reply = await new Promise((resolve, reject) => {
      const cancel = this.#clock.after(30_000, () => reject(new Error('the Registry was reset')));
      inOrderOfWork(instance, call)
        .then(resolve, (error) => this.crashes.push(error))
        .finally(cancel);
    });
    instance.calls--;
    instance.idleSince = this.#clock.trueNow();
    this.onCall(call, reply);
    await sleep(isSlow ? random() * 1500 : this.roundTripMs / 2);
    if (this.mode === 'lossy' && random() < 0.4) throw new Error('the reply was lost');
    return structuredClone(reply);
  }

  /** Opens a replica's socket. Each message for which `isLost` is true vanishes on the way, in either direction. */
  async connect(credential, { onMessage, onClose }, isLost) {
    const clock = this.#clock;
    const isOutOfReach = () => this.mode === 'down' || this.mode === 'cut off';
    await clock.sleep(this.roundTripMs / 2);
    if (isOutOfReach()) throw new Error('unreachable');
    this.counts.calls++;

    /** One direction of the socket, which keeps its order however the distance changes. */
    const pipe = () => {
      let last = Promise.resolve();
      return (deliver) => {
        const arrived = Promise.all([last, clock.sleep(this.roundTripMs / 2)]);
        last = arrived.then(() => void (isOutOfReach() || isLost() || deliver()));
      };
    };
    const [down, up] = [pipe(), pipe()];
    let subscriber = { credential, validUntil: null, calledAt: clock.now() };
    let pingedAt = 0;
    const socket = {
      subscriber: () => subscriber,
      remember(latest) {
        subscriber = structuredClone(latest);
      },
      pingedAt: () => pingedAt,
      send: (text) => this.sockets.has(socket) && down(() => onMessage(text)),
      close: () => this.sockets.delete(socket) && down(onClose),
    };
    const receive = (text) => {
      if (!this.sockets.has(socket)) return;
      if (text !== PING) return this.#hear(socket, text);
      pingedAt = clock.now();
      return socket.send(this.#pong);
    };
    const instance = this.#live();
    instance.idleSince = clock.trueNow();
    const problem = await instance.registry.subscribe(subscriber, () => this.sockets.add(socket));
    if (problem) throw problem;
    return { send: (text) => up(() => receive(text)), close: () => up(() => this.sockets.delete(socket)) };
  }

  #hear(socket, text) {
    this.counts.socketMessages++;
    const instance = this.#live();
    instance.idleSince = this.#clock.trueNow();
    instance.registry.hear(socket, text).catch((error) => this.crashes.push(error));
  }

  #setAlarm(time) {
    this.#cancelAlarm?.();
    this.#alarmAt = time;
    this.#cancelAlarm = this.#clock.after(time - this.#clock.now(), async () => {
      if (this.mode === 'down') return;
      this.#alarmAt = undefined;
      this.counts.alarms++;
      const instance = this.#live();
      instance.inAlarm = true;
      await instance.registry.alarm().catch((error) => this.crashes.push(error));
      instance.inAlarm = false;
      instance.idleSince = this.#clock.trueNow();
    });
  }

  #live() {
    const { calls, inAlarm, idleSince } = this.#instance ?? {};
    const isEvicted = calls === 0 && !inAlarm && this.#clock.trueNow() - idleSince >= this.evictAfterMs;
    if (this.#instance && !isEvicted) return this.#instance;
    const instance = { sliceMs: this.sliceMs, calls: 0, idleSince: this.#clock.trueNow() };
    const mortal =
      (work) =>
      (...args) =>
        work(...args).then(
          (value) => (this.#instance === instance ? value : NEVER),
          (error) => (this.#instance === instance ? Promise.reject(error) : NEVER),
        );
    const { get, ...others } = this.#kv.at('registry');
    const kv = Object.entries({ ...others, get: (key) => get(key, key === 'catalog' ? 30 : 60) }).map(
      ([name, work]) => [name, mortal(work)],
    );
    const { now, random, after } = this.#clock;
    const rowsBefore = this.rowsChanged;
    instance.registry = new Registry({
      clock: { now, random, after: (ms, callback) => after(ms, () => this.#instance === instance && callback()) },
      sql: this.sql,
      rowsWritten: () => this.rowsChanged - rowsBefore,
      transaction: (work) => {
        this.sql('BEGIN');
        try {
          const result = work();
          this.sql('COMMIT');
          this.onTransaction();
          return result;
        } catch (error) {
          this.sql('ROLLBACK');
          throw error;
        }
      },
      kv: Object.fromEntries(kv),
      sockets: {
        all: () => [...this.sockets],
        answerPingsWith: (text) => {
          this.#pong = text;
        },
      },
      getAlarm: async () => this.#alarmAt ?? null,
      setAlarm: async (time) => {
        this.counts.alarmsSet++;
        this.#setAlarm(time);
      },
      // The Registry logs only what it caught, and of that only KV's failures are expected.
      log: (_, error) => /^KV |reply was lost|has a later catalog/.test(error.message) || this.crashes.push(error),
      kvSettleMs: 2 * KV_SPREAD_MS,
      sliceMs: this.sliceMs,
    });
    this.#instance = instance;
    return instance;
  }
}

/**
 * Makes a call, and gives the replies in the order in which the Registry did the work. One that has to set the alarm
 * would otherwise be overtaken, and the oracle would take it for the later of the two.
 */
async function inOrderOfWork(instance, call) {
  const { input, ...copy } = structuredClone(call);
  const replied = Promise.withResolvers();
  let earlier: unknown;
  let hasBegun = false;
  // The Registry reads the input at the moment that it does the work.
  Object.defineProperty(copy, 'input', {
    get() {
      // Work that is done in slices reads it at each attempt, and other calls are meant to overtake that.
      if (instance.sliceMs !== undefined || hasBegun) return input;
      hasBegun = true;
      earlier = instance.lastReplied;
      instance.lastReplied = replied.promise;
      return input;
    },
  });
  try {
    return await instance.registry.call(copy);
  } finally {
    await earlier;
    replied.resolve();
  }
}
