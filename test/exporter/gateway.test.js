import { describe, expect, test } from 'vitest';
import { kindOf } from '../../src/exporter/kinds/index.ts';
import { objectKey } from '../../src/exporter/kinds/kind.ts';
import { gateway, listenerSet, reference, route } from '../support/gateways.ts';
import { claimsIn, faultsIn } from '../support/hostnames.ts';
import { modelOf, namespace, seededRandom, service, snapshotOf } from '../support/objects.ts';

const edge = (options) => gateway('infra/edge', options);
const web = (options) => route('shop/web', ['a.test'], options);
const labelled = (name, labels) => ({ ...namespace(name), metadata: { name, labels } });
const claimsOf = (objects, settings) => claimsIn(snapshotOf(objects, settings));
const namesOf = (objects, settings) => Object.keys(claimsOf(objects, settings)).sort().join(' ');
const addressesOf = (objects) => claimsOf(objects)['a.test']?.flatMap(({ values }) => values);
const warningsOf = (objects, settings) =>
  snapshotOf(objects, settings).manifest.warnings.map(({ object, message }) => `${object}: ${message}`);

describe('the names of a route', () => {
  test.for([
    // The listener's hostname, the route's hostnames, and what remains.
    [undefined, ['a.test', '*.b.test'], '*.b.test a.test'],
    ['a.test', [], 'a.test'],
    ['*.test', undefined, '*.test'],
    [undefined, [], ''],
    ['a.test', ['A.test.', 'b.test'], 'a.test'],
    ['*.a.test', ['x.y.a.test', 'a.test', 'xa.test'], 'x.y.a.test'],
    ['x.y.a.test', ['*.a.test'], 'x.y.a.test'],
    ['*.a.test', ['*.test'], '*.a.test'],
    ['*.test', ['*.a.test'], '*.a.test'],
    ['*.a.test', ['*.a.test', '*.b.test'], '*.a.test'],
    ['not a name', ['a.test'], ''],
    ['a.test', ['not a name'], ''],
  ])('a listener for %s and a route for %j', ([hostname, hostnames, expected]) => {
    expect(namesOf([edge({ listeners: [{ hostname }] }), route('shop/web', hostnames)])).toBe(expected);
  });

  test.for([
    [undefined, ['a.test'], 'a.test b.test'],
    [undefined, [], '*.test b.test'],
    ['annotation-only', ['a.test'], 'b.test'],
    ['annotation-only', [], 'b.test'],
    ['defined-hosts-only', ['a.test'], 'a.test'],
  ])('with annotated names, the source %s and the hostnames %j', ([source, hostnames, expected]) => {
    const annotations = { hostname: 'b.test, c.other', 'gateway-hostname-source': source };
    const objects = [edge({ listeners: [{ hostname: '*.test' }] }), route('shop/web', hostnames, { annotations })];
    expect(namesOf(objects)).toBe(expected);
  });

  test.for([
    ['HTTPRoute', 'http.test https.test'],
    ['GRPCRoute', 'http.test https.test'],
    ['TLSRoute', 'tls.test'],
    ['TCPRoute', 'tcp.test tls.test'],
    ['UDPRoute', 'udp.test'],
  ])('%s takes the listeners of its protocols', ([kind, expected]) => {
    const protocols = ['HTTP', 'HTTPS', 'TLS', 'TCP', 'UDP', 'constructor'];
    const listeners = protocols.map((protocol) => ({ protocol, hostname: `${protocol}.test` }));
    expect(namesOf([edge({ listeners }), route('shop/web', [], { kind })])).toBe(expected);
  });

  test.for([
    // What the spec says of the parent, what the status says, and the names.
    [{}, {}, 'a.test b.test'],
    [{ sectionName: 'l1' }, { sectionName: 'l1' }, 'b.test'],
    [{ port: 80 }, {}, 'a.test'],
    [{}, { sectionName: 'l0' }, 'a.test'],
    [{ sectionName: 'l1', port: 80 }, {}, ''],
    [{ sectionName: 'l1' }, { sectionName: 'l0' }, ''],
    [{ port: 80 }, { port: 81 }, ''],
    [{ name: 'other' }, {}, ''],
    [{}, { kind: 'Gateway', group: 'gateway.networking.k8s.io' }, 'a.test b.test'],
    [{ group: 'networking.istio.io' }, { group: 'networking.istio.io' }, ''],
  ])('a parent with %j, accepted as %j', ([inSpec, inStatus, expected]) => {
    const listeners = [{ hostname: 'a.test' }, { hostname: 'b.test', port: 81 }];
    const options = { parents: [reference('infra/edge', inSpec)], acceptedBy: [reference('infra/edge', inStatus)] };
    expect(namesOf([edge({ listeners }), route('shop/web', [], options)])).toBe(expected);
  });

  test.for([
    ['has no status', [edge(), web({ acceptedBy: [] })]],
    ['was refused', [edge(), web({ acceptedBy: [], refusedBy: [reference('infra/edge')] })]],
    ['is ignored', [edge(), web({ annotations: { 'kubedoh/ignore': 'true' } })]],
    ['has a refused Gateway', [edge({ accepted: false }), web()]],
    ['has a refused listener', [edge({ listeners: [{ accepted: false }] }), web()]],
    ['has an ignored Gateway', [edge({ annotations: { controller: 'other' } }), web()]],
    ['has a Gateway of another class', [edge(), web()], { gatewayClasses: ['inner'] }],
    ['is not among the sources', [edge(), web()], { sources: ['ingress'] }],
    ['belongs to a mesh', [web({ parents: [reference('shop/web', { group: '', kind: 'Service' })] })]],
  ])('a route that %s gives no name and no warning', ([, objects, settings]) => {
    expect([namesOf(objects, settings), warningsOf(objects, settings)]).toEqual(['', []]);
  });

  test('a Gateway of a chosen class counts before it has been accepted', () => {
    const pending = edge({ accepted: null, listeners: [{ accepted: null }] });
    expect(namesOf([pending, web()], { gatewayClasses: ['edge'] })).toBe('a.test');
  });
});

