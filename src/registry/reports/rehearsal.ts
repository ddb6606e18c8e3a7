// Tells what a drain or a removal would do, by asking the resolver each affected name before and after it.

import type { ForCluster } from '../../api/admin.ts';
import type { Move, RehearsalPage, RehearsalQuery, RehearsedName } from '../../api/rehearsal.ts';
import { parentsOf } from '../../dns/hostname.ts';
import { drainOf } from '../../fleet/health.ts';
import type { JudgedClaim } from '../../fleet/offers.ts';
import type { Scope } from '../../fleet/scope.ts';
import type { SharedName } from '../../fleet/shared-names.ts';
import type { CatalogView } from '../../resolver/catalog-view.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { clusterOf } from '../commands/clusters.ts';
import { offeredTarget } from '../commands/drain-targets.ts';
import { NameDirectory } from '../index/directory.ts';
import type { State } from '../store/state.ts';
import { listSharedNames } from './names.ts';
import { SnapshotReader, WhatIf } from './what-if.ts';

/** Queries and pushes wait while a page is made, so it ends with the name that takes it past either of these. */
const LOOKUPS_PER_PAGE = 2000;
const BUCKETS_PER_PAGE = 256;

interface Rehearsal {
  cluster: Cluster;
  before: WhatIf;
  after: WhatIf;
}

export function rehearse(state: State, request: ForCluster<RehearsalQuery>, scope: Scope): Promise<RehearsalPage> {
  const cluster = clusterOf(state, request.cluster);
  const directory = new NameDirectory(state);
  const snapshots = new SnapshotReader(state.blobs);
  const fleetWith = (clusters: Cluster[]): WhatIf => new WhatIf(state, directory.index, snapshots, clusters);
  const changed = changedCluster(state, directory, cluster, request);
  const rehearsal = {
    cluster,
    before: fleetWith(state.all('cluster')),
    after: fleetWith(state.all('cluster').flatMap((each) => (each === cluster ? changed : each))),
  };

  // A cursor is that of the list of names, and how many of that list's page have been rehearsed.
  const [section, position, done = '0'] = (request.after ?? '0-0').split('-');
  const listCursor = `${section}-${position}`;
  const { names, next } = listSharedNames(state, { search: '', after: listCursor }, scope);
  const found = names.slice(Number(done)).map(({ name }) => directory.find(name));

  async function makePage(): Promise<RehearsalPage> {
    // The transaction ends first, since the resolver cannot be cut into slices.
    await undefined;
    const rehearsed: RehearsedName[] = [];
    let lookups = 0;
    for (const [at, name] of found.entries()) {
      if (!name || !mayChange(name, rehearsal)) continue;
      if (lookups >= LOOKUPS_PER_PAGE || snapshots.bucketsRead >= BUCKETS_PER_PAGE) {
        return { names: rehearsed, next: `${listCursor}-${Number(done) + at}` };
      }
      const homeGroups = homesAlike(name, rehearsal.after.view);
      // A look-up costs more with each cluster that offers the name.
      lookups += 2 * homeGroups.length * Math.ceil(name.claims.length / 8);
      rehearsed.push(...(await rehearseName(name, homeGroups, rehearsal)));
    }
    return { names: rehearsed, next: next && `${next}-0` };
  }
  return makePage();
}

/** Gives the cluster as it would be, or none if it would be removed. */
function changedCluster(
  state: State,
  directory: NameDirectory,
  cluster: Cluster,
  { action, name }: RehearsalQuery,
): Cluster[] {
  if (action === 'remove') return [];
  if (name === undefined) return [{ ...cluster, drained: true }];
  const target = offeredTarget(state, directory, name, cluster);
  return [{ ...cluster, drainedNames: [...(cluster.drainedNames ?? []), target] }];
}

function leadsToOwnName({ claims }: SharedName, { dnsZones }: CatalogView): boolean {
  const isOurs = (value: string): boolean => [value, ...parentsOf(value)].some((domain) => dnsZones.has(domain));
  return claims.some(({ values }) => values.some(isOurs));
}

/** A name changes if the cluster's own claim does, or if any claim leads to another of kubedoh's names. */
function mayChange(name: SharedName, { cluster, after }: Rehearsal): boolean {
  if (leadsToOwnName(name, after.view)) return true;
  const isOwn = (claim: JudgedClaim): boolean => claim.cluster.id === cluster.id;
  if (!name.claims.some(isOwn)) return false;
  return !after.view.clusters.has(cluster.id) || (after.describe(name)?.claims ?? []).filter(isOwn).some(drainOf);
}

/** Clients in clusters that offer neither a name nor its target differ only by their networks and places. */
function homesAlike(name: SharedName, view: CatalogView): (string | null)[][] {
  const offering = new Set(
    leadsToOwnName(name, view) ? view.clusters.keys() : name.claims.map(({ cluster }) => cluster.id),
  );
  const groups = Map.groupBy(view.clusters.values(), ({ id, facts }) =>
    offering.has(id) ? id : JSON.stringify([facts.network, facts.places]),
  );
  return [...[...groups.values()].map((group) => group.map(({ id }) => id)), [null]];
}

async function rehearseName(
  name: SharedName,
  homeGroups: (string | null)[][],
  { cluster, before, after }: Rehearsal,
): Promise<RehearsedName[]> {
  const isDrainedNow = name.claims.every((claim) => claim.cluster.id !== cluster.id || drainOf(claim));
  const moves = new Map<string, Move>();
  for (const homes of homeGroups) {
    const home = homes[0] ?? undefined;
    const [from, to] = [await before.answerFor(name.name, home), await after.answerFor(name.name, home)];
    // A drain that cannot take the cluster out of the answer changes nothing, which is worth knowing.
    const isInVain = !isDrainedNow && to.isFailingOpen && to.clusters.includes(cluster.id);
    if (JSON.stringify(from) === JSON.stringify(to) && !isInVain) continue;
    const key = JSON.stringify([from, to]);
    moves.set(key, { homes: [...(moves.get(key)?.homes ?? []), ...homes], from, to });
  }
  if (moves.size === 0) return [];
  const now = before.readyEndpoints(name);
  return [
    {
      name: name.name,
      isStranded: [...moves.values()].some(({ to }) => to.isFailingOpen || to.clusters.length === 0),
      moves: [...moves.values()],
      readyEndpoints: now === undefined ? null : { now, left: after.readyEndpoints(name) ?? 0 },
    },
  ];
}
