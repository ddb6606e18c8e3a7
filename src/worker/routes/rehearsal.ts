import { gzipSync } from 'node:zlib';
import * as push from '../../api/push.ts';
import { checkManifest, checkShard, prepareShardChecks } from '../../api/push-checks.ts';
import { validRequest } from '../../api/requests.ts';
import { PUSH_FORMAT } from '../../snapshot/formats.ts';
import { type Blob, blobOf, shardEntryOf, writeShards } from '../../snapshot/partition.ts';
import { MADE_UP_FACTS } from '../doh/rehearsal.ts';
import { app } from './app.ts';
import { parseBody } from './body.ts';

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

/** Does for a push what `doh/rehearsal.ts` does for a query. Start-up allows no streams, so bodies bypass the routes. */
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
