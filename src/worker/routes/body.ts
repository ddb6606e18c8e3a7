import { gunzipSync } from 'node:zlib';
import { Problem, parseRequestJson } from '../../api/problem.ts';
import { MAX_BODY_BYTES } from '../../api/push.ts';
import { readLimited } from '../../base/bounded-input.ts';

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

/** Reads a request's body as JSON, which may be gzipped, within the limits on size and depth. An empty one is undefined. */
export async function readJsonBody(request: Request): Promise<unknown> {
  const encoding = request.headers.get('content-encoding')?.toLowerCase() ?? 'identity';
  if (encoding !== 'gzip' && encoding !== 'identity') {
    throw new Problem('unsupported-type', 'send the body as it is, or with Content-Encoding: gzip');
  }
  const sent = await readLimited(request.body, MAX_BODY_BYTES);
  if (!sent) throw tooLarge();
  return parseBody(sent, encoding);
}

export function parseBody(sent: Uint8Array, encoding: 'gzip' | 'identity'): unknown {
  if (sent.length === 0) return undefined;
  return parseRequestJson(new TextDecoder().decode(encoding === 'gzip' ? gunzip(sent) : sent), 'the body');
}
