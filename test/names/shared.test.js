import { beforeAll, describe, expect, test } from 'vitest';
import { casesIn } from '../support/answers.ts';
import { alias, node, service, serviceExport, serviceImport } from '../support/objects.ts';
import { startWorker } from '../support/worker.ts';

const LABEL = 'service.alpha.kubernetes.io/dns-label-name';
const NUMBERS = { a: 1, b: 2, c: 3, d: 4, e: 5 };

let worker;

/** `C` is `ns.svc.clusterset.local`, and `F` the fleet domain. */
const expand = (text) => text.replace(/\bC\b/g, 'ns.svc.clusterset.local').replace(/\bF\b/g, 'fleet.internal');
const ask = (name, type, home) => worker.ask(expand(name), type, { home });
const check = async ({ home, name, type, expected }) =>
  expect((await ask(name, type, home)).text).toBe(expand(expected));

/** In cluster n, the cluster IP is 10.96.0.n, the pod 10.n.0.1 and the load balancer 192.0.2.n. */
function offer(cluster, name, { outside, ready = true, policy, priority, weight, ...options } = {}) {
  const n = NUMBERS[cluster];
  const annotations = {
    'kubedoh/policy': policy,
    'kubedoh/priority': priority,
    'kubedoh/weight': weight,
    ...options.annotations,
  };
  const defaults = {
    ips: [`10.96.0.${n}`],
    endpoints: [`${ready ? '' : '!'}10.${n}.0.1`],
    exported: true,
    targetPorts: { http: 80 },
  };
  return service(name.includes('/') ? name : `ns/${name}`, {
    ...defaults,
    ...(outside && { balancer: [`192.0.2.${n}`] }),
    ...options,
    annotations,
  });
}

beforeAll(async () => {
  worker = await startWorker();
  const headless = (endpoints, options) => service('ns/db', { endpoints, exported: true, ...options });
  const labelled = (cluster, name, label, options) =>
    offer(cluster, name, { outside: true, exported: false, annotations: { [LABEL]: label }, ...options });
  await worker.push('a', [
    node('n', 'us', 'us-1'),
    ...['web', 'ports', 'imported'].map((name) => offer('a', name)),
    offer('a', 'dual', {
      ips: ['10.96.0.1', 'fd00::1'],
      endpoints: ['10.1.0.1', 'fd00:1::1'],
      balancer: ['192.0.2.1', '2001:db8::1'],
    }),
    offer('a', 'sick', { ready: false, outside: true }),
    offer('a', 'dead', { ready: false, outside: true }),
    offer('a', 'hidden', { exported: false }),
    [
      offer('a', 'by-crd', { exported: false, targetPorts: { http: 8080 } }),
      serviceExport('ns/by-crd'),
      serviceExport('ns/ghost'),
    ],
    [alias('ns/aka', 'example.org'), serviceExport('ns/aka')],
    offer('a', 'failover', { outside: true, policy: 'failover', priority: '20' }),
    offer('a', 'weighted', { outside: true, policy: 'weighted', weight: '3' }),
    offer('a', 'zeros', { outside: true, policy: 'weighted', weight: '0' }),
    offer('a', 'argued', { outside: true, policy: 'failover', created: 2025 }),
    [offer('a', 'tied', { outside: true, policy: 'all' }), offer('a', 'mixed')],
    offer('a', 'external', { exported: false, externalIPs: ['198.51.100.1'], outside: true }),
    offer('a', 'typo', {
      outside: true,
      policy: 'nearst',
      weight: '-1',
      annotations: { 'kubedoh/exprt': 'true', [LABEL]: 'not a label' },
    }),
    [
      offer('a', 'elb', { balancer: ['One.elb.example'] }),
      offer('a', 'elbs', { balancer: ['one.elb.example'] }),
      offer('a', 'blend', { balancer: ['one.elb.example'] }),
    ],
    offer('a', 'static', { outside: true, annotations: { 'service.alpha.kubernetes.io/static-ip': 'true' } }),
    [labelled('a', 'site', 'shop'), labelled('a', 'dns', 'shop', { ports: { 'dns/UDP': 53 } })],
    headless(['db-0@10.1.0.5', 'db-0@fd00:1::5', '!db-1@10.1.0.6']),
    service('ns/cold', { endpoints: ['!10.1.0.7'], exported: true }),
  ]);
  await worker.push('b', [
    node('n', 'us', 'us-1'),
    [offer('b', 'web'), offer('b', 'sick', { outside: true }), offer('b', 'dead', { ready: false, outside: true })],
    offer('b', 'ports', { ports: { http: 80, admin: 81 }, targetPorts: { http: 80, admin: 81 } }),
    offer('b', 'failover', { outside: true, policy: 'failover', priority: '10' }),
    offer('b', 'weighted', { outside: true, policy: 'weighted' }),
    offer('b', 'zeros', { outside: true, policy: 'weighted', weight: '0' }),
    [
      offer('b', 'argued', { outside: true, policy: 'nearest' }),
      serviceExport('ns/argued', 2020),
      offer('b', 'tied', { outside: true }),
    ],
    [
      offer('b', 'elbs', { balancer: ['two.elb.example'] }),
      offer('b', 'blend', { outside: true }),
      offer('b', 'numbers', { ports: { http: 8080 }, targetPorts: { http: 8080 } }),
    ],
    [serviceImport('ns/imported', ['10.200.0.1']), serviceImport('only/imported', ['10.200.0.2'])],
    [labelled('b', 'other/thief', 'shop', { created: 2001 }), headless(['10.2.0.5'])],
    service('ns/mixed', { endpoints: ['10.2.0.8'], exported: true, created: 2020 }),
  ]);
  await worker.push('c', [node('n', 'us', 'us-2'), offer('c', 'web'), offer('c', 'vip'), offer('c', 'regional')], {
    routable: 'services',
  });
  await worker.push(
    'd',
    [
      node('n', 'eu', 'eu-1'),
      [
        offer('d', 'web', { outside: true }),
        offer('d', 'island'),
        offer('d', 'regional', { outside: true }),
        offer('d', 'numbers', { outside: true }),
      ],
      offer('d', 'failover', { outside: true, policy: 'failover' }),
      offer('d', 'weighted', { outside: true, policy: 'weighted', weight: '0' }),
      [
        headless(['db-0@10.4.0.5']),
        offer('d', 'site', {
          outside: true,
          annotations: { 'service.beta.kubernetes.io/azure-dns-label-name': 'shop' },
        }),
      ],
    ],
    { network: 'island' },
  );
  await worker.push('e', [node('n', 'us', 'us-1')]);
});

