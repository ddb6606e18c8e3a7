// The feed, by which a proxy or a name server keeps a copy of the fleet's data. It is the same over HTTP and over a
// WebSocket, on which the Registry also sends each change unasked.

import { z } from 'zod';
import { label } from '../config/fields.ts';
import type { CatalogVersion } from '../snapshot/catalog.ts';
import { catalogVersion, FLEET } from '../snapshot/catalog.ts';
import { hash } from './push.ts';

/** This rises whenever a replica of an earlier release would draw a wrong answer from the feed. */
export const FEED_FORMAT = 1;

export const FEED_SOCKET_PATH = '/v1/feed';
/** The platform answers this message with a `pong`, and does not wake the Registry for it. */
export const PING = 'ping';
export const MAX_BLOBS_PER_READ = 64;

export const replicaName = z
  .string()
  .regex(/^[-\w.]{1,100}$/)
  .describe('Lists call the replica this.');

export const feedRequest = z.object({
  name: replicaName,
  have: catalogVersion.optional().describe('The latest version of the catalog that the replica has been sent.'),
  holds: catalogVersion.optional().describe('The version that it answers from, of which it has every blob.'),
});

const feedUpdate = z.object({
  format: z.int(),
  version: catalogVersion,
  catalog: z.string().optional().describe('The whole catalog, as JSON.'),
  changes: z.string().optional().describe('What has changed in the catalog since `from`, as JSON.'),
  from: catalogVersion.optional(),
});

export const feedReply = feedUpdate.extend({
  home: z.string().nullable().describe("The token's cluster."),
  reportId: z.string().optional().describe("The id of this replica's report on its probes, if the Registry has one."),
  place: z
    .object({ latitude: z.number(), longitude: z.number() })
    .optional()
    .describe('Where Cloudflare places the request.'),
});

export const blobsRequest = z.object({
  blobs: z.array(z.object({ dataset: z.union([z.literal(FLEET), label]), hash })).max(MAX_BLOBS_PER_READ),
});

export const blobsReply = z.object({
  version: catalogVersion,
  texts: z
    .array(z.string().nullable())
    .describe('As many as fit in a reply, in order. One that is not stored is null.'),
});

export const replicaInfo = z.object({
  name: z.string(),
  site: z.string().describe("The cluster of the replica's token, or else the token."),
  transport: z.enum(['socket', 'polling']),
  version: z.int().nullable().describe('The version of the catalog that it answers from. It is null until it has one.'),
  behindSeconds: z.number().describe('How long it has lacked a change. This is 0 while it has them all.'),
  isBehind: z.boolean().describe('Whether that is long enough to be a fault.'),
});

export type FeedRequest = z.output<typeof feedRequest>;
export type FeedUpdate = z.output<typeof feedUpdate>;
export type FeedReply = z.output<typeof feedReply>;
export type BlobsRequest = z.output<typeof blobsRequest>;
export type BlobsReply = z.output<typeof blobsReply>;
export type ReplicaInfo = z.output<typeof replicaInfo>;

/** These operations may be called over the socket. */
export const FEED_OPERATIONS = ['readFeed', 'readFeedBlobs', 'reportProbes'] as const;
export type FeedOperation = (typeof FEED_OPERATIONS)[number];

export const socketCall = z.object({ id: z.int(), operation: z.enum(FEED_OPERATIONS), input: z.unknown() });

/** What the Registry sends on a socket. */
export type FeedMessage =
  | { pong: CatalogVersion }
  | { update: FeedUpdate }
  | { id: number; result: unknown }
  /** Only a request that comes by way of an isolate shows that exporters could get through, so this asks for one. */
  | { pollOverHttp: true };