describe('allowedRoutes', () => {
  const selecting = (selector) => ({ namespaces: { from: 'Selector', selector } });
  const where = (key, operator, ...values) => selecting({ matchExpressions: [{ key, operator, values }] });

  test.for([
    [null, false],
    [{ namespaces: { from: 'Same' } }, false],
    [{ namespaces: { from: 'Selector' } }, false],
    [selecting({}), true],
    [selecting({ matchLabels: { tier: 'web' } }), true],
    [selecting({ matchLabels: { tier: 'web', team: 'x' } }), false],
    [selecting({ matchLabels: { 'kubernetes.io/metadata.name': 'shop' } }), true],
    [where('tier', 'In', 'db', 'web'), true],
    [where('tier', 'NotIn', 'web'), false],
    [where('team', 'NotIn', 'x'), true],
    [where('constructor', 'Exists'), false],
    [where('tier', 'DoesNotExist'), false],
    [{ namespaces: { from: 'All' }, kinds: [{ kind: 'HTTPRoute' }] }, true],
    [{ namespaces: { from: 'All' }, kinds: [{ kind: 'GRPCRoute' }] }, false],
    [{ namespaces: { from: 'All' }, kinds: [{ kind: 'HTTPRoute', group: 'other.test' }] }, false],
  ])('%j lets in a route from another namespace: %s', ([allowedRoutes, isAllowed]) => {
    const objects = [labelled('shop', { tier: 'web' }), edge({ listeners: [{ allowedRoutes }] }), web()];
    expect(namesOf(objects)).toBe(isAllowed ? 'a.test' : '');
  });

  test("by default, a Gateway takes its own namespace's routes", () => {
    const own = route('infra/web', ['a.test'], { parents: [{ name: 'edge' }] });
    expect(namesOf([edge({ listeners: [{ allowedRoutes: null }] }), own])).toBe('a.test');
  });

  test("where a namespace's labels are unknown, the route's status decides", () => {
    const objects = [edge({ listeners: [{ allowedRoutes: where('tier', 'Exists') }] }), web()];
    expect([namesOf(objects), namesOf([objects, namespace('shop')])]).toEqual(['a.test', '']);
  });
});

