import type { ServiceOffer } from '../../fleet/offers.ts';
import { servingOnly, UNSERVING } from '../../snapshot/families/services.ts';
import { SHARED } from '../../snapshot/families/shared.ts';
import { type EndpointsRow, isEndpoints } from '../../snapshot/rows.ts';
import type { Visit } from '../context.ts';
import { ENOUGH_ADDRESSES, enoughTargets, sampleOfEach } from '../endpoint-sample.ts';
import { type Entry, endpointAddresses, endpointTargets, notReady, type PortTarget } from '../entry.ts';
import type { ServiceCandidate } from './candidates.ts';
import { type Selection, sharedEntry } from './shared-entry.ts';

// The fleet index says only whether a cluster has pods for a service. Their addresses are read from the cluster's own
// snapshot once it has been chosen, so pods that come and go never change the index.

/** Each cluster costs up to three reads, and Cloudflare allows a request 1,000. */
const MAX_CLUSTERS_READ = 256;

/** A checkpoint of one store may be older than the other's for a moment. That is no reason to deny a name. */
export const PODS_OUT_OF_STEP: Entry = notReady("the fleet index names pods that the cluster's snapshot lacks");

/** Gives the rows of an offer's published pods. `prefersServing` leaves out those that are not, if any is. */
export async function readPods(
  { context }: Visit,
  { cluster, key }: ServiceOffer,
  prefersServing = false,
): Promise<EndpointsRow[]> {
  const [rows, unserving] = await Promise.all([
    context.rowReader.cluster(cluster, SHARED, key),
    prefersServing ? context.rowReader.cluster(cluster, UNSERVING, key) : [],
  ]);
  const published = rows.filter(isEndpoints);
  const serving = servingOnly(published, unserving);
  return serving.length > 0 ? serving : published;
}

/** Fills in the addresses of the chosen candidates that answer with pods. Gives nothing if that leaves no address. */
export async function withPods(visit: Visit, allChosen: ServiceCandidate[]): Promise<ServiceCandidate[] | undefined> {
  const parent = allChosen.find(({ pods }) => pods)?.pods?.parent;
  if (parent === undefined) return allChosen;
  const { context } = visit;
  const chosen = withinReadLimit(visit, allChosen);
  const rowsOfEach = await Promise.all(
    chosen.map(({ offer, pods }) => (pods ? readPods(visit, offer, pods.prefersServing) : [])),
  );
  const forAddresses = sampleOfEach(context, rowsOfEach, ENOUGH_ADDRESSES);
  let forTargets: typeof forAddresses | undefined;

  const filled = chosen.map((candidate, at): ServiceCandidate => {
    const { pods } = candidate;
    if (!pods) return candidate;
    const portTargets = (): PortTarget[] => {
      forTargets ??= sampleOfEach(context, rowsOfEach, enoughTargets(parent));
      return endpointTargets(forTargets[at] ?? [], pods.parent);
    };
    return { ...candidate, addresses: endpointAddresses(forAddresses[at] ?? []), portTargets };
  });
  noteAddresses(visit, filled);
  return filled.some(({ addresses }) => addresses.length > 0) ? filled : undefined;
}

/** Does what `sharedEntry` does, for a selection in which some candidates may answer with pods. */
export async function entryWithPods(
  visit: Visit,
  selection: Selection & { chosen: ServiceCandidate[] },
): Promise<Entry> {
  const chosen = await withPods(visit, selection.chosen);
  return chosen ? sharedEntry(visit, { ...selection, chosen }) : PODS_OUT_OF_STEP;
}

function withinReadLimit({ context }: Visit, chosen: ServiceCandidate[]): ServiceCandidate[] {
  if (chosen.length <= MAX_CLUSTERS_READ) return chosen;
  context.volatile = true;
  const start = Math.floor(context.random() * chosen.length);
  return [...chosen.slice(start), ...chosen.slice(0, start)].slice(0, MAX_CLUSTERS_READ);
}

/** The verdicts were noted before the addresses were known. */
function noteAddresses({ verdicts }: Visit, filled: ServiceCandidate[]): void {
  const byCluster = new Map(filled.map((candidate) => [candidate.offer.cluster.id, candidate]));
  for (const verdict of verdicts) {
    if (verdict.taken) verdict.addresses = byCluster.get(verdict.cluster)?.addresses ?? [];
  }
}