describe('clusterset.local', () => {
  test.for(
    casesIn(`
    the home's cluster IP         ; a ; web.C                  ; A    ; NOERROR A 10.96.0.1
    both families at home         ; a ; dual.C                 ; AAAA ; NOERROR AAAA fd00::1
    under the fleet domain too    ; a ; web.ns.svc.F           ; SRV  ; NOERROR SRV 80 web.ns.svc.F
    outside addresses beat pods   ; b ; dual.C                 ; AAAA ; NOERROR AAAA 2001:db8::1
    pods in the same zone         ; e ; web.C                  ; A    ; NOERROR A 10.1.0.1 | A 10.2.0.1
    with the pods' port           ; e ; _http._tcp.by-crd.C    ; SRV  ; NOERROR SRV 8080 by-crd.C
    the same region               ; e ; regional.C             ; A    ; NOERROR A 10.96.0.3
    routable services' port       ; e ; vip.C                  ; SRV  ; NOERROR SRV 80 vip.C
    no home gets all              ; - ; web.C                  ; A    ; NOERROR A 10.1.0.1 | A 10.2.0.1 | A 10.96.0.3 | A 192.0.2.4
    another network               ; a ; island.C               ; A    ; NOERROR -
    and its port                  ; a ; _http._tcp.island.C    ; SRV  ; NOERROR -
    at home on that network       ; d ; island.C               ; A    ; NOERROR A 10.96.0.4
    an unready home is left       ; a ; sick.C                 ; A    ; NOERROR A 192.0.2.2
    failing open keeps the policy ; a ; dead.C                 ; A    ; NOERROR A 10.96.0.1
    by a ServiceExport            ; b ; by-crd.C               ; A    ; NOERROR A 10.1.0.1
    not exported                  ; a ; hidden.C               ; A    ; NXDOMAIN -
    outside addresses alone       ; a ; external.C             ; A    ; NXDOMAIN -
    an export with no service     ; a ; ghost.C                ; A    ; NXDOMAIN -
    an ExternalName               ; a ; aka.C                  ; A    ; NXDOMAIN -
    a ServiceImport wins          ; b ; imported.C             ; A    ; NOERROR A 10.200.0.1
    with its ports                ; b ; _http._tcp.imported.C  ; SRV  ; NOERROR SRV 80 imported.C
    only at its home              ; e ; imported.C             ; A    ; NOERROR A 10.1.0.1
    an import's namespace         ; b ; only.svc.clusterset.local ; A ; NOERROR -
    which others do not have      ; a ; only.svc.clusterset.local ; A ; NXDOMAIN -
    ports are the union           ; a ; ports.C                ; SRV  ; NOERROR SRV 80 ports.C | SRV 81 ports.C
    differing numbers part ways   ; - ; _http._tcp.numbers.C   ; SRV  ; NOERROR SRV 80 numbers.ns.lb.d.F | SRV 8080 10-2-0-1.numbers.ns.svc.b.F
    a protocol has names below    ; a ; _tcp.web.C             ; SRV  ; NOERROR -
    no such port                  ; a ; _ftp._tcp.web.C        ; SRV  ; NXDOMAIN -
    no per-cluster name           ; a ; a.web.C                ; A    ; NXDOMAIN -
    the namespace                 ; - ; C                      ; A    ; NOERROR -
    one with no exports           ; - ; other.svc.clusterset.local ; A ; NXDOMAIN -
    svc                           ; - ; svc.clusterset.local   ; A    ; NOERROR -
    the apex                      ; - ; clusterset.local       ; NS   ; NOERROR NS ns.dns.clusterset.local
    the schema version            ; - ; dns-version.clusterset.local ; TXT ; NOERROR TXT 1.0.0
    headless has no policy        ; a ; db.C                   ; A    ; NOERROR A 10.1.0.5 | A 10.2.0.5
    headless, IPv6                ; a ; db.C                   ; AAAA ; NOERROR AAAA fd00:1::5
    headless, the other network   ; d ; db.C                   ; A    ; NOERROR A 10.4.0.5
    headless SRV                  ; a ; _http._tcp.db.C        ; SRV  ; NOERROR SRV 8080 10-2-0-5.b.db.C | SRV 8080 db-0.a.db.C
    a hostname                    ; b ; db-0.a.db.C            ; AAAA ; NOERROR AAAA fd00:1::5
    a dashed address              ; a ; 10-2-0-5.b.db.C        ; A    ; NOERROR A 10.2.0.5
    a hostname out of reach       ; a ; db-0.d.db.C            ; A    ; NOERROR -
    an unready hostname           ; a ; db-1.a.db.C            ; A    ; NXDOMAIN -
    no record at the cluster      ; a ; a.db.C                 ; A    ; NOERROR -
    a cluster without it          ; a ; c.db.C                 ; A    ; NXDOMAIN -
    headless with none ready      ; a ; cold.C                 ; A    ; NXDOMAIN -
    the oldest is headless        ; a ; mixed.C                ; A    ; NOERROR A 10.1.0.1 | A 10.2.0.8`),
  )('$about', check);

  test('out of reach and failing open each say so', async () => {
    expect((await ask('island.C', 'A', 'a')).errors).toMatch(/out of reach.*network island/);
    expect((await ask('dead.C', 'A', 'a')).errors).toMatch(/no candidate is healthy/);
    expect((await ask('sick.C', 'A', 'a')).errors).toBe('');
  });
});

