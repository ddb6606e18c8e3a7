import type { NameClaim, SharedNameDetail, SharedNameSummary } from '../api/names.ts';
import type { ProbeInfo } from '../api/probe-info.ts';
import { sightLines } from '../api/probe-info.ts';
import { shortList } from '../base/lists.ts';
import { columns, counted } from './output.ts';

// The text that `kubedoh names` prints.

/** A longer list would push the other columns off the screen. `-o json` has it whole. */
const MAX_ITEMS_IN_CELL = 6;

function cell(items: string[]): string | null {
  return shortList(items, MAX_ITEMS_IN_CELL, ',') || null;
}

function ownersOf(name: SharedNameSummary): string | null {
  return cell(name.static ? ['(config)', ...name.owners] : name.owners);
}

function unhealthyClusters({ clusters, healthyClusters }: SharedNameSummary): string[] {
  return clusters.filter((cluster) => !healthyClusters.includes(cluster));
}

function noteOn({ inNoZone, reservedUntil, ignoredClaims, drainedClusters, waiting }: SharedNameSummary): string {
  if (inNoZone) return 'in no host zone';
  const notes = [];
  if (drainedClusters.length > 0) notes.push(`drained in ${cell(drainedClusters)}`);
  if (reservedUntil) notes.push(`reserved until ${reservedUntil}`);
  if (waiting) notes.push('waits for names allow');
  if (ignoredClaims > 0) notes.push(counted({ 'ignored claims': ignoredClaims }));
  return notes.join('; ');
}

export function nameTable(names: SharedNameSummary[]): string {
  const rows = names.map((name) => [
    name.name,
    name.kind,
    ownersOf(name),
    cell(name.healthyClusters),
    cell(unhealthyClusters(name)),
    noteOn(name),
  ]);
  return columns([['NAME', 'KIND', 'OWNER', 'HEALTHY', 'UNHEALTHY', 'NOTE'], ...rows]);
}

function claimTable(claims: NameClaim[]): string {
  const rows = claims.map(({ cluster, object, type, values, state, reason }) => [
    cluster,
    object,
    type ? `${type} ${cell(values)}` : cell(values),
    reason ? `${state}: ${reason}` : state,
  ]);
  return columns([['CLUSTER', 'OBJECT', 'VALUES', 'STATE'], ...rows]);
}

function probeTable(probes: ProbeInfo[]): string {
  const rows = probes.flatMap((info) =>
    sightLines(info).map((line, at) =>
      at === 0 ? [info.cluster, info.probe, info.verdict, line] : ['', '', '', line],
    ),
  );
  return columns([['CLUSTER', 'PROBE', 'VERDICT', 'SEEN FROM'], ...rows]);
}

export function nameDetails(detail: SharedNameDetail): string {
  const { name, kind, zone, reservedUntil, records, claims, taken } = detail;
  const facts = [
    ['Name:', name],
    ['Kind:', kind],
    ['Owner:', ownersOf(detail)],
    ['Healthy:', detail.healthyClusters.join(', ') || null],
  ];
  if (kind === 'hostname') facts.push(['Host zone:', zone ?? 'none: add its domain to hostZones to serve it']);
  if (reservedUntil) facts.push(['Reserved:', `until ${reservedUntil}; kubedoh names release ends that now`]);
  for (const { type, values } of records) facts.push(['Record:', `${type} ${values.join(', ')}`]);

  const parts = [columns(facts)];
  if (claims.length > 0) parts.push(claimTable(claims));
  if (detail.probes.length > 0) parts.push(probeTable(detail.probes));
  if (taken.length > 0) parts.push(`Others have taken these names from the wildcard:\n${nameTable(taken)}`);
  if (detail.takenIsPartial) parts.push('More names may be taken from it: kubedoh names list finds them all.');
  return parts.join('\n\n');
}
