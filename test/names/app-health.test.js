import { beforeEach, describe, expect, test } from 'vitest';
import { Scope } from '../../src/fleet/scope.ts';
import { show, useFreshWorld, world } from '../registry/fresh-world.js';
import { gateway, reference, route } from '../support/gateways.ts';
import { dnsEndpoint, hostAnnotations, ingress } from '../support/hostnames.ts';
import { alias, service } from '../support/objects.ts';

useFreshWorld();

const NAME = 'shop.corp.example';
const [EAST, SECOND, WEST] = ['192.0.2.1', '192.0.2.2', '198.51.100.1'];
const ips = ['10.96.0.1'];
const up = (path, options) => service(path, { ips, endpoints: ['10.1.0.1'], ...options });
const down = (path, options) => service(path, { ips, endpoints: ['!10.1.0.2'], ...options });
const SERVICES = [up('shop/up'), down('shop/down'), up('other/up'), down('other/down')];

/** An Ingress of the namespace shop, unless its name says otherwise. */
const site = (name, backends, annotations, options) =>
  ingress(name.includes('/') ? name : `shop/${name}`, { [NAME]: backends }, { annotations, ...options });
const health = (mode) => ({ 'kubedoh/health': mode });
const DRAIN = { 'kubedoh/drain': 'true' };

beforeEach(() => world.configure({ hostZones: [{ domain: 'corp.example' }] }));

/** West is healthy and is there first, so shop owns the name. A client in east stays there while east is healthy. */
async function answerWith(
  objects,
  { west = [up('shop/up'), site('web', ['up'], {}, { balancer: [WEST] })], ...asking } = {},
) {
  await world.push('west', west, { network: 'west' });
  await world.push('east', [SERVICES, objects], { network: 'east' });
  return (await world.ask(NAME, { home: 'east', ...asking })).text.replace('NOERROR ', '');
}

const check = async ([, objects, expected]) => expect(await answerWith(objects)).toBe(expected);

describe('the root path decides', () => {
  test.for(['/', '', '/*', '/(.*)'])('%j is the root', async (path) => {
    expect(await answerWith([site('web', [`${path} down`, '/api up'])])).toBe(WEST);
  });

  const canary = { 'nginx.ingress.kubernetes.io/canary': 'true', 'nginx.ingress.kubernetes.io/canary-by-header': 'x' };
  const loadBalancer = (make, balancer) =>
    make('shop/lb', { balancer, annotations: hostAnnotations({ hostname: NAME }) });

  // biome-ignore format: a table reads best with one case on each line
  test.for([
    ['a dead side path does no harm', [site('web', ['up', '/api down'])], EAST],
    ["nor does a solver's", [site('web', ['up']), site('solver', ['/.well-known/acme-challenge/x down'])], EAST],
    ['one root backend is enough', [site('web', ['down']), site('next', ['up'])], EAST],
    ['but only for its own address', [site('web', ['down']), site('next', ['up'], {}, { balancer: [SECOND] })], SECOND],
    ['a side path adds no address', [site('web', ['up']), site('docs', ['/docs up'], {}, { balancer: [SECOND] })], EAST],
    ['nor does a DNSEndpoint', [site('web', ['up']), dnsEndpoint('shop/k8gb', [[NAME, 'A', [SECOND]]])], EAST],
    ['which keeps no dead app in service', [site('web', ['down']), dnsEndpoint('shop/k8gb', [[NAME, 'A', [EAST]]])], WEST],
    ['with no root, any backend counts', [site('api', ['/api down']), site('docs', ['/docs up'])], EAST],
    ['and may be down', [site('api', ['/api down']), site('bare', [])], WEST],
    ['with no backend, the rest count', [site('bare', [])], EAST],
    ['a root with no address does not count', [site('web', ['down'], {}, { balancer: [] }), site('docs', ['/docs up'])], EAST],
    ['a default backend is the root of a host with no paths', [site('web', [], {}, { defaultBackend: 'down' }), site('docs', ['/docs up'])], WEST],
    ['and of no other', [site('web', ['/docs up'], {}, { defaultBackend: 'down' })], EAST],
    ['a canary that needs a header is no root', [site('web', ['down']), site('canary', ['up'], canary)], WEST],
    ['a redirect is no backend', [site('web', ['/app down']), site('to-app', ['up'], { 'nginx.ingress.kubernetes.io/permanent-redirect': '/app' })], WEST],
    ['an annotated Service is a root', [loadBalancer(down, [SECOND]), site('docs', ['/docs up'])], WEST],
    ['unless it is only the way in', [loadBalancer(up, [EAST]), site('web', ['down'])], WEST],
    ['a Service with no selector and no slices is not judged', [service('shop/vm', { ips }), site('web', ['vm'])], EAST],
    ['one with a selector is', [service('shop/none', { ips, selector: { app: 'none' } }), site('web', ['none'])], WEST],
  ])('%s', check);
});

