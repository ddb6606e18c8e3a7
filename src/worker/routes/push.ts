import { findingsRequest, lookUpFilter, lookUpPage } from '../../api/look-ups.ts';
import * as push from '../../api/push.ts';
import { checkManifest, checkShard } from '../../api/push-checks.ts';
import { type App, clusterParams, endpoint } from './endpoint.ts';

export function addPushRoutes(app: App): void {
  const at = (method: 'get' | 'post' | 'put', step: string, summary: string) =>
    ({ method, path: `/v1/clusters/{cluster}/${step}`, summary, role: 'push', params: clusterParams }) as const;

  endpoint(
    app,
    { ...at('get', 'head', 'Read the current revision, before a listing begins'), result: push.head },
    (c, { params }) => c.var.registry.head(params),
  );
  endpoint(app, { ...at('post', 'shards', 'Upload shards'), body: push.uploadRequest }, (c, { params, body }) =>
    c.var.registry.upload({ ...params, shards: body.shards.map(checkShard) }),
  );
  endpoint(
    app,
    { ...at('post', 'commit', 'Make a manifest the current revision'), body: push.commitRequest, result: push.receipt },
    (c, { params, body }) => {
      checkManifest(body.manifest);
      return c.var.registry.commit({ ...body, ...params });
    },
  );
  endpoint(
    app,
    { ...at('post', 'heartbeat', 'Vouch for the current revision'), body: push.heartbeatRequest, result: push.receipt },
    (c, { params, body }) => c.var.registry.heartbeat({ ...body, ...params }),
  );
  endpoint(
    app,
    { ...at('get', 'look-ups', 'List the new hostnames to look up'), query: lookUpFilter, result: lookUpPage },
    (c, { params, query }) => c.var.registry.listLookUps({ ...query, ...params }),
  );
  endpoint(
    app,
    { ...at('post', 'look-ups', 'Report what the real zone has at new hostnames'), body: findingsRequest },
    (c, { params, body }) => c.var.registry.takeFindings({ ...body, ...params }),
  );
  endpoint(
    app,
    { ...at('put', 'lease', "Take or renew the watchers' lease"), body: push.leaseRequest, result: push.head },
    (c, { params, body }) => c.var.registry.takeLease({ ...body, ...params }),
  );
  endpoint(
    app,
    { ...at('post', 'lease/release', 'Give up the lease'), body: push.releaseRequest },
    (c, { params, body }) => c.var.registry.releaseLease({ ...body, ...params }),
  );
}
