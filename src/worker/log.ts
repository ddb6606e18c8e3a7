import { messageOf } from '../base/errors.ts';

/** In an outage every request fails in the same way. */
const REPEAT_AFTER_MS = 10_000;
const loggedAt = new Map<string, number>();

/** Logs one line of JSON. `message` is a constant; URLs and tokens are cut from the cause. */
export function logError(message: string, error: unknown): void {
  const now = Date.now();
  if (now - (loggedAt.get(message) ?? 0) < REPEAT_AFTER_MS) return;
  loggedAt.set(message, now);
  const cause = messageOf(error).replace(/https?:\/\/\S+|kdh_[-\w]+|eyJ[-\w.]+/g, '[redacted]');
  console.error(JSON.stringify({ level: 'error', time: new Date(now).toISOString(), msg: message, cause }));
}