describe('ListenerSets', () => {
  const open = (options) => edge({ listenerSets: { from: 'All' }, ...options });
  const set = (options) => listenerSet('team/set', 'infra/edge', options);
  const onSet = web({ parents: [reference('team/set', { kind: 'ListenerSet' })] });
  const byLabel = edge({ listenerSets: { from: 'Selector', selector: { matchLabels: { sets: 'yes' } } } });
  const target = (address) => ({ annotations: { target: address } });

  test.for([
    ["its Gateway's address", [open(), set()], ['192.0.2.1']],
    ["its Gateway's target", [open(target('lb.test')), set()], ['lb.test']],
    ['its own target first', [open(target('lb.test')), set(target('192.0.2.9'))], ['192.0.2.9']],
    ['an address if a selector admits it', [byLabel, set(), labelled('team', { sets: 'yes' })], ['192.0.2.1']],
    ['nothing if a selector does not', [byLabel, set(), labelled('team', {})], undefined],
    ['nothing without allowedListeners', [edge(), set()], undefined],
    ['nothing if its Gateway allows only its own', [edge({ listenerSets: { from: 'Same' } }), set()], undefined],
    ['nothing if its Gateway is refused', [open({ accepted: false }), set()], undefined],
    ['nothing until it is accepted', [open(), set({ accepted: null })], undefined],
    ['nothing until its listener is', [open(), set({ listeners: [{ accepted: null }] })], undefined],
    ['nothing to a route that it shuts out', [open(), set({ listeners: [{ allowedRoutes: null }] })], undefined],
  ])('a set gives %s', ([, objects, expected]) => {
    expect(addressesOf([objects, onSet])).toEqual(expected);
  });

  test('an XListenerSet is the same', () => {
    const [group, kind] = ['gateway.networking.x-k8s.io', 'XListenerSet'];
    const experimental = { ...set(), kind, apiVersion: `${group}/v1alpha1` };
    const objects = [open(), experimental, web({ parents: [reference('team/set', { group, kind })] })];
    expect(addressesOf(objects)).toEqual(['192.0.2.1']);
  });
});