describe('outside names and policies', () => {
  test.for(
    casesIn(`
    externalIPs and status      ; - ; external.ns.lb.F         ; A    ; NOERROR A 192.0.2.1 | A 198.51.100.1
    outside even at home        ; a ; dual.ns.lb.F             ; AAAA ; NOERROR AAAA 2001:db8::1
    SRV has the service's port  ; - ; _http._tcp.dual.ns.lb.F  ; SRV  ; NOERROR SRV 80 dual.ns.lb.F
    no outside address          ; - ; hidden.ns.lb.F           ; A    ; NXDOMAIN -
    health counts               ; a ; sick.ns.lb.F             ; A    ; NOERROR A 192.0.2.2
    but not for one cluster     ; - ; sick.ns.lb.a.F           ; A    ; NOERROR A 192.0.2.1
    a cluster without it        ; - ; sick.ns.lb.d.F           ; A    ; NXDOMAIN -
    only under the fleet domain ; a ; sick.ns.lb.cluster.local ; A    ; NXDOMAIN -
    a namespace                 ; - ; ns.lb.F                  ; A    ; NOERROR -
    in one cluster              ; - ; other.lb.b.F             ; A    ; NOERROR -
    and not in another          ; - ; other.lb.a.F             ; A    ; NXDOMAIN -
    lb                          ; - ; lb.F                     ; A    ; NOERROR -
    failover ignores the home   ; a ; failover.ns.lb.F         ; A    ; NOERROR A 192.0.2.2
    the oldest export decides   ; a ; argued.ns.lb.F           ; A    ; NOERROR A 192.0.2.1
    then the lowest id          ; b ; tied.ns.lb.F             ; A    ; NOERROR A 192.0.2.1 | A 192.0.2.2
    bad annotations are ignored ; - ; typo.C                   ; A    ; NOERROR A 192.0.2.1
    a hostname is a CNAME       ; - ; elb.ns.lb.F              ; A    ; NOERROR CNAME one.elb.example
    and an SRV target itself    ; - ; _http._tcp.elb.ns.lb.F   ; SRV  ; NOERROR SRV 80 one.elb.example
    two, with no upstream       ; - ; elbs.ns.lb.F             ; A    ; NOERROR CNAME one.elb.example
    addresses beat hostnames    ; - ; blend.ns.lb.F            ; A    ; NOERROR A 192.0.2.2
    a label, in two regions     ; - ; shop.app.F               ; A    ; NOERROR A 192.0.2.1 | A 192.0.2.4
    nearest applies             ; b ; shop.app.F               ; A    ; NOERROR A 192.0.2.1
    one region                  ; a ; shop.eu.app.F            ; A    ; NOERROR A 192.0.2.4
    SRV tells services apart    ; a ; shop.app.F               ; SRV  ; NOERROR SRV 53 shop.app.F | SRV 80 shop.app.F
    a port in a region          ; - ; _dns._udp.shop.us.app.F  ; SRV  ; NOERROR SRV 53 shop.us.app.F
    not in the other            ; - ; _dns._udp.shop.eu.app.F  ; SRV  ; NXDOMAIN -
    a region has names below    ; - ; eu.app.F                 ; A    ; NOERROR -
    app                         ; - ; app.F                    ; A    ; NOERROR -
    no such label               ; - ; none.app.F               ; A    ; NXDOMAIN -
    no such region              ; - ; shop.asia.app.F          ; A    ; NXDOMAIN -`),
  )('$about', check);

  test('weighted draws one cluster for each answer, and weight 0 only if all are 0', async () => {
    const draws = async (name) => {
      const texts = [];
      for (let count = 0; count < 200; count++) texts.push((await ask(name, 'A')).chain.join());
      return Object.groupBy(texts, (text) => text);
    };
    const weighted = await draws('weighted.ns.lb.F');
    expect(Object.keys(weighted).sort()).toEqual(['A 192.0.2.1', 'A 192.0.2.2']);
    expect(weighted['A 192.0.2.1'].length).toBeGreaterThan(115);
    expect(Object.keys(await draws('zeros.ns.lb.F')).sort()).toEqual(['A 192.0.2.1', 'A 192.0.2.2']);
  });

  test("only a static address's own name has the long TTL", async () => {
    const ttls = await Promise.all(
      ['static.ns.lb.a.F', 'static.ns.lb.F', 'sick.ns.lb.a.F'].map(
        async (name) => (await ask(name, 'A')).answers[0].ttl,
      ),
    );
    expect(ttls).toEqual([300, 10, 10]);
  });
});

