import { isLabel } from '../../dns/name.ts';
import { MAX_RANK } from '../../snapshot/limits.ts';
import { POLICIES, type Policy } from '../../snapshot/shared-service.ts';
import { quoted } from './fields.ts';
import type { KubeObject, Warn } from './kind.ts';

const EXPORT = 'kubedoh/export';
const POLICY = 'kubedoh/policy';
const PRIORITY = 'kubedoh/priority';
const WEIGHT = 'kubedoh/weight';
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
}

/** Reads the annotations that kubedoh knows. A bad one is ignored with a warning, and the rest still count. */
export function readAnnotations({ metadata }: KubeObject, warn: Warn): Annotations | undefined {
  const annotations = metadata.annotations;
  if (typeof annotations !== 'object' || annotations === null) return undefined;
  for (const name of Object.keys(annotations)) {
    if (!name.startsWith('kubedoh/') || [EXPORT, POLICY, PRIORITY, WEIGHT].includes(name)) continue;
    warn(`the annotation ${quoted(name)} is unknown: there are ${EXPORT}, ${POLICY}, ${PRIORITY} and ${WEIGHT}`);
  }

  function read<Value>(name: string, expected: string, parse: (text: string) => Value | undefined): Value | undefined {
    const given = annotations?.[name];
    if (given === undefined) return undefined;
    const value = typeof given === 'object' ? undefined : parse(String(given).trim().toLowerCase());
    if (value === undefined) warn(`the annotation ${name} is ignored: ${quoted(given)} is not ${expected}`);
    return value;
  }
  const flag = (name: string) => read(name, '"true" or "false"', parseFlag);
  const label = (name: string) => read(name, 'one DNS label', (text) => (isLabel(text) ? text : undefined));
  const rank = (name: string) => read(name, `a whole number from 0 to ${MAX_RANK}`, parseRank);

  return {
    exported: flag(EXPORT),
    staticIp: flag(STATIC_IP),
    label: label(LABEL) ?? label(AZURE_LABEL),
    policy: read(POLICY, `one of ${POLICIES.join(', ')}`, (text) => POLICIES.find((policy) => policy === text)),
    priority: rank(PRIORITY),
    weight: rank(WEIGHT),
  };
}

function parseFlag(text: string): boolean | undefined {
  return text === 'true' || text === 'false' ? text === 'true' : undefined;
}

function parseRank(text: string): number | undefined {
  return /^\d+$/.test(text) && Number(text) <= MAX_RANK ? Number(text) : undefined;
}
