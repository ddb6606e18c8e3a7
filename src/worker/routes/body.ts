import { gunzipSync } from 'node:zlib';
import type { MiddlewareHandler } from 'hono';
import { Problem } from '../../api/problem.ts';
import { MAX_BODY_BYTES } from '../../api/push.ts';
import { MAX_NESTING, nestsTooDeeply } from '../../base/nesting.ts';
import { readLimited } from '../../base/read-limited.ts';

function tooLarge(): Problem {
  return new Problem('too-large', `the body is over the limit of ${MAX_BODY_BYTES} bytes, after decompression too`);
}

function gunzip(compressed: Uint8Array): Uint8Array {
  try {
    // Unlike DecompressionStream, this stops at the limit instead of inflating a whole chunk first.
    return gunzipSync(compressed, { maxOutputLength: MAX_BODY_BYTES });
  } catch (error) {
    throw error instanceof RangeError ? tooLarge() : new Problem('invalid', 'the body is not valid gzip');
  }
}

/** Hands on a body that is decompressed, and bounded in size and depth. */
export const limitedJsonBody: MiddlewareHandler = async (c, next) => {
  const encoding = c.req.header('content-encoding')?.toLowerCase() ?? 'identity';
  if (encoding !== 'gzip' && encoding !== 'identity') {
    throw new Problem('unsupported-type', 'send the body as it is, or with Content-Encoding: gzip');
  }
  const sent = await readLimited(c.req.raw.body, MAX_BODY_BYTES);
  if (!sent) throw tooLarge();
  const text = new TextDecoder().decode(encoding === 'gzip' ? gunzip(sent) : sent);
  if (nestsTooDeeply(text)) throw new Problem('invalid', `the body nests more than ${MAX_NESTING} levels deep`);
  c.req.raw = new Request(c.req.url, {
    method: c.req.method,
    headers: { 'content-type': 'application/json' },
    body: text,
  });
  await next();
};
