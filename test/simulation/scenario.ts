import { ingress } from '../support/hostnames.ts';
import { alias, manyServices, namespace, node, service, slices, snapshotOf } from '../support/objects.ts';

export const CLUSTERS = ['east', 'west', 'temp'];
/** Few states, so that content often goes A, B, A. */
export const STATES = [0, 1, 2, 3, 4];

export const HOST_ZONE = 'corp.example';
const MERGED_HOSTNAME = `web.${HOST_ZONE}`;

const numberOf = (cluster) => CLUSTERS.indexOf(cluster) + 1;

/** A cluster in one of its states. Each address says which cluster and state it is from. */
function objectsOf(cluster, state) {
  const at = (host) => `10.${numberOf(cluster)}.${state}.${host}`;
  return [
    node('a', 'r1', `zone-${cluster}`),
    service('app/fixed', { ips: [`10.${numberOf(cluster)}.9.9`] }),
    service('app/pods', { endpoints: [at(1), at(2)] }),
    service(`app/only-${state}`, { ips: [at(3)] }),
    // Its target is in this state alone, so an answer that mixed two revisions would show.
    alias('app/link', `only-${state}.app.svc.cluster.local`),
    service('app/web', { ips: [at(4)], endpoints: [at(5)], balancer: [at(6)], exported: true }),
    ingress(
      'app/site',
      {
        [MERGED_HOSTNAME]: ['web'],
        [`only-${state}.${cluster}.${HOST_ZONE}`]: ['web'],
        [`*.any.${cluster}.${HOST_ZONE}`]: ['web'],
      },
      { balancer: [at(6)] },
    ),
    service(`app/set-${cluster}`, { endpoints: [at(7)], exported: true }),
    slices('app/broken', ['not-an-address']),
  ];
}

const snapshots = new Map();

/** `filler` services spread a cluster over several shards; with none, a push is a mass deletion. */
export function snapshotFor(cluster, state, filler, uid = `uid-${cluster}`) {
  const key = [cluster, state, filler, uid].join();
  if (!snapshots.has(key))
    snapshots.set(key, snapshotOf([namespace('kube-system', uid), objectsOf(cluster, state), manyServices(filler)]));
  return snapshots.get(key);
}

/** What each name answers in each state, worked out with none of the product's code. */
export function questionsFor(cluster) {
  const at = (state, host) => `10.${numberOf(cluster)}.${state}.${host}`;
  const zone = `${cluster}.fleet.internal`;
  return [
    { name: `fixed.app.svc.${zone}`, answer: () => `NOERROR 10.${numberOf(cluster)}.9.9` },
    { name: `pods.app.svc.${zone}`, answer: (state) => `NOERROR ${at(state, 1)} ${at(state, 2)}` },
    { name: `link.app.svc.${zone}`, answer: (state) => `NOERROR ${at(state, 3)} only-${state}.app.svc.cluster.local` },
    { name: `only-1.app.svc.${zone}`, answer: (state) => (state === 1 ? `NOERROR ${at(1, 3)}` : 'NXDOMAIN') },
    { name: `never.app.svc.${zone}`, answer: () => 'NXDOMAIN' },
    { name: `web.app.lb.${zone}`, answer: (state) => `NOERROR ${at(state, 6)}`, isShared: true },
    {
      name: `only-1.${cluster}.${HOST_ZONE}`,
      answer: (state) => (state === 1 ? `NOERROR ${at(1, 6)}` : 'NXDOMAIN'),
      isShared: true,
    },
    { name: `x.any.${cluster}.${HOST_ZONE}`, answer: (state) => `NOERROR ${at(state, 6)}`, isShared: true },
    {
      name: `set-${cluster}.app.svc.clusterset.local`,
      answer: (state) => `NOERROR ${at(state, 7)}`,
      isShared: true,
      roundTrips: 5,
    },
  ].map((question) => ({ ...question, cluster }));
}

/** These names have the load balancer of every healthy cluster. */
export const MERGED_NAMES = ['web.app.lb.fleet.internal', MERGED_HOSTNAME];

export const balancerOf = (cluster, state) => `10.${numberOf(cluster)}.${state}.6`;
