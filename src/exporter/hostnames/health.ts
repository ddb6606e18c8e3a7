import { unique } from '../../base/lists.ts';
import { ENDPOINT_SLICE, isServing } from '../kinds/endpoint-slice.ts';
import type { Question, Related } from '../kinds/kind.ts';
import { SERVICE } from '../kinds/service.ts';
import type { HealthMode } from './host-annotations.ts';

export interface Judged {
  /** These are the Services that take the claim's traffic, each as `<namespace>/<name>`. */
  backends: readonly string[];
  /** These are the claim's addresses and load balancer hostnames. */
  values: readonly string[];
  health?: HealthMode | undefined;
}

type BackendState = 'serving' | 'not judged' | 'does not exist' | 'has no serving endpoint';

const BACKEND_STATE: Question<BackendState> = {
  name: 'backend',
  answer(key, related) {
    const service = related.get(SERVICE, key);
    if (!service) return related.isLeftOut(SERVICE, key) ? 'not judged' : 'does not exist';
    if (service.row.alias !== undefined) return 'not judged';
    return isServing(related.inGroup(ENDPOINT_SLICE, key)) ? 'serving' : 'has no serving endpoint';
  },
};

/** Says whether the Services that have an address in their load balancer's status are up. If not, it names one. */
const WAY_IN: Question<'up' | 'unknown' | { down: string }> = {
  name: 'way in',
  answer(address, related) {
    const keys = related.inGroup(SERVICE, address).map(({ key }) => key);
    if (keys.some((key) => isServing(related.inGroup(ENDPOINT_SLICE, key)))) return 'up';
    const [down] = keys.sort();
    return down ? { down } : 'unknown';
  },
};

/** Says why a claim cannot take traffic, or nothing if it can. */
export function faultOf({ backends, values, health = 'any' }: Judged, related: Related): string | undefined {
  return backendFault(backends, health, related) ?? wayInFault(values, related);
}

function backendFault(backends: readonly string[], health: HealthMode, related: Related): string | undefined {
  if (health === 'ignore') return undefined;
  const states = unique([...backends])
    .sort()
    .map((key) => ({ key, state: related.ask(BACKEND_STATE, key) }));
  if (health === 'any' && states.some(({ state }) => state === 'serving')) return undefined;
  const failed = states.find(({ state }) => state !== 'serving' && state !== 'not judged');
  return failed && `its backend Service ${failed.key} ${failed.state}`;
}

function wayInFault(values: readonly string[], related: Related): string | undefined {
  const ways = values.map((address) => related.ask(WAY_IN, address));
  if (ways.includes('up')) return undefined;
  const failed = ways.find((way) => typeof way === 'object');
  return failed && `the way in, Service ${failed.down}, has no serving endpoint`;
}
