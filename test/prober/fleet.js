// A fleet of three clusters whose replicas probe, in the simulated world.

import { SECOND, web, world } from '../registry/fresh-world.js';
import { ingress } from '../support/hostnames.ts';

export const NAME = 'shop.corp.example';
export const ADDRESSES = { east: '192.0.2.1', west: '192.0.2.2', north: '192.0.2.3' };
export const { east: EAST, west: WEST, north: NORTH } = ADDRESSES;

export const pass = (seconds) => world.clock.advance(seconds * SECOND);
export const configure = (config) => world.configure({ hostZones: [{ domain: 'corp.example' }], ...config });

/** Gives the values that a replica answers with or, with none, the Worker. */
export async function answer(follower, name = NAME, type = 'A') {
  const { text } = await (follower ? world.clock.run(follower.ask(name, type)) : askWorker(name, type));
  return text.replace('NOERROR ', '');
}

/** A call brings the isolate's catalog up to date. */
export async function askWorker(name = NAME, type = 'A') {
  await world.call('listClusters');
  return world.ask(name, { type });
}

/** The name prefers east, then west, then north. */
export function site(id, { balancer = [ADDRESSES[id]], annotations, ready = true } = {}) {
  const steering = { 'kubedoh/policy': 'failover', 'kubedoh/priority': String(Object.keys(ADDRESSES).indexOf(id)) };
  return [
    web([], { endpoints: [ready ? '10.0.0.1' : '!10.0.0.1'] }),
    ingress('shop/site', { [NAME]: ['web'] }, { balancer, annotations: { ...steering, ...annotations } }),
  ];
}

export async function startReplica(cluster, { id = cluster, ...options } = {}, prepare = () => {}) {
  await world.call('addToken', { id, hash: id, role: 'replica', cluster, expiresAt: null });
  const follower = world.follower({ credential: { tokenHash: id, isFirstAdmin: false }, probe: true, ...options });
  prepare(follower);
  return follower.start();
}

/** Gives a replica in each cluster, once they have all seen every address. */
export async function startFleet(options = {}) {
  await configure();
  for (const id of Object.keys(ADDRESSES)) await world.push(id, site(id, options[id]));
  const replicas = {};
  for (const id of Object.keys(ADDRESSES)) replicas[id] = await startReplica(id);
  await pass(6);
  return replicas;
}

export async function eventsLike(pattern) {
  const { events } = await world.call('listEvents', { limit: 500 });
  const lines = events.map(({ type, cluster, name, message }) =>
    [type, cluster, name, message].filter(Boolean).join(' '),
  );
  return lines.filter((line) => pattern.test(line)).map((line) => line.replace(/\d{4}-\S+Z/, 'TIME'));
}