describe("another namespace's root", () => {
  const docs = site('docs', ['/docs up']);

  // biome-ignore format: a table reads best with one case on each line
  test.for([
    ['supplies the health', [docs, site('other/web', ['down'])], WEST],
    ['for better too', [site('docs', ['/docs down']), site('other/web', ['up'])], EAST],
    ['but no address', [docs, site('other/web', ['up'], {}, { balancer: [EAST, SECOND] })], EAST],
    ['and no annotation', [docs, site('other/web', ['up', '/x down'], { ...DRAIN, ...health('all') })], EAST],
    ['not even ignore', [docs, site('other/web', ['down'], health('ignore'))], WEST],
    ['not from another address', [docs, site('other/web', ['down'], {}, { balancer: [SECOND] })], EAST],
    ['nor by copying the address', [docs, site('other/web', ['down'], { target: EAST }, { balancer: [SECOND] })], EAST],
    ['nor if the owner has a root', [site('web', ['up']), site('other/web', ['down'])], EAST],
  ])('%s', check);

  test("moves a token that is limited to the owner's namespace too", async () => {
    const scope = Scope.of({ namespaces: ['shop'] });
    expect(await answerWith([docs, site('other/web', ['down'])], { scope })).toBe(WEST);
  });
});

// biome-ignore format: a table reads best with one case on each line
test.for([
  ['any covers the other claims', [site('web', ['down']), site('docs', ['/docs up'], health('any'))], EAST],
  ['so does all', [site('web', ['up'], health('all')), site('docs', ['/docs down'])], WEST],
  ['and ignore', [site('web', ['down']), site('docs', ['/docs down'], health('ignore'))], EAST],
  ['all beats root', [site('web', ['up'], health('root')), site('docs', ['/docs down'], health('all'))], WEST],
  ['root beats any', [site('web', ['down'], health('root')), site('docs', ['/docs up'], health('any'))], WEST],
  ['any beats ignore', [site('web', ['down'], health('ignore')), site('docs', ['/docs down'], health('any'))], WEST],
  ['a drain covers them all', [site('web', ['up']), site('bare', [], DRAIN)], WEST],
  ['so does that of a counted backend', [up('shop/old', { annotations: DRAIN }), site('web', ['old'])], WEST],
  ['but not that of another', [up('shop/old', { annotations: DRAIN }), site('web', ['up', '/old old'])], EAST],
])('annotations: %s', check);