test('clusters show names the object of each conflict and bad annotation', async () => {
  const [a, b] = await Promise.all(['a', 'b'].map(async (id) => (await worker.cli(['clusters', 'show', id])).stdout));
  for (const line of [
    /Service ns\/typo: .*kubedoh\/policy is ignored: "nearst" is not one of nearest/,
    /Service ns\/typo: .*kubedoh\/weight is ignored/,
    /Service ns\/typo: .*"kubedoh\/exprt" is unknown/,
    /Service ns\/typo: .*dns-label-name is ignored/,
    /ServiceExport ns\/ghost: ignored/,
    /Service ns\/aka: an ExternalName service cannot be exported/,
    /Service ns\/argued: .*kubedoh\/policy \(nearest in b; failover in a\)/,
    /Service ns\/mixed: .*being headless/,
    /Service ns\/ports: .*disagree on ports/,
    /Service ns\/elbs: .*no upstream/,
  ]) {
    expect(a).toMatch(line);
  }
  expect(b).toMatch(/Service other\/thief: .*shop belongs to namespace ns/);
  expect(a).not.toMatch(/thief|ns\/web:/);
});

describe('explain', () => {
  const explain = (name, cluster = 'e') => worker.api('GET', `/v1/explain?name=${expand(name)}&cluster=${cluster}`);

  test('gives every candidate with its reason, and each revision', async () => {
    const { steps, home, revisions } = await explain('web.C');
    expect(home).toEqual({ cluster: 'e', reason: 'the request names it' });
    expect(steps[0].candidates.map(({ cluster, taken, reason }) => `${cluster} ${taken} ${reason}`).sort()).toEqual([
      "a true it is in e's zone, which the policy nearest prefers; it answers with its ready pods",
      "b true it is in e's zone, which the policy nearest prefers; it answers with its ready pods",
      "c false the policy nearest prefers a cluster in e's zone",
      "d false the policy nearest prefers a cluster in e's zone",
    ]);
    expect(revisions.map(({ source }) => source).sort()).toEqual(['a', 'b', 'c', 'd', 'fleet index']);
    for (const { ageSeconds } of revisions) expect(ageSeconds).toBeGreaterThanOrEqual(0);
  });

  test.for([
    ['hidden.C', /not exported/, ['hidden.ns.svc.a.F.']],
    ['wbe.C', /not exported/, ['web.C.']],
    ['cold.ns.svc.cluster.local', /no ready endpoints/, []],
    ['web.nss.svc.cluster.local', /no such namespace/, ['web.ns.svc.cluster.local.']],
    ['nss.svc.cluster.local', /no such namespace/, ['ns.svc.cluster.local.']],
    ['_http._tcp.dua.ns.svc.cluster.local', /no service dua/, ['dual.ns.svc.cluster.local.']],
  ])('gives the cause of a miss, and near names: %s', async ([name, cause, near]) => {
    const { status, steps } = await explain(name, 'a');
    expect(status).toBe('NXDOMAIN');
    expect(steps[0].cause).toMatch(cause);
    expect(steps[0].nearNames).toEqual(near.map(expand));
  });
});

