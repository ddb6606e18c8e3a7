import type { Readable } from 'node:stream';
import { MAX_BODY_BYTES } from '../../api/push.ts';

const MAX_UNFINISHED = 2048;
const MAX_UNFINISHED_BYTES = 64 * 2 ** 20;
/** This lets the largest body arrive at 40 KB a second. */
export const REQUEST_TIMEOUT_MS = 30_000;

interface Upload {
  stream: Readable;
  bytes: number;
  timer: NodeJS.Timeout;
}

/**
 * Collects the bodies of requests, so that workerd never waits for a client. When too many are unfinished the oldest is
 * cut off, so clients that never finish cannot keep out those that do.
 */
export class Uploads {
  readonly #unfinished = new Set<Upload>();
  readonly #timeoutMs: number;
  #bytes = 0;

  constructor(timeoutMs = REQUEST_TIMEOUT_MS) {
    this.#timeoutMs = timeoutMs;
  }

  /** Calls `done` with the whole body, or with nothing if it is too large. A stream that is cut off gets no call. */
  read(stream: Readable, done: (body: Buffer | undefined) => void): void {
    const chunks: Buffer[] = [];
    const upload: Upload = { stream, bytes: 0, timer: setTimeout(() => this.#cutOff(upload), this.#timeoutMs) };
    this.#unfinished.add(upload);
    this.#makeRoom();

    stream.on('data', (chunk: Buffer) => {
      if (!this.#unfinished.has(upload)) return;
      chunks.push(chunk);
      upload.bytes += chunk.length;
      this.#bytes += chunk.length;
      if (upload.bytes <= MAX_BODY_BYTES) return this.#makeRoom();
      this.#forget(upload);
      done(undefined);
    });
    stream.on('end', () => this.#forget(upload) && done(Buffer.concat(chunks)));
    // Node ends the body of an HTTP/2 stream that its client has reset, as if it were whole.
    for (const event of ['aborted', 'close']) stream.on(event, () => this.#forget(upload));
  }

  #makeRoom(): void {
    for (const oldest of this.#unfinished) {
      if (this.#unfinished.size <= MAX_UNFINISHED && this.#bytes <= MAX_UNFINISHED_BYTES) return;
      this.#cutOff(oldest);
    }
  }

  #cutOff(upload: Upload): void {
    this.#forget(upload);
    upload.stream.destroy(new Error('the request took too long'));
  }

  /** Says whether the upload was still unfinished. */
  #forget(upload: Upload): boolean {
    if (!this.#unfinished.delete(upload)) return false;
    clearTimeout(upload.timer);
    this.#bytes -= upload.bytes;
    return true;
  }
}
