import type { Federation } from '../../config/resolver.ts';
import { isLabel } from '../../dns/name.ts';
import { isSilentHome, troubleOf } from '../../fleet/health.ts';
import { type Fields, SHAPES } from '../../fleet/names.ts';
import { whyNotServing } from '../../fleet/offers.ts';
import { serviceReach } from '../../fleet/reach.ts';
import type { Reason } from '../../fleet/reasons.ts';
import { SERVICES, servingOnly, UNSERVING } from '../../snapshot/families/services.ts';
import { isEndpoints, isSummary } from '../../snapshot/rows.ts';
import type { NameRule, Visit } from '../context.ts';
import { type Entry, PARENT } from '../entry.ts';
import { serviceCandidate } from '../steering/candidates.ts';
import { isUsable } from '../steering/select.ts';
import { federationTargetName, targetOffers } from './federation-targets.ts';
import { serviceEntry } from './services.ts';

type FederationField = 'federation' | 'namespace' | 'service';

/** A federation name is a CNAME to the cluster's own service, or to the federation's target for the cluster's zone. */
export const FEDERATION_NAMES: NameRule<FederationField> = {
  shapes: SHAPES.federation,

  // If the caller may see a namespace with the federation's name, the name may be an ordinary one there.
  namespaceOf({ context }, { federation = '', namespace }) {
    const isFederation = context.view.config.federations.some(({ name }) => name === federation);
    return isFederation && !context.caller.scope.allows(federation) ? namespace : undefined;
  },

  answer(visit, fields) {
    const federation = visit.context.view.config.federations.find(({ name }) => name === fields.federation);
    if (!federation || fields.isTooDeep) return undefined;
    const hasPlainLabels = [fields.namespace, fields.service].every((label) => label === undefined || isLabel(label));
    return hasPlainLabels ? federationEntry(visit, federation, fields) : undefined;
  },
};

async function federationEntry(visit: Visit, federation: Federation, fields: Fields<FederationField>): Promise<Entry> {
  const { namespace, service } = fields;
  const { view } = visit.context;
  const cluster = visit.requireCluster();
  const key = service === undefined ? undefined : `${service}.${namespace}`;

  // A namespace may have the federation's name. The same labels then spell an ordinary name, and that one wins.
  const asOrdinaryName = { namespace: federation.name, service: namespace, endpoint: service, isTooDeep: false };
  const [ordinary, ownFault, offers] = await Promise.all([
    serviceEntry(visit, asOrdinaryName),
    key && federation.preferLocal ? ownServiceFault(visit, key) : undefined,
    // The CNAME's target is read now, beside the rest, to save a cold query two round trips.
    // If it cannot be read, the cluster's own service is still an answer.
    key ? targetOffers(visit, key).catch(() => []) : [],
  ]);
  if (ordinary.kind !== 'absent') return ordinary;
  visit.rule = `federation ${federation.name}`;
  visit.isFederated = true;
  visit.missing = undefined;
  if (key === undefined) return PARENT;

  const ttl = view.config.sharedTTL;
  if (federation.preferLocal) {
    const drain = offers.find((offer) => offer.cluster === cluster)?.drain;
    const own = { cluster, drain, fault: ownFault };
    const staysHome = isSilentHome(own, visit.home) && (await areOthersOnlyAssumed(visit, key));
    const fault = staysHome ? undefined : troubleOf(own);
    const whyHome = staysHome
      ? 'the cluster is stale but its own service is ready, and no --network says that it reaches the others'
      : "the cluster's own service is healthy, and the federation has preferLocal";
    const reason = fault ?? whyHome;
    visit.verdicts.push({ cluster: cluster.id, service: key, taken: !fault, reason, addresses: [] });
    if (!fault) return { kind: 'alias', target: `${key}.svc.${visit.zone}`, ttl };
  }

  const [place = {}] = cluster.facts.places;
  const needsRegion = federation.target === 'zone-region' || view.isAmbiguous(place);
  const target = federationTargetName(federation, key, place.zone, needsRegion ? place.region : undefined);
  return { kind: 'alias', target, ttl };
}

async function ownServiceFault(visit: Visit, key: string): Promise<Reason | undefined> {
  const { rowReader } = visit.context;
  const cluster = visit.requireCluster();
  const [rows, unserving] = await Promise.all([
    rowReader.cluster(cluster, SERVICES, key),
    rowReader.cluster(cluster, UNSERVING, key),
  ]);
  if (rows.length === 0) return { kind: 'noService' };
  if (rows.find(isSummary)?.held) return { kind: 'held' };
  if (rows.find(isSummary)?.alias !== undefined) return { kind: 'externalName' };
  const published = rows.filter(isEndpoints);
  return servingOnly(published, unserving).length > 0 ? undefined : whyNotServing(published.length > 0);
}

/** A caller stays with its stale home if the only healthy clusters are ones that it may have no route to. */
async function areOthersOnlyAssumed(visit: Visit, key: string): Promise<boolean> {
  const others = (await targetOffers(visit, key))
    .map((offer) => serviceCandidate(visit, offer, serviceReach))
    .filter(isUsable);
  return others.length > 0 && others.every(({ isReachAssumed }) => isReachAssumed);
}
