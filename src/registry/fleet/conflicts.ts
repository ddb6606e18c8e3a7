import type { Warning } from '../../snapshot/manifest.ts';
import { bySeniority, isHostname, labelOwner, outsideOf } from '../../snapshot/offers.ts';
import { type FleetFamilies, isSummary, namespaceOf, type SharedService } from '../../snapshot/rows.ts';
import type { State } from '../state.ts';

const MOVE_SHOWN_MS = 7 * 86_400_000;
const MAX_CLUSTERS_NAMED = 6;

export interface Conflict extends Warning {
  clusters: string[];
  unlessUpstream?: boolean;
  until?: number;
}

function objectOf(service: string): string {
  return `Service ${service.split('.').reverse().join('/')}`;
}

function disagreement(
  offers: SharedService[],
  topic: string,
  stance: (offer: SharedService) => string,
  outcome: string,
) {
  if (new Set(offers.map(stance)).size < 2) return [];
  const sides = [...Map.groupBy(offers, stance)].slice(0, MAX_CLUSTERS_NAMED).map(([value, same]) => {
    const more = same.length > MAX_CLUSTERS_NAMED ? ' and more' : '';
    return `${value.slice(0, 120)} in ${same
      .slice(0, MAX_CLUSTERS_NAMED)
      .map(({ cluster }) => cluster)
      .join(', ')}${more}`;
  });
  const message = `conflict: clusters disagree on ${topic} (${sides.join('; ')}): ${outcome}`;
  return [{ clusters: offers.map(({ cluster }) => cluster), message }];
}

function staticIpNotes({ cluster, moved, last, heldUntil }: SharedService): Omit<Conflict, 'object'>[] {
  const notes: Omit<Conflict, 'object'>[] = [];
  if (moved) {
    const message = `its static address changed from ${moved.from.join(', ')} to ${last?.join(', ')}`;
    notes.push({ clusters: [cluster], message, until: moved.at + MOVE_SHOWN_MS });
  }
  if (heldUntil) {
    const message = `its load balancer has no address: the static ${last?.join(', ')} answers until ${new Date(heldUntil).toISOString()}`;
    notes.push({ clusters: [cluster], message, until: heldUntil });
  }
  return notes;
}

export function serviceConflicts(service: string, rows: FleetFamilies['shared'][], now: number): Conflict[] {
  const offers = rows.filter(isSummary).sort(bySeniority);
  const exported = offers.filter((offer) => offer.exported);
  const oldestWins = 'the oldest, named first, wins';
  const portsOf = ({ ports }: SharedService): string =>
    ports.map(([name, protocol, port]) => `${name && `${name}:`}${port}/${protocol}`).join(' ') || 'none';
  const conflicts: Omit<Conflict, 'object'>[] = [
    ...disagreement(offers, 'kubedoh/policy', ({ policy }) => policy, oldestWins),
    ...disagreement(exported, 'being headless', ({ ips }) => (ips.length > 0 ? 'ClusterIP' : 'headless'), oldestWins),
    ...disagreement(offers, 'ports', portsOf, 'the name has them all'),
    ...offers.flatMap(staticIpNotes),
  ];
  const outside = new Set(offers.flatMap((offer) => outsideOf(offer, now)));
  if (outside.size > 1 && [...outside].some(isHostname)) {
    conflicts.push({
      clusters: offers.map(({ cluster }) => cluster),
      message: 'its load balancer hostnames cannot be merged with no upstream: the addresses answer, or else one CNAME',
      unlessUpstream: true,
    });
  }
  return conflicts.map((conflict) => ({ ...conflict, object: objectOf(service) }));
}

export function labelConflicts(label: string, claims: FleetFamilies['labels'][]): Conflict[] {
  const owner = labelOwner(claims);
  return claims
    .filter(({ service }) => namespaceOf(service) !== owner)
    .map(({ cluster, service }) => ({
      clusters: [cluster],
      object: objectOf(service),
      message: `conflict: the dns-label-name ${label} belongs to namespace ${owner}, so this claim is ignored`,
    }));
}

export function recordConflicts({ platform }: State, name: string, conflicts: Conflict[]): void {
  if (conflicts.length === 0) platform.sql('DELETE FROM conflicts WHERE name = ?', name);
  else {
    const upsert =
      'INSERT INTO conflicts VALUES (?, ?) ON CONFLICT DO UPDATE SET json = excluded.json WHERE json != excluded.json';
    platform.sql(upsert, name, JSON.stringify(conflicts));
  }
}

/** The conflicts that hold just now, by cluster. */
export function currentConflicts(state: State): Map<string, Warning[]> {
  const hasUpstream = state.get('meta').config.upstreams.length > 0;
  const byCluster = new Map<string, Warning[]>();
  for (const { json } of state.platform.sql<{ json: string }>('SELECT json FROM conflicts')) {
    for (const { clusters, object, message, unlessUpstream, until = Infinity } of JSON.parse(json) as Conflict[]) {
      if ((unlessUpstream && hasUpstream) || until <= state.clock.now()) continue;
      const warning = { object, message };
      for (const id of clusters) if (!byCluster.get(id)?.push(warning)) byCluster.set(id, [warning]);
    }
  }
  return byCluster;
}
