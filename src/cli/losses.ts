// Works out what a command would take away, and gets the user's consent to that.

import { Option } from 'commander';
import type { SharedNameSummary } from '../api/names.ts';
import { Failure } from '../base/errors.ts';
import { shortList } from '../base/lists.ts';
import { matchesAnyGlob } from '../base/matching.ts';
import type { ResolverConfig } from '../config/resolver.ts';
import { changedFields } from '../config/resolver.ts';
import { HostZones } from '../fleet/host-zones.ts';
import { canAsk, confirm, tell } from '../node/terminal.ts';
import type { WorkerClient } from '../node/worker-client.ts';
import { allNames } from './commands/names.ts';

const MAX_NAMES_SHOWN = 10;

export interface YesOption {
  yes?: boolean | undefined;
}

export function yesOption(): Option {
  return new Option('-y, --yes', 'go ahead without asking, whatever would be lost');
}

/** Says what would be lost, and throws unless `--yes` or a person at the terminal agrees to it. */
export async function requireConsent(
  { yes }: YesOption,
  losses: string[],
  outcome = 'nothing was changed',
): Promise<void> {
  for (const loss of losses) tell(`warning: ${loss}`);
  if (losses.length === 0 || yes) return;
  if (!canAsk()) throw new Failure(`${outcome}. To go ahead all the same, add --yes`);
  if (!(await confirm('Go ahead anyway?'))) throw new Failure(outcome);
}

function lossOf(what: string, names: string[]): string[] {
  return names.length > 0 ? [`${what}: ${shortList(names, MAX_NAMES_SHOWN)}`] : [];
}

/** Gives the loss of the shared names that no other cluster has. */
export async function lastNamesOf(client: WorkerClient, cluster: string): Promise<string[]> {
  const names = await allNames(client, { cluster });
  const last = names.filter(({ clusters }) => clusters.length === 1 && clusters[0] === cluster);
  return lossOf(
    'no other cluster has these names, so they would stop answering',
    last.map(({ name }) => name),
  );
}

function isStillServed({ name, owners, clusters }: SharedNameSummary, wanted: ResolverConfig): boolean {
  const zone = HostZones.of(wanted).zoneOf(name);
  const listsAny = (patterns: string[] | undefined, ids: string[]): boolean =>
    !patterns || ids.some((id) => matchesAnyGlob(patterns, id));
  return zone !== undefined && listsAny(zone.namespaces, owners) && listsAny(zone.clusters, clusters);
}

/** Lists the zones, names and records that answer under the live config, and would not under the wanted one. */
export async function configLosses(
  client: WorkerClient,
  live: ResolverConfig,
  wanted: ResolverConfig,
): Promise<string[]> {
  const titlesOf = ({ records }: ResolverConfig): string[] => records.map(({ name, type }) => `${name} ${type}`);
  const wantedRecords = new Set(titlesOf(wanted));
  const records = lossOf(
    'these records would be dropped',
    titlesOf(live).filter((title) => !wantedRecords.has(title)),
  );
  const zoneFields = ['hostZones', 'fleetDomain', 'federations'];
  if (!changedFields(live, wanted).some((field) => zoneFields.includes(field))) return records;

  const names = (await allNames(client, {})).filter(({ clusters }) => clusters.length > 0);
  const hostnames = names.filter((each) => each.kind === 'hostname' && !isStillServed(each, wanted));
  const hasClusters = (await client.call('listClusters')).length > 0;
  const hasServices = names.some(({ kind }) => kind === 'service');
  const federations = live.federations.filter(
    (federation) =>
      !wanted.federations.some(({ name, domain }) => name === federation.name && domain === federation.domain),
  );
  const zones = [
    ...(hasClusters && live.fleetDomain !== wanted.fleetDomain ? [live.fleetDomain] : []),
    ...(hasServices ? federations.map(({ name, domain }) => `${domain} (the federation ${name})`) : []),
  ];
  return [
    ...lossOf('these zones are in use, and would be dropped', zones),
    ...lossOf(
      'these hostnames would no longer be served',
      hostnames.map(({ name }) => name),
    ),
    ...records,
  ];
}
