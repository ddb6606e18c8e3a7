// People who come from external-dns already steer their traffic, with settings that are meant for their DNS provider.

import { MAX_RANK } from '../../config/fields.ts';
import type { HostRow } from '../../snapshot/families/hostnames.ts';

import { parseRank } from '../kinds/annotations.ts';
import { quoted } from '../kinds/fields.ts';
import type { Warn } from '../kinds/kind.ts';

export type Steering = Pick<HostRow, 'policy' | 'priority' | 'weight' | 'set'>;

export interface ProviderSetting {
  /** This has no prefix, as in `aws-weight`. */
  name: string;
  /** A warning calls the setting by this. */
  title: string;
  value: unknown;
}

/** A claim with the default priority comes between these two. */
const PRIORITY_OF_ROLE = new Map([
  ['primary', 1],
  ['secondary', 1000],
]);

/** The names of the settings that choose among addresses. */
const STEERS = /weight|failover|geo|latency|routing|strategy|health-check|multi-value|^aws-region$/;

/**
 * Fills in an object's steering from Route 53's weight or failover role, unless it has a policy of kubedoh's. It warns
 * of any other such setting, because the traffic will not go where that says.
 */
export function withProviderSteering(own: Steering, settings: ProviderSetting[], warn: Warn): Steering {
  if (own.policy) return own;
  for (const { name, title } of settings) {
    if (name === 'aws-weight' || name === 'aws-failover' || !STEERS.test(name)) continue;
    warn(`${title} is not obeyed: steer with kubedoh/policy, which also ends this warning`);
  }

  function read<Value>(name: string, form: string, parse: (text: string) => Value | undefined): Value | undefined {
    const setting = settings.find((each) => each.name === name);
    const value = setting && parse(String(JSON.stringify(setting.value)).replace(/^"|"$/g, '').trim().toLowerCase());
    if (setting && value === undefined) warn(`${setting.title} is ignored: ${quoted(setting.value)} is not ${form}`);
    return value;
  }

  const priority = read('aws-failover', 'PRIMARY or SECONDARY', (text) => PRIORITY_OF_ROLE.get(text));
  if (priority !== undefined) return { ...own, policy: 'failover', priority: own.priority ?? priority };
  const weight = read('aws-weight', `a whole number from 0 to ${MAX_RANK}`, parseRank);
  if (weight === undefined) return own;
  const set = read('set-identifier', 'a text', (text) => text) || undefined;
  return { ...own, policy: 'weighted', weight: own.weight ?? weight, set };
}
