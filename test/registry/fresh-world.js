import { beforeEach, expect, onTestFinished } from 'vitest';
import { World } from '../simulation/world.ts';
import { service } from '../support/objects.ts';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const SHARED = 'web.shop.lb.fleet.internal';
export const web = (balancer, options) =>
  service('shop/web', { ips: ['10.96.0.1'], endpoints: ['10.0.0.1'], balancer: [balancer].flat(), ...options });

/** There is a new one for each test of a file that calls `useFreshWorld`. */
export let world;

export function useFreshWorld() {
  beforeEach(() => {
    world = new World();
    onTestFinished(() => {
      world.registry.close();
      expect(world.registry.crashes).toEqual([]);
    });
  });
}

export const show = (cluster) => world.call('showCluster', { cluster });
