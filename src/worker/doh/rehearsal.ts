import type { Clock } from '../../base/clock.ts';
import { defaultResolverConfig } from '../../config/resolver.ts';
import { Type } from '../../dns/codes.ts';
import { encodeReply } from '../../dns/encode-reply.ts';
import { encodeQuery, parseQuery } from '../../dns/query.ts';
import { Reader } from '../../reader/reader.ts';
import { Caller } from '../../resolver/caller.ts';
import type { CatalogView } from '../../resolver/catalog-view.ts';
import { KV_FORMAT } from '../../snapshot/formats.ts';
import type { Facts } from '../../snapshot/manifest.ts';
import { blobOf, shardEntryOf, writeShards } from '../../snapshot/partition.ts';

/** Start-up allows no timers and no randomness. */
const STOPPED_CLOCK: Clock = { now: () => 0, random: () => 0, after: () => () => {} };

export const MADE_UP_FACTS: Facts = {
  domains: ['cluster.local'],
  domainSource: '',
  places: [],
  network: 'default',
  routable: 'pods',
  pods: 'disabled',
  ttl: 0,
};

/**
 * Answers one made-up query with a reader that is then thrown away. V8 compiles a function when it is first called,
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
  const replies = [{ catalog }, ...[manifest, ...shards].map(({ text }) => ({ result: text }))];
  const reader = new Reader({
    clock: STOPPED_CLOCK,
    readKv: async () => null,
    callRegistry: async () => replies.shift() ?? {},
    log() {},
  });
  const background = { waitUntil() {} };
  const view = (await reader.catalog.current(background)) as CatalogView;
  const query = parseQuery(encodeQuery({ name: 'a.b.svc.cluster.local', type: Type.A }));
  const reply = await reader.answer(view, new Caller(), query, { askedAt: 0, background });
  // Shuffling takes randomness.
  encodeReply(query, { ...reply, answers: reply.rrset, rrset: [] }, false);
}
