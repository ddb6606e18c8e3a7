import { Buffer } from 'node:buffer';

/** Reads a stream to its end, or gives nothing as soon as it passes `limit` bytes. */
export async function readLimited(
  stream: AsyncIterable<Uint8Array> | null,
  limit: number,
): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream ?? []) {
    size += chunk.length;
    if (size > limit) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
