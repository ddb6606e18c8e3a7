import { createInterface } from 'node:readline';
import { Transient } from '../node/http.ts';
import { type KubeClient, KubeError } from './client.ts';

/** A watch that is accepted may still be ended at once with 410. */
const PROBATION_MS = 100;

export interface WatchEvent {
  type: string;
  object: KubeObject & { code?: number; message?: string };
}

interface WatchRequest {
  path: string;
  version: string;
  /** The API server ends the watch after this long, so one that stays silent for much longer is dead. */
  seconds: number;
  onEstablished(): void;
  onEvent(event: WatchEvent): void;
}

/** The connection stayed open, but nothing came through it when something should have. */
export class SilentWatch extends Transient {}

/** The API server had accepted the watch, and the connection then broke. */
export class CutWatch extends Transient {}

/** Follows one watch request to its end, and says whether it lasted its full time. */
export async function followWatch(client: KubeClient, request: WatchRequest): Promise<boolean> {
  const { path, version, seconds, onEstablished, onEvent } = request;
  const query = new URLSearchParams({
    watch: '1',
    allowWatchBookmarks: 'true',
    resourceVersion: version,
    timeoutSeconds: String(seconds),
  });
  const fullTimeMs = seconds * 1000;
  const startedAt = performance.now();
  let lastLineAt = startedAt;
  const response = await client.open(`${path}?${query}`, { silenceMs: fullTimeMs * 1.5 + 1000 });
  const probation = setTimeout(onEstablished, PROBATION_MS);
  try {
    for await (const line of createInterface({ input: response })) {
      lastLineAt = performance.now();
      if (!line) continue;
      const event = JSON.parse(line) as WatchEvent;
      const { code = 500, message = 'the watch failed' } = event.object;
      if (event.type === 'ERROR') throw new KubeError(code, message);
      onEvent(event);
    }
  } catch (error) {
    if (error instanceof KubeError) throw error;
    const isSilent = performance.now() - lastLineAt > fullTimeMs * 1.5;
    throw isSilent ? new SilentWatch('the connection went silent') : new CutWatch('the connection broke');
  } finally {
    clearTimeout(probation);
    if (!response.complete) response.destroy();
  }
  const lastedMs = performance.now() - startedAt;
  // A proxy that hangs up at once must not be hammered.
  if (lastedMs < PROBATION_MS) throw new CutWatch('the watch ended as soon as it began');
  return lastedMs >= fullTimeMs - PROBATION_MS;
}

/** An object as it comes, with only its name checked. */
export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: {
    name: string;
    namespace?: string;
    uid?: string;
    resourceVersion?: string;
    creationTimestamp?: unknown;
    labels?: Record<string, string> | null;
    annotations?: Record<string, unknown> | null;
  };
  [field: string]: unknown;
}
