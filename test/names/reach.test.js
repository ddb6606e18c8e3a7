import { describe, expect, test } from 'vitest';
import { MINUTE, SECOND, show, useFreshWorld, world } from '../registry/fresh-world.js';
import { node, pod, service } from '../support/objects.ts';

useFreshWorld();

const WEB = 'web.shop.svc.clusterset.local';
const FEDERATED = 'web.shop.fed.svc.cluster.local';
const FEDERATION = { federations: [{ name: 'fed', domain: 'example.com' }] };

/** In cluster n, the cluster IP is 10.96.0.n and the pod is 10.n.0.1. */
function web(n, { podPort = 80, ...options } = {}) {
  const addresses = { ips: [`10.96.0.${n}`], endpoints: [`10.${n}.0.1`] };
  return service('shop/web', { ...addresses, exported: true, targetPorts: { http: podPort }, ...options });
}

const ask = (name = WEB, type = 'A') => world.ask(name, { home: 'home', type });
const warnings = async (id) => (await show(id)).warnings.map(({ object, message }) => `${object}: ${message}`);

describe('pods that listen on another port', () => {
  async function pushFleet(options) {
    await world.configure(FEDERATION);
    await world.push('home', [node('n', 'us', 'us-1')], { network: 'mesh' });
    await world.push('near', [node('n', 'us', 'us-1'), web(2, { podPort: 8080, ...options })], { network: 'mesh' });
    await world.push('far', [node('n', 'eu', 'eu-1'), web(3, options)], { network: 'mesh' });
  }

  test('lose to any healthy cluster, however far, and SRV follows', async () => {
    await pushFleet();
    expect(await ask()).toMatchObject({ text: 'NOERROR 10.3.0.1', errors: '' });
    expect((await ask(FEDERATED)).rrset.map(({ data }) => data)).toEqual(['10.3.0.1']);
    expect((await ask(`_http._tcp.${WEB}`, 'SRV')).rrset.map(({ data }) => data)).toEqual([{ port: 80, target: WEB }]);
  });

  test('answer when no other is healthy, and say so', async () => {
    await pushFleet();
    await world.call('drainCluster', { cluster: 'far' });
    expect(await ask()).toMatchObject({
      text: 'NOERROR 10.2.0.1',
      errors: expect.stringMatching(/^0 in near the pods listen on port 8080, and the service on 80/),
    });
    expect((await ask(`_http._tcp.${WEB}`, 'SRV')).rrset.map(({ data }) => data.port)).toEqual([8080]);
  });

  test('are shown with both ports', async () => {
    await pushFleet();
    expect(await warnings('near')).toEqual([expect.stringMatching(/^Service shop\/web: .*port 8080.* on 80,/)]);
    expect(await warnings('far')).toEqual([]);
  });

  test('change nothing for a headless service', async () => {
    await pushFleet({ ips: ['None'] });
    expect(await ask()).toMatchObject({ text: 'NOERROR 10.2.0.1 10.3.0.1', errors: '' });
    expect((await ask('web.shop.fed.svc.example.com')).text).toBe('NOERROR 10.2.0.1 10.3.0.1');
    expect(await warnings('near')).toEqual([]);
  });
});

describe('with a stale home', () => {
  async function pushFleet({ home, other, settings }) {
    await world.configure(FEDERATION);
    await world.push('home', web(1, home), { ...settings, intervalMs: 15 * SECOND });
    await world.push('other', web(2, other), settings);
    await world.clock.advance(2 * MINUTE);
    expect((await show('home')).state).toBe('stale');
  }
  const headless = { ips: ['None'] };

  test.for([
    ['home beats pods on the undeclared network', {}, '10.96.0.1'],
    ['and cluster IPs there', { settings: { routable: 'services' } }, '10.96.0.1'],
    ['but not on a declared one', { settings: { network: 'mesh' } }, '10.2.0.1'],
    ['nor an outside address', { other: { balancer: ['192.0.2.2'] } }, '192.0.2.2'],
    ['nor if it was not ready', { home: { endpoints: [] } }, '10.2.0.1'],
    ['nor for a headless service', { home: headless, other: headless }, '10.2.0.1'],
  ])('%s', async ([, fleet, address]) => {
    await pushFleet(fleet);
    for (const name of [WEB, FEDERATED]) expect((await ask(name)).rrset.map(({ data }) => data)).toEqual([address]);
  });

  test('a drain still moves its clients away', async () => {
    await pushFleet({});
    await world.call('drainCluster', { cluster: 'home' });
    expect((await ask()).text).toBe('NOERROR 10.2.0.1');
  });
});

describe('clusters show', () => {
  test('warns when private addresses cross the undeclared network', async () => {
    await world.push('a', web(1));
    expect(await warnings('a')).toEqual([]);
    await world.push('b', web(2, { balancer: ['192.0.2.2'] }));
    expect(await warnings('a')).toEqual([expect.stringMatching(/Service shop\/web.* in b .*undeclared.*--network/)]);
    expect(await warnings('b')).toEqual([]);
  });

  test.for([
    ['10.244.0.7', (address) => [pod('shop/p', [address])]],
    ['fd00::1:7', (address) => [pod('shop/p', [address])]],
    ['10.244.0.8', (address) => service('shop/own', { ips: ['10.96.0.1'], endpoints: [address] })],
  ])('warns when two clusters on one network have a pod at %s', async ([address, objectsWith]) => {
    await world.push('a', objectsWith(address), { network: 'mesh' });
    await world.push('apart', objectsWith(address), { network: 'island' });
    await world.push('b', objectsWith('10.244.0.9'), { network: 'mesh' });
    expect(await warnings('a')).toEqual([]);
    await world.push('b', objectsWith(address), { network: 'mesh' });
    expect(await warnings('a')).toEqual([expect.stringContaining(`cluster b also has a pod at ${address},`)]);
  });
});
