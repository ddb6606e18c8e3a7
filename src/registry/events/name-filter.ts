import { wildcardsOver } from '../../dns/hostname.ts';
import { answeringClaims, LABEL_OWNERSHIP, LABELS } from '../../snapshot/families/labels.ts';
import type { Scope } from '../../snapshot/scope.ts';
import { NameDirectory, type NameKey, summaryOf } from '../names/directory.ts';
import type { State } from '../state.ts';
import type { StoredEvent } from './journal.ts';

/** These change the answer for every name that a cluster offers. */
const CLUSTER_WIDE = ['cluster.stale', 'cluster.active', 'cluster.drained', 'cluster.undrained', 'cluster.changed'];

/** Gives each `<service>.<namespace>` that a name could stand for. */
function servicesSpelledBy(name: string, { config }: NameDirectory): string[] {
  const labels = name.split('.');
  const isBalancer = name.endsWith(`.lb.${config.fleetDomain}`);
  const end = isBalancer ? labels.length - config.fleetDomain.split('.').length - 1 : labels.indexOf('svc', 2);
  if (end < 2) return labels.length === 2 ? [name] : [];
  const isFederated = end > 2 && config.federations.some((federation) => federation.name === labels[end - 1]);
  return (isFederated ? [end, end - 1] : [end]).map((at) => labels.slice(at - 2, at).join('.'));
}

/** Gives the keys of the fleet index that decide a name's answer, however the name is spelled. */
function keysBehind(name: string, directory: NameDirectory, now: number): NameKey[] {
  const keys: NameKey[] = [{ shape: 'hostname', key: name }];
  const zone = directory.zones.zoneOf(name);
  if (zone && !directory.describe({ shape: 'hostname', key: name })) {
    keys.push(...wildcardsOver(name, zone.domain).map((key) => ({ shape: 'hostname', key }) as const));
  }
  const services = servicesSpelledBy(name, directory);
  const [label = ''] = name.split('.');
  if (name === label || name.endsWith(`.app.${directory.config.fleetDomain}`)) {
    keys.push({ shape: 'label', key: label });
    const claims = directory.index.rowsAt(LABELS, label);
    services.push(...answeringClaims(claims, LABEL_OWNERSHIP.ownerAt(claims, now)).map(({ service }) => service));
  }
  for (const key of services) keys.push({ shape: 'export', key }, { shape: 'balancer', key });
  return keys;
}

/** Matches a name's own events and, while it exists, the changes to the config and to its clusters that bear on it. */
export function storyOf(state: State, name: string, scope: Scope): (event: StoredEvent) => boolean {
  const directory = new NameDirectory(state, scope);
  const keys = keysBehind(name, directory, state.clock.now());
  const names = new Set(keys.map((at) => (at.shape === 'label' ? directory.nameOf(at) : at.key)));
  const existing = keys.flatMap((at) => directory.describe(at) ?? []);
  const clusters = new Set(existing.flatMap((each) => summaryOf(each).clusters));
  const backends = keys.flatMap(({ shape, key }) => (shape === 'hostname' ? directory.backendsOf(key) : []));
  const drainsBackend = ({ type, name, cluster }: StoredEvent): boolean =>
    type.endsWith('drained') && backends.some((backend) => backend.service === name && backend.cluster === cluster);
  return (event) => {
    if (event.name !== undefined) return names.has(event.name) || drainsBackend(event);
    if (event.type.startsWith('config.')) return existing.length > 0;
    return CLUSTER_WIDE.includes(event.type) && clusters.has(event.cluster ?? '');
  };
}
