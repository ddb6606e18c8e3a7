import { MAX_RANK } from '../../config/fields.ts';
import { canonicalProbe, PROBE_FORM } from '../../config/probe.ts';
import { isLabel } from '../../dns/name.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import { POLICIES, type Policy } from '../../snapshot/families/shared.ts';

import { quoted } from './fields.ts';
import type { Warn } from './kind.ts';

const EXPORT = 'kubedoh/export';
const POLICY = 'kubedoh/policy';
const PRIORITY = 'kubedoh/priority';
const WEIGHT = 'kubedoh/weight';
const DRAIN = 'kubedoh/drain';
const PROBE = 'kubedoh/probe';
export const HOSTNAME = 'kubedoh/hostname';
export const HEALTH = 'kubedoh/health';
export const IGNORE = 'kubedoh/ignore';
const OUR_ANNOTATIONS = [EXPORT, POLICY, PRIORITY, WEIGHT, DRAIN, PROBE, HOSTNAME, HEALTH, IGNORE];
const STATIC_IP = 'service.alpha.kubernetes.io/static-ip';
const LABEL = 'service.alpha.kubernetes.io/dns-label-name';
const AZURE_LABEL = 'service.beta.kubernetes.io/azure-dns-label-name';

export interface Annotations {
  exported: boolean | undefined;
  staticIp: boolean | undefined;
  label: string | undefined;
  policy: Policy | undefined;
  priority: number | undefined;
  weight: number | undefined;
  drained: true | undefined;
  probe: string | undefined;
}

/** Gives an annotation's value, or nothing if it is absent or bad. `parse` gets it in lower case, and as given. */
type ReadAnnotation = <Value>(
  name: string,
  expected: string,
  parse: (text: string, asGiven: string) => Value | undefined,
) => Value | undefined;

export function annotationReader({ metadata }: KubeObject, warn: Warn): ReadAnnotation {
  return (name, expected, parse) => {
    const given = metadata.annotations?.[name];
    if (given === undefined) return undefined;
    const text = typeof given === 'object' ? undefined : String(given).trim();
    const value = text === undefined ? undefined : parse(text.toLowerCase(), text);
    if (value === undefined) warn(`the annotation ${name} is ignored: ${quoted(given)} is not ${expected}`);
    return value;
  };
}

export function readFlag(read: ReadAnnotation, name: string): boolean | undefined {
  return read(name, '"true" or "false"', parseFlag);
}

export function readChoice<Choice extends string>(
  read: ReadAnnotation,
  name: string,
  choices: readonly Choice[],
): Choice | undefined {
  return read(name, `one of ${choices.join(', ')}`, (text) => choices.find((choice) => choice === text));
}

/** Reads the annotations that kubedoh knows. A bad one is ignored with a warning, and the rest still count. */
export function readAnnotations(object: KubeObject, warn: Warn): Annotations | undefined {
  const { annotations } = object.metadata;
  if (typeof annotations !== 'object' || annotations === null) return undefined;
  for (const name of Object.keys(annotations)) {
    if (!name.startsWith('kubedoh/') || OUR_ANNOTATIONS.includes(name)) continue;
    warn(`the annotation ${quoted(name)} is unknown: there are ${OUR_ANNOTATIONS.join(', ')}`);
  }

  const read = annotationReader(object, warn);
  const label = (name: string) => read(name, 'one DNS label', (text) => (isLabel(text) ? text : undefined));
  const rank = (name: string) => read(name, `a whole number from 0 to ${MAX_RANK}`, parseRank);

  return {
    exported: readFlag(read, EXPORT),
    staticIp: readFlag(read, STATIC_IP),
    label: label(LABEL) ?? label(AZURE_LABEL),
    policy: readChoice(read, POLICY, POLICIES),
    priority: rank(PRIORITY),
    weight: rank(WEIGHT),
    drained: readFlag(read, DRAIN) || undefined,
    probe: read(PROBE, PROBE_FORM, (_, asGiven) => canonicalProbe(asGiven)),
  };
}

function parseFlag(text: string): boolean | undefined {
  return text === 'true' || text === 'false' ? text === 'true' : undefined;
}

export function parseRank(text: string): number | undefined {
  return /^\d+$/.test(text) && Number(text) <= MAX_RANK ? Number(text) : undefined;
}