describe('the claims of a route', () => {
  const backend = (path, endpoint, options) => service(path, { ips: ['10.96.0.1'], endpoints: [endpoint], ...options });

  test.for([
    ['none yet', [edge({ addresses: [] }), web()], []],
    ['a hostname', [edge({ addresses: [{ type: 'Hostname', value: 'LB.test' }] }), web()], ['lb.test']],
    ['only a named one', [edge({ addresses: [{ type: 'NamedAddress', value: 'pool' }] }), web()], []],
    ["the Gateway's target", [edge({ annotations: { target: '192.0.2.8' } }), web()], ['192.0.2.8']],
    ["the route's target", [edge(), web({ annotations: { target: '192.0.2.9' } })], ['192.0.2.9']],
  ])('its address may be %s', ([, objects, expected]) => {
    expect(addressesOf(objects)).toEqual(expected);
  });

  test("two listeners of one Gateway make one claim, with the route's own settings", () => {
    const parents = ['l0', 'l1'].map((sectionName) => reference('infra/edge', { sectionName }));
    const annotations = { ttl: '1m', 'kubedoh/weight': '3' };
    expect(claimsOf([edge({ listeners: [{}, {}] }), web({ parents, annotations })])['a.test']).toEqual([
      {
        namespace: 'shop',
        object: 'HTTPRoute shop/web',
        probe: 'tcp:80',
        kind: 'HTTPRoute',
        since: 1767225600,
        values: ['192.0.2.1'],
        ttl: 60,
        weight: 3,
      },
    ]);
  });

  test.for([
    [['up', 'down'], undefined],
    [[{ name: 'up', weight: 0 }, 'down'], 'its backend Service shop/down has no serving endpoint'],
    [[{ name: 'up', namespace: 'other' }], 'its backend Service other/up does not exist'],
    [[{ name: 'down', group: 'multicluster.x-k8s.io', kind: 'ServiceImport' }], undefined],
  ])('with the backends %j, its fault is %s', ([backends, fault]) => {
    const objects = [edge(), web({ backends }), backend('shop/up', '10.1.0.1'), backend('shop/down', '!10.1.0.2')];
    expect(faultsIn(snapshotOf(objects), 'a.test')).toEqual([fault]);
  });

  test('a Gateway that is down does not take another with it', () => {
    const objects = [
      [edge(), backend('infra/proxy', '!10.1.0.1', { balancer: ['192.0.2.1'] })],
      gateway('infra/spare', { addresses: ['192.0.2.2'] }),
      web({ parents: [reference('infra/edge'), reference('infra/spare')] }),
    ];
    expect(addressesOf(objects)).toEqual(['192.0.2.1', '192.0.2.2']);
    expect(faultsIn(snapshotOf(objects), 'a.test')).toEqual([expect.stringMatching(/way in.*infra\/proxy/), undefined]);
  });

  test.for([{ namespaces: ['shop'] }, { excludeNamespaces: ['infra'] }])(
    'with %j, a Gateway outside still serves, and nothing else of its namespace is exported',
    (settings) => {
      const objects = [edge(), web(), route('infra/own', ['b.test'])];
      expect([namesOf(objects, settings), snapshotOf(objects, settings).manifest.counts.namespaces]).toEqual([
        'a.test',
        1,
      ]);
    },
  );

  test('what is missing, malformed or too much is warned of by name', () => {
    const many = Array.from({ length: 1025 }, (_, at) => `n${at}.test`);
    const objects = [
      web(),
      { ...gateway('infra/bad'), spec: { listeners: 'all' } },
      route('shop/many', many, { parents: [] }),
    ];
    expect(warningsOf(objects)).toEqual([
      expect.stringMatching(/^Gateway infra\/bad: skipped: spec.listeners/),
      'HTTPRoute shop/many: only 1024 of its 1025 hostnames are exported',
      expect.stringMatching(/^HTTPRoute shop\/web: its Gateway infra\/edge cannot be read.*list and watch gateways/),
    ]);
  });

  test('after any changes, a model equals a fresh one', () => {
    const random = seededRandom(13);
    const allowed = () =>
      random.pick([{ from: 'All' }, { from: 'Selector', selector: { matchLabels: { in: 'yes' } } }]);
    const listeners = () => [{ hostname: random.pick(['*.test', 'a.test']), allowedRoutes: { namespaces: allowed() } }];
    const parent = () => random.pick([reference('infra/edge'), reference('shop/set', { kind: 'ListenerSet' })]);
    const makers = [
      () => labelled('shop', { in: random.pick(['yes', 'no']) }),
      () => edge({ listeners: listeners(), listenerSets: allowed(), addresses: [`192.0.2.${random.below(2)}`] }),
      () => listenerSet('shop/set', 'infra/edge', { listeners: listeners(), accepted: random() < 0.8 }),
      () => route(`shop/r${random.below(3)}`, [], { parents: [parent(), parent()], backends: ['web'] }),
      () => random.pick(backend('shop/web', random.pick(['10.1.0.1', '!10.1.0.1']), { balancer: ['192.0.2.1'] })),
    ];
    const [model, current, seen] = [modelOf([]), new Map(), new Set()];
    for (let step = 0; step < 300; step++) {
      const object = random.pick(makers)();
      const kind = kindOf(object);
      const key = objectKey(kind, object);
      if (random() < 0.15) {
        model.objects.delete(kind, key);
        current.delete(kind.name + key);
      } else {
        model.objects.set(kind, object);
        current.set(kind.name + key, object);
      }
      const snapshot = model.snapshot({ domains: ['cluster.local'], source: 'test' });
      expect(snapshot.blob.text).toBe(snapshotOf([...current.values()]).blob.text);
      seen.add(JSON.stringify(claimsIn(snapshot)));
    }
    expect(seen.size).toBeGreaterThan(20);
  });
});