describe('a route', () => {
  const edge = gateway('infra/edge');
  const rule = (backendRefs, ...matches) => ({ matches, backendRefs: [backendRefs].flat() });
  const [toUp, toDown, toGone] = ['up', 'down', 'gone'].map((name) => ({ name }));
  const API = { path: { type: 'PathPrefix', value: '/api' } };
  const ROOT = { path: { type: 'PathPrefix', value: '/' } };
  const web = (...rules) => route('shop/web', [NAME], { rules });
  const withFalse = (type, object) => {
    const copy = structuredClone(object);
    (copy.status.parents?.[0] ?? copy.status).conditions.push({ type, status: 'False' });
    return copy;
  };
  const unresolved = (...rules) => withFalse('ResolvedRefs', web(...rules));
  const door = (make, ports, name = 'door') => make(`infra/${name}`, { balancer: [EAST], ports });
  const byDefault = (object) => ({ ...object, spec: { ...object.spec, parentRefs: [], useDefaultGateways: 'All' } });
  const defaultEdge = { ...edge, spec: { ...edge.spec, defaultScope: 'All' } };

  // biome-ignore format: a table reads best with one case on each line
  test.for([
    ['has a root with no match', [edge, web(rule(toDown), rule(toUp, API))], WEST],
    ['has none that needs a header', [edge, web(rule(toDown, ROOT), rule(toUp, { ...ROOT, headers: [{ name: 'x' }] }))], WEST],
    ['has none for one gRPC service', [edge, route('shop/web', [NAME], { kind: 'GRPCRoute', rules: [rule(toDown), rule(toUp, { method: { service: 'a' } })] })], WEST],
    ['cannot serve with only weights of 0', [edge, web(rule({ ...toUp, weight: 0 }))], WEST],
    ['nor if only a side path has weight', [edge, web(rule({ ...toUp, weight: 0 }), rule(toUp, API))], WEST],
    ['nor if its Gateway is not programmed', [withFalse('Programmed', edge), web(rule(toUp))], WEST],
    ['nor if it is unresolved', [edge, unresolved(rule(toUp), rule(toUp, API))], WEST],
    ['nor if its root is foreign and unresolved', [edge, unresolved(rule(reference('other/up')))], WEST],
    ['can if a missing side backend explains that', [edge, unresolved(rule(toUp), rule(toGone, API))], EAST],
    ['or a foreign one', [edge, unresolved(rule(toUp), rule(reference('other/up'), API))], EAST],
    ['unless that is all that it has', [edge, unresolved(rule(reference('other/up'), API))], WEST],
    ["needs a way in on its listener's port", [gateway('infra/edge', { listeners: [{ port: 8443 }] }), web(rule(toUp)), door(down, { a: 8443 }), door(up, { a: 80 }, 'web')], WEST],
    ['and on no other', [edge, web(rule(toUp)), door(down, { db: 5432 })], EAST],
    ['attaches to a default Gateway', [defaultEdge, byDefault(web(rule(toUp)))], EAST],
  ])('%s', check);

  test('that no default Gateway has taken is warned of', async () => {
    expect(await answerWith([edge, byDefault(web(rule(toUp)))])).toBe(WEST);
    expect((await show('east')).warnings).toEqual([
      { object: 'HTTPRoute shop/web', message: expect.stringContaining('useDefaultGateways') },
    ]);
  });

  test.for([
    ["a redirect takes nothing through its listener's wildcard", [], 'REFUSED'],
    ['but has a wildcard of its own', ['*.corp.example'], `NOERROR ${EAST}`],
  ])('%s', async ([, hostnames, expected]) => {
    const redirect = route('infra/https', hostnames, { rules: [{ filters: [{ type: 'RequestRedirect' }] }] });
    await world.push('east', [gateway('infra/edge', { listeners: [{ hostname: '*.corp.example' }] }), redirect]);
    expect((await world.ask('vpn.corp.example')).text).toBe(expected);
  });
});

