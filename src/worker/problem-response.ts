import { Problem } from '../api/problem.ts';
import { logError } from './log.ts';

export function problemResponse(error: unknown, extraHeaders: Record<string, string> = {}): Response {
  if (!(error instanceof Problem)) logError('a request failed', error);
  const { document } = error instanceof Problem ? error : new Problem('internal', "see the Worker's log for the cause");
  return new Response(JSON.stringify(document), {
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
