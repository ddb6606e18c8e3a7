// Runs a made-up query and a made-up push at start-up, so that the first real ones find their code compiled.

import { gzipSync } from 'node:zlib';
import { validRequest } from '../api/problem.ts';
import * as push from '../api/push.ts';
import type { Clock } from '../base/time.ts';
import { defaultResolverConfig } from '../config/resolver.ts';
import { Type } from '../dns/codes.ts';
import { encodeReply } from '../dns/encode-reply.ts';
import { encodeQuery, parseQuery } from '../dns/query.ts';
import { checkManifest, checkShard, prepareShardChecks } from '../registry/commands/push-checks.ts';
import type { Feed } from '../replica/polling/feed.ts';
import { PollingReplica } from '../replica/polling/replica.ts';
import type { Admitted } from '../replica/replica.ts';
import { Caller } from '../resolver/context.ts';
import { KV_FORMAT, PUSH_FORMAT } from '../snapshot/formats.ts';
import type { Facts } from '../snapshot/manifest.ts';
import { type Blob, blobOf, shardEntryOf, writeShards } from '../snapshot/partition.ts';
import { app } from './routes/app.ts';
import { parseBody } from './routes/body.ts';

/** Start-up allows no timers and no randomness. */
const STOPPED_CLOCK: Clock = { now: () => 0, random: () => 0, after: () => () => {} };

const MADE_UP_FACTS: Facts = {
  domains: ['cluster.local'],
  domainSource: '',
  places: [],
  network: 'default',
  routable: 'pods',
  pods: 'disabled',
  ttl: 0,
};

/**
 * Answers one made-up query with a replica that is then thrown away. V8 compiles a function when it is first called,
 * and this moves that work out of the first request, which may have only 10 ms of CPU, into start-up.
 */
export async function rehearseQuery(): Promise<void> {
  const shards = writeShards('services', [shardEntryOf('a.b', [JSON.stringify({ ips: ['192.0.2.1'], ports: [] })])]);
  const manifest = blobOf(JSON.stringify({ families: { services: { buckets: [[0, shards[0]?.hash]] } } }));
  const catalog = JSON.stringify({
    format: KV_FORMAT,
    epoch: 0,
    version: 0,
    config: defaultResolverConfig(),
    clusters: [{ id: 'c', revision: 1, manifest: manifest.hash, intervalSeconds: 1, facts: MADE_UP_FACTS }],
    tokens: [{ id: '', hash: '', role: 'query' }],
  });
  const blobs = new Map([manifest, ...shards].map(({ hash, text }) => [hash, text]));
  const feed: Feed = { name: '', changes: async () => ({ catalog }), blob: async (_, hash) => blobs.get(hash) ?? null };
  const replica = new PollingReplica({ clock: STOPPED_CLOCK, feed, checkpoints: feed, log() {} });
  const admitted = await replica.admit({ askedAt: 0, background: { waitUntil() {} } }, () => new Caller());
  const query = parseQuery(encodeQuery({ name: 'a.b.svc.cluster.local', type: Type.A }));
  const reply = await replica.answer(admitted as Admitted, query);
  // Shuffling takes randomness.
  encodeReply(query, { ...reply, answers: reply.rrset, rrset: [] }, false);
}

/** V8 optimises only the code that has run often, so the checks see as many rows as a few full uploads have. */
const KEYS = 50;
const ROUNDS = 8;
const ROWS = Array.from({ length: 16 }, (_, at) => at);

function madeUpShards(): Blob[] {
  const shardOf = (family: string, entryOf: (at: number) => [key: string, rows: unknown[]]): Blob[] => {
    const entries = Array.from({ length: KEYS }, (_, at) => entryOf(at));
    const asText = (rows: unknown[]): string[] => rows.map((row) => JSON.stringify(row));
    return writeShards(
      family,
      entries.map(([key, rows]) => shardEntryOf(key, asText(rows))),
    );
  };
  const ports = [['http', 'tcp', 80]];
  const endpoints = ROWS.map((at) => `192.0.2.${at}`);
  const serviceRows = [
    { ips: ['192.0.2.1'], ports },
    { ports, endpoints },
  ];
  return [
    ...shardOf('namespaces', (at) => [`space-${at}`, ['', 'web']]),
    ...shardOf('services', (at) => [`web.space-${at}`, serviceRows]),
    ...shardOf('reverse', (at) => [`10.0.${at}`, ROWS.map((lastByte) => [lastByte, `web.space-${at}`, ''])]),
  ];
}

/** Does for a push what `rehearseQuery` does for a query. Start-up allows no streams, so bodies bypass the routes. */
export function rehearsePush(): void {
  prepareShardChecks();
  const shards = madeUpShards();
  const upload = gzipSync(JSON.stringify({ format: PUSH_FORMAT, shards }));
  for (let round = 0; round < ROUNDS; round++) {
    for (const shard of validRequest(push.uploadRequest, parseBody(upload, 'gzip')).shards) checkShard(shard);
  }

  const families = { services: { keys: KEYS, buckets: [[0, shards[0]?.hash]] } };
  const manifest = blobOf(
    JSON.stringify({ format: PUSH_FORMAT, facts: MADE_UP_FACTS, counts: { services: KEYS }, warnings: [], families }),
  );
  const report = { format: PUSH_FORMAT, uid: 'uid', intervalSeconds: 1 };
  checkManifest(validRequest(push.commitRequest, { ...report, base: 0, manifest: manifest.text }).manifest);
  validRequest(push.heartbeatRequest, { ...report, manifest: manifest.hash });

  // Hono builds its router when it first looks for a route.
  app.router.match('GET', '/v1/clusters/c/head');
}
