import { Buffer } from 'node:buffer';
import { fairShare } from '../base/fair-share.ts';
import { MAX_WARNING_LENGTH, MAX_WARNINGS, MAX_WARNINGS_BYTES } from './limits.ts';
import type { Warning } from './manifest.ts';

/** Every warning counts as at least this large, so that the limit on bytes also limits their number. */
const LEAST_WARNING_BYTES = Math.floor(MAX_WARNINGS_BYTES / MAX_WARNINGS);

/**
 * Chooses the warnings that are shown for a cluster, and keeps their order. Each namespace has an equal share of the
 * room, and fills it with those of its warnings that come first.
 */
export function warningsThatFit(warnings: Warning[]): Warning[] {
  const numbered = warnings.map((whole, at) => {
    const warning = shortened(whole);
    return { warning, at, bytes: Math.max(LEAST_WARNING_BYTES, Buffer.byteLength(JSON.stringify(warning))) };
  });
  const kept = fairShare(numbered, MAX_WARNINGS_BYTES, {
    levels: [({ warning }) => namespaceInTitle(warning.object)],
    sizeOf: ({ bytes }) => bytes,
    compare: (a, b) => a.at - b.at,
    leastShare: LEAST_WARNING_BYTES,
  });
  return kept.sort((a, b) => a.at - b.at).map(({ warning }) => warning);
}

/** `Service shop/web` gives `shop`. The objects that lie in no namespace all give ''. */
export function namespaceInTitle(title: string): string {
  const [, namespace = ''] = /^\S+ ([^/]*)\//.exec(title) ?? [];
  return namespace;
}

function shortened({ object, message }: Warning): Warning {
  return { object: object.slice(0, MAX_WARNING_LENGTH), message: message.slice(0, MAX_WARNING_LENGTH) };
}
