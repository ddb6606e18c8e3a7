// The operations with which a replica keeps its copy.

import type { BlobsReply, BlobsRequest, FeedReply, FeedRequest } from '../../api/feed.ts';
import type { Scope } from '../../fleet/scope.ts';
import { blobKey, versionOf } from '../../snapshot/catalog.ts';
import { reportIdOf } from '../probes/verdicts.ts';
import type { Grant } from '../roles.ts';
import type { State } from '../store/state.ts';
import { feedUpdate } from './history.ts';

/** A reply stops at the blob that takes it past this size, so that a large copy does not hold up pushes. */
const FULL_REPLY_BYTES = 512 * 1024;

export function readFeed(state: State, { have, name }: FeedRequest, _: Scope, grant: Grant | undefined): FeedReply {
  return {
    ...feedUpdate(state, have),
    home: grant?.cluster ?? null,
    reportId: grant && reportIdOf(state, grant, name),
  };
}

export function readFeedBlobs(state: State, { blobs }: BlobsRequest): BlobsReply {
  const texts: (string | null)[] = [];
  let bytes = 0;
  for (const { dataset, hash } of blobs) {
    if (bytes > FULL_REPLY_BYTES) break;
    const text = state.blobs.text(blobKey(dataset, hash)) ?? null;
    texts.push(text);
    bytes += text?.length ?? 0;
  }
  return { version: versionOf(state.get('meta')), texts };
}