describe('an ALB action', () => {
  function withActions(actions) {
    const annotations = Object.entries(actions).map(([name, action]) => [
      `alb.ingress.kubernetes.io/actions.${name}`,
      JSON.stringify(action),
    ]);
    const object = site(
      'web',
      Object.keys(actions).map((name) => `/* ${name}`),
      Object.fromEntries(annotations),
    );
    for (const { backend } of object.spec.rules[0].http.paths) backend.service.port = { name: 'use-annotation' };
    return [object];
  }
  const forward = (weights) => ({
    type: 'forward',
    forwardConfig: { targetGroups: Object.entries(weights).map(([serviceName, weight]) => ({ serviceName, weight })) },
  });

  test.for([
    ['forwards to a Service', withActions({ split: forward({ up: 1, down: 9 }) }), EAST],
    ['but not to one of weight 0', withActions({ split: forward({ up: 0, down: 9 }) }), WEST],
    [
      'may be written with capitals',
      withActions({ split: { Type: 'forward', ForwardConfig: { TargetGroups: [{ ServiceName: 'down' }] } } }),
      WEST,
    ],
    ['is no backend if it redirects', withActions({ tls: { type: 'redirect' }, app: forward({ down: 1 }) }), WEST],
    [
      'is not judged if it leads to a target group',
      withActions({ app: { type: 'forward', targetGroupARN: 'arn' } }),
      EAST,
    ],
  ])('%s', check);
});

describe('a target that kubedoh answers', () => {
  const LB = 'lb.corp.example';
  const door = (make, address) =>
    make('edge/door', { balancer: [address], annotations: hostAnnotations({ hostname: LB }) });
  const app = (backend, target, address) => site('web', [backend], { target }, { balancer: [address] });
  const west = [up('shop/up'), door(up, WEST), app('up', LB, WEST)];
  const INNER = 'up.shop.svc.cluster.local';

  // biome-ignore format: a table reads best with one case on each line
  test.for([
    ['gives addresses and no CNAME', [door(up, EAST), app('up', LB, EAST)], EAST],
    ['fails over with its way in', [door(down, EAST), app('up', LB, EAST)], WEST],
    ["may be a service's name", [app('up', INNER, EAST)], '10.96.0.1'],
    ['or a shared one', [door(up, EAST), app('up', 'door.edge.lb.fleet.internal', EAST)], EAST],
    ['or lead on to an outside name', [alias('shop/out', 'lb.example.net'), app('up', 'out.shop.svc.cluster.local', EAST)], 'lb.example.net'],
    ['is passed over if it does not exist', [app('up', 'gone.shop.svc.cluster.local', EAST)], WEST],
    ['is completed if it has no dot', [door(up, EAST), app('up', 'lb', EAST)], EAST],
    ['takes a mere alias along when it fails over', [door(down, EAST), dnsEndpoint('shop/www', [[NAME, 'CNAME', [LB]]])], WEST],
  ])('%s', async ([, objects, expected]) => expect(await answerWith(objects, { west })).toBe(expected));

  test('gives cluster IPs only to clients that can reach them', async () => {
    expect(await answerWith([app('up', INNER, EAST)], { west, home: undefined })).toBe(WEST);
  });

  test('that is drained in a cluster moves its hostnames', async () => {
    await answerWith([door(up, EAST), app('up', LB, EAST)], { west });
    await world.call('drainName', { cluster: 'east', name: LB });
    expect((await world.ask(NAME, { home: 'east' })).text).toBe(`NOERROR ${WEST}`);
  });

  test("is never matched by its claim's wildcard, in any cluster", async () => {
    for (const id of ['east', 'west']) {
      await world.push(id, [ingress('shop/all', { '*.corp.example': [] }, { balancer: [`lb-${id}.corp.example`] })]);
    }
    expect((await world.ask('lb-east.corp.example')).text).toBe('REFUSED');
    expect((await world.ask(NAME, { home: 'west' })).text).toBe('NOERROR lb-west.corp.example');
  });

  test('fails if the targets form a loop', async () => {
    await world.push('east', [
      dnsEndpoint('shop/ring', [
        [NAME, 'CNAME', [LB]],
        [LB, 'CNAME', [NAME]],
      ]),
    ]);
    expect(await world.ask(NAME)).toMatchObject({ text: 'SERVFAIL', errors: expect.stringContaining('loop') });
  });
});

