// The catalog as replicas are sent it. They run in other people's clusters, so it holds only what answers need.

import type { FeedUpdate } from '../../api/feed.ts';
import { FEED_FORMAT } from '../../api/feed.ts';
import type { ResolverConfig } from '../../config/resolver.ts';
import type { Catalog, CatalogVersion, Cluster, Stored } from '../../snapshot/catalog.ts';
import { isSameVersion, versionOf } from '../../snapshot/catalog.ts';
import { CatalogHistory } from '../catalog-history.ts';
import type { State } from '../store/state.ts';

/** The history tells changes by identity, so each document has just one redacted twin. */
function once<Document extends object>(redact: (document: Document) => Document): (document: Document) => Document {
  const twins = new WeakMap<Document, Document>();
  return (document) => {
    if (!twins.has(document)) twins.set(document, redact(document));
    return twins.get(document) as Document;
  };
}

const redactConfig = once<ResolverConfig>((config) => ({ ...config, upstreams: [], clusterIdentities: [] }));

const redactFleet = once<Stored>((fleet) => ({ ...fleet, checkpoints: [] }));

const redactCluster = once<Cluster>(({ drainTerms, drainedNames, ...cluster }) => ({
  ...cluster,
  uid: null,
  checkpoints: [],
  drainedNames: drainedNames?.map(({ kind, name }) => ({ kind, name })),
}));

function fedCatalog(state: State): Catalog {
  const { format, config, clusters, fleet, outages, ...rest } = state.catalog();
  return {
    format,
    ...versionOf(rest),
    config: redactConfig(config),
    hasUpstreams: config.upstreams.length > 0,
    clusters: clusters.map(redactCluster),
    fleet: fleet && redactFleet(fleet),
    outages,
    tokens: [],
    identities: [],
  };
}

/** A fleet with no replica never has a history made for it. */
const histories = new WeakMap<State, CatalogHistory>();

/** Gives the history of the feed, brought up to the Registry's latest version. */
export function feedHistory(state: State): CatalogHistory {
  const history = CatalogHistory.upTo(state.get('meta'), histories.get(state), () => fedCatalog(state));
  histories.set(state, history);
  return history;
}

/** Gives as much of the catalog as a replica with the version `from` lacks. */
export function feedUpdate(state: State, from: CatalogVersion | undefined): FeedUpdate {
  const history = feedHistory(state);
  const update = { format: FEED_FORMAT, version: versionOf(history.current) };
  if (isSameVersion(from, history.current)) return update;
  const changes = from && history.changesSince(from);
  return changes ? { ...update, from, changes } : { ...update, catalog: history.wholeText() };
}
