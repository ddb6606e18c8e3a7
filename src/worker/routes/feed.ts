// An isolate's part in the feed: it checks the caller, and adds what only it can know.

import type { FeedReply, FeedRequest } from '../../api/feed.ts';
import { Problem } from '../../api/problem.ts';
import { FIRST_ADMIN } from '../../registry/roles.ts';
import type { Subscriber } from '../../registry/store/platform.ts';
import { placeOfClient } from '../client-place.ts';
import { SUBSCRIBER_HEADER } from '../env.ts';
import { logError } from '../errors.ts';
import { registryStub } from '../isolate.ts';
import type { RequestContext } from './caller.ts';

/** The Registry cannot tell when the first admin token has been replaced, so a socket that it opened must be renewed. */
const FIRST_ADMIN_SOCKET_MS = 3_600_000;

export async function openFeed(c: RequestContext): Promise<Response> {
  if (c.req.header('upgrade')?.toLowerCase() !== 'websocket') {
    throw new Problem('invalid', 'this route takes only a WebSocket: without one, POST to /v1/feed/changes');
  }
  const { grant, credential } = c.var;
  const now = Date.now();
  const validUntil = grant === FIRST_ADMIN ? now + FIRST_ADMIN_SOCKET_MS : grant.expiresAt;
  const subscriber: Subscriber = { credential, validUntil, calledAt: now };
  const headers = { upgrade: 'websocket', [SUBSCRIBER_HEADER]: encodeURIComponent(JSON.stringify(subscriber)) };
  return registryStub(c.env)
    .fetch('https://registry/', { headers })
    .catch((error) => {
      logError('the Registry did not answer', error);
      throw new Problem('unavailable', 'the Registry did not answer: try again shortly');
    });
}

export async function readFeed(c: RequestContext, request: FeedRequest): Promise<FeedReply> {
  return { ...(await c.var.callRegistry('readFeed', request)), place: placeOfClient(c.req.raw, c.env) };
}