test('names are listed a page at a time, and searched', async () => {
  const names = [];
  for (let after = ''; after !== null; ) {
    const page = await worker.api('GET', `/v1/names?limit=2&search=WEB&after=${encodeURIComponent(after)}`);
    names.push(...page.names.map(({ name }) => name));
    after = page.next;
  }
  expect(names).toEqual(['a', 'b', 'c', 'd'].map((id) => expand(`web.ns.svc.${id}.F`)));
});

describe('with b drained', () => {
  beforeAll(() => worker.api('POST', '/v1/clusters/b/drain'));

  test.for(
    casesIn(`
    a drained home is left         ; b ; web.C             ; A ; NOERROR A 10.1.0.1
    failover moves on              ; - ; failover.ns.lb.F  ; A ; NOERROR A 192.0.2.1
    unready beats drained          ; - ; sick.ns.lb.F      ; A ; NOERROR A 192.0.2.1
    drained beats nothing          ; - ; thief.other.lb.F  ; A ; NOERROR A 192.0.2.2
    headless leaves it out         ; a ; db.C              ; A ; NOERROR A 10.1.0.5
    but its hostnames answer       ; a ; 10-2-0-5.b.db.C   ; A ; NOERROR A 10.2.0.5`),
  )('$about', check);
});

test('when its owner is removed, a label passes to the next claim and conflicts end', async () => {
  for (const id of ['a', 'd']) await worker.api('DELETE', `/v1/clusters/${id}`);
  expect((await ask('shop.app.F', 'A')).text).toBe('NOERROR A 192.0.2.2');
  expect((await ask('dual.C', 'A')).text).toBe('NXDOMAIN -');
  expect((await worker.show('b')).warnings.map(({ message }) => message)).toEqual([
    expect.stringContaining('undeclared network'),
  ]);
});
