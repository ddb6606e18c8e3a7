import { ENDPOINT_SLICE } from '../../src/exporter/kinds/endpoint-slice.ts';
import { modelOf, slices } from '../../test/support/objects.ts';
import { clusterObjects, serviceFacts, sharedFrom } from './clusters.js';

/** A cluster whose pods come and go, with the exporter's own model and `pusher`. A tenth of its services are shared. */
export function movingCluster(pusher, { id, services, domain = 'cluster.local' }) {
  const model = modelOf(clusterObjects(services, (at) => (at % 10 === 1 ? sharedFrom(id, at) : {})));
  let moves = 0;
  let head;
  return {
    moveEndpoint() {
      const { path, endpoints } = serviceFacts(++moves % services);
      model.objects.set(ENDPOINT_SLICE, slices(path, endpoints.with(0, `10.200.${id % 250}.${moves % 250}`))[0]);
    },
    /** Pushes what has changed, or else sends a heartbeat, as a watcher does. */
    async report() {
      const snapshot = model.snapshot({ domains: [domain], source: 'bench' });
      const { revision } = await pusher.push(snapshot, head ?? (await pusher.head()));
      head = { revision, manifest: snapshot.blob.hash, shards: snapshot.shards.map(({ hash }) => hash) };
      return revision;
    },
  };
}
