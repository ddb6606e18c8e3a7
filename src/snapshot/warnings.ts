// Warnings and events are stored as sentences, and read later by tokens that may see only some namespaces. So a stored
// sentence carries a list of the places at which it names a namespace or one of its objects.

import { Buffer } from 'node:buffer';
import { z } from 'zod';
import { fairShare } from '../base/fair-share.ts';
import { MAX_WARNING_LENGTH, MAX_WARNINGS, MAX_WARNINGS_BYTES } from './limits.ts';
import { serviceObject } from './rows.ts';

/** A part of a message that only those who may see `namespace` are shown. The others read `otherwise`. */
export const mention = z.strictObject({
  from: z.int().min(0),
  to: z.int().min(0),
  namespace: z.string().max(MAX_WARNING_LENGTH),
  otherwise: z.string().max(MAX_WARNING_LENGTH),
});

export type Mention = z.output<typeof mention>;

export interface Wording {
  message: string;
  mentions: Mention[];
}

/**
 * Joins words and wordings, and keeps track of where the mentions end up.
 *
 * @example
 * say`the name belongs to ${namespaceNamed('shop')}`;
 */
export function say(words: TemplateStringsArray, ...values: (string | number | Wording)[]): Wording {
  const wording: Wording = { message: words[0] ?? '', mentions: [] };
  for (const [at, value] of values.entries()) {
    const offset = wording.message.length;
    const { message, mentions } = typeof value === 'object' ? value : { message: String(value), mentions: [] };
    wording.mentions.push(...mentions.map((each) => ({ ...each, from: each.from + offset, to: each.to + offset })));
    wording.message += message + words[at + 1];
  }
  return wording;
}

function mentioning(namespace: string, message: string, otherwise: string): Wording {
  return { message, mentions: [{ from: 0, to: message.length, namespace, otherwise }] };
}

export function namespaceNamed(namespace: string): Wording {
  return mentioning(namespace, `namespace ${namespace}`, 'another namespace');
}

/** `object` is a title such as `Ingress shop/web`. */
export function objectNamed({ object, namespace }: { object: string; namespace: string }, what = 'an object'): Wording {
  return mentioning(namespace, object, `${what} in another namespace`);
}

/** `key` is `<service>.<namespace>`. */
export function serviceNamed(key: string): Wording {
  return objectNamed(serviceObject(key), 'a Service');
}

/** Something that a cluster's operators should know about one of its objects. */
export interface Warning {
  /** This is a title such as `Service shop/web`. */
  object: string;
  message: string;
  /** This is the namespace of the object, or '' if it lies in none. */
  namespace: string;
  mentions?: Mention[] | undefined;
}

/** A warning as it was stored or pushed. `currentWarning` fills in what an earlier format lacks. */
export type StoredWarning = Omit<Warning, 'namespace'> & { namespace?: string | undefined };

export function clusterWarning(id: string, message: string): Warning {
  return { object: `Cluster ${id}`, message, namespace: '' };
}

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
    levels: [({ warning }) => warning.namespace],
    sizeOf: ({ bytes }) => bytes,
    compare: (a, b) => a.at - b.at,
    leastShare: LEAST_WARNING_BYTES,
  });
  return kept.sort((a, b) => a.at - b.at).map(({ warning }) => warning);
}

function shortened({ object, message, namespace, mentions }: Warning): Warning {
  const cut = (text: string): string => text.slice(0, MAX_WARNING_LENGTH);
  const kept = mentions?.map((each) => ({ ...each, namespace: cut(each.namespace) }));
  return { object: cut(object), message: cut(message), namespace: cut(namespace), mentions: kept };
}