describe("Route 53's steering", () => {
  const inWest = (annotations) => ({ west: [up('shop/up'), site('web', ['up'], annotations, { balancer: [WEST] })] });
  const [PRIMARY, SECONDARY] = ['PRIMARY', 'SECONDARY'].map((role) => ({ 'aws-failover': role }));

  test('a standby takes no traffic until the primary fails', async () => {
    expect(await answerWith([site('web', ['up'], SECONDARY)], inWest(PRIMARY))).toBe(WEST);
    await world.call('drainCluster', { cluster: 'west' });
    expect((await world.ask(NAME, { home: 'west' })).text).toBe(`NOERROR ${EAST}`);
  });

  test("kubedoh's own policy comes first", async () => {
    const own = { 'kubedoh/policy': 'nearest' };
    expect(await answerWith([site('web', ['up'], { ...SECONDARY, ...own })], inWest({ ...PRIMARY, ...own }))).toBe(
      EAST,
    );
  });

  test('two sets in one cluster are weighed apart', async () => {
    const set = (name, weight, address) =>
      site(name, ['up'], { 'set-identifier': name, 'aws-weight': weight }, { balancer: [address] });
    expect(await answerWith([set('blue', '0', EAST), set('green', '5', SECOND)], inWest({ 'aws-weight': '0' }))).toBe(
      SECOND,
    );
  });

  test("a DNSEndpoint's providerSpecific counts", async () => {
    const standby = dnsEndpoint('shop/web', [[NAME, 'A', [EAST]]]);
    standby.spec.endpoints[0].providerSpecific = [{ name: 'aws/failover', value: 'SECONDARY' }];
    expect(await answerWith([standby], inWest(PRIMARY))).toBe(WEST);
  });

  test.for(['aws-region', 'aws-geolocation-country-code', 'aws-health-check-id'])(
    '%s is warned of by name',
    async (name) => {
      await answerWith([site('web', ['up'], { [name]: 'x', 'set-identifier': 'a' })]);
      expect((await show('east')).warnings).toEqual([
        { object: 'Ingress shop/web', message: expect.stringContaining(`${name} is not obeyed`) },
      ]);
    },
  );
});

test("a service's drain covers the hostnames that it is a counted backend of, and is in their story", async () => {
  await answerWith([site('web', ['up']), ingress('shop/side', { 'side.corp.example': ['down', '/x up'] })]);
  expect(await world.call('drainName', { cluster: 'east', name: 'up.shop' })).toMatchObject({
    hostnames: [NAME],
    failingOpen: [],
  });
  expect((await world.ask(NAME, { home: 'east' })).text).toBe(`NOERROR ${WEST}`);
  expect(await world.call('showSharedName', { name: NAME })).toMatchObject({ drainedClusters: ['east'] });
  expect((await world.call('listEvents', { name: NAME, limit: 100 })).events.at(-1)).toMatchObject({
    type: 'name.drained',
    name: 'up.shop',
  });
  expect((await world.call('drainName', { cluster: 'west', name: 'up.shop' })).failingOpen).toEqual([NAME]);
  await world.call('undrainName', { cluster: 'east', name: 'up.shop' });
  expect((await world.ask(NAME, { home: 'west' })).text).toBe(`NOERROR ${EAST}`);
});

describe("a team's wildcard", () => {
  const wildcard = (namespace) => ingress(`${namespace}/all`, { '*.corp.example': [] }, { balancer: [SECOND] });

  test.for([
    ['other', 'REFUSED'],
    ['shop', `NOERROR ${SECOND}`],
  ])('of %s gives %s for a name that shop has with no address, or has reserved', async ([namespace, expected]) => {
    await world.push('east', [wildcard(namespace), site('web', [], {}, { balancer: [] })]);
    expect((await world.ask(NAME)).text).toBe(expected);
    await world.push('east', [wildcard(namespace)]);
    expect((await world.ask(NAME)).text).toBe(expected);
    await world.clock.advance(3_601_000);
    expect((await world.ask(NAME)).text).toBe(`NOERROR ${SECOND}`);
  });
});
