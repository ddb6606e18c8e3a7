import { Problem } from '../api/problem.ts';
import { messageOf } from '../base/errors.ts';
import { printable } from '../base/quoting.ts';
import { isoTime } from '../base/time.ts';

/** A message is not repeated for this long, because in an outage every request fails in the same way. */
const REPEAT_AFTER_MS = 10_000;
const loggedAt = new Map<string, number>();

/** Logs one line of JSON. `message` is a constant; URLs and tokens are cut from the cause. */
export function logError(message: string, error: unknown): void {
  const now = Date.now();
  if (now - (loggedAt.get(message) ?? 0) < REPEAT_AFTER_MS) return;
  loggedAt.set(message, now);
  const cause = messageOf(error).replace(/https?:\/\/\S+|kdh_[-\w]+|eyJ[-\w.]+/g, '[redacted]');
  console.error(printable(JSON.stringify({ level: 'error', time: isoTime(now), msg: message, cause })));
}

/** Turns any error into an RFC 9457 response. Only a `Problem` is shown to the caller, and the rest are logged. */
export function problemResponse(error: unknown, extraHeaders: Record<string, string> = {}): Response {
  if (!(error instanceof Problem)) logError('a request failed', error);
  const { document } = error instanceof Problem ? error : new Problem('internal', "see the Worker's log for the cause");
  return new Response(printable(JSON.stringify(document)), {
    status: document.status,
    headers: {
      'content-type': 'application/problem+json',
      'cache-control': 'no-store',
      'x-content-type-options': 'nosniff',
      ...(document.status === 401 && { 'www-authenticate': 'Bearer realm="kubedoh"' }),
      ...(document.code === 'unavailable' && { 'retry-after': '2' }),
      ...extraHeaders,
    },
  });
}
