import { beforeAll, describe, expect, test } from 'vitest';
import { casesIn } from '../support/answers.ts';
import { alias, namespace, pod, service } from '../support/objects.ts';
import { startWorker } from '../support/worker.ts';

let worker;
const check = async ({ home, name, type, expected }) =>
  expect((await worker.ask(name, type, { home })).text).toBe(expected);

beforeAll(async () => {
  worker = await startWorker();
});

test('before the first push, cluster.local is not ready', async () => {
  for (const name of ['web.shop.svc.cluster.local', '1.0.96.10.in-addr.arpa']) {
    expect(await worker.ask(name)).toMatchObject({ rcode: 'SERVFAIL', errors: '14 no cluster has pushed yet' });
  }
});

describe('with five clusters', () => {
  beforeAll(async () => {
    const web = (ip) => [service('shop/web', { ips: [ip] }), alias('shop/www', 'web.shop.svc.cluster.local')];
    await worker.push('east', [
      web('10.96.0.1'),
      pod('shop/a', ['10.1.0.1']),
      service('shop/public', { ips: ['198.51.100.7'] }),
    ]);
    await worker.push('west', [web('10.96.0.2'), namespace('dev')], { pods: 'insecure' });
    await worker.push('eu', web('10.96.0.3'), { domains: ['eu.local', 'second.local'], pods: 'disabled', ttl: 7 });
    await worker.push('corp', web('10.96.0.4'), { domains: ['corp.example'] });
    await worker.push('constructor', service('constructor/constructor', { ips: ['10.96.0.5'] }), {
      domains: ['constructor.fleet.internal'],
    });
  });

  test.for(
    casesIn(`
    the home decides              ; east ; web.shop.svc.cluster.local           ; A     ; NOERROR A 10.96.0.1
    another home                  ; west ; web.shop.svc.cluster.local           ; A     ; NOERROR A 10.96.0.2
    no home                       ; -    ; web.shop.svc.cluster.local           ; A     ; REFUSED -
    a home without the domain     ; eu   ; web.shop.svc.cluster.local           ; A     ; REFUSED -
    a domain of one cluster       ; east ; web.shop.svc.eu.local                ; A     ; NOERROR A 10.96.0.3
    its second domain             ; -    ; web.shop.svc.second.local            ; SRV   ; NOERROR SRV 80 web.shop.svc.second.local
    every domain is listed        ; -    ; cluster-domain.eu.fleet.internal     ; TXT   ; NOERROR TXT eu.local | TXT second.local
    the fleet zone                ; west ; web.shop.svc.east.fleet.internal     ; SRV   ; NOERROR SRV 80 web.shop.svc.east.fleet.internal
    an alias stays in its cluster ; west ; www.shop.svc.east.fleet.internal     ; A     ; NOERROR A 10.96.0.1 | CNAME web.shop.svc.cluster.local
    no such cluster               ; -    ; web.shop.svc.north.fleet.internal    ; A     ; NXDOMAIN -
    a cluster's apex              ; -    ; east.fleet.internal                  ; NS    ; NOERROR NS ns.dns.east.fleet.internal
    the fleet's apex              ; -    ; fleet.internal                       ; SOA   ; NOERROR SOA *
    names like object keys        ; -    ; constructor.constructor.svc.constructor.fleet.internal ; A ; NOERROR A 10.96.0.5
    and misses like them          ; east ; __proto__.svc.cluster.local          ; A     ; NXDOMAIN -
    a public domain's services    ; -    ; web.shop.svc.corp.example            ; A     ; NOERROR A 10.96.0.4
    and its TXT names             ; -    ; dns-version.corp.example             ; TXT   ; NOERROR TXT 1.1.0
    but not the rest of it        ; east ; www.corp.example                     ; A     ; REFUSED -
    unless it is the home's       ; corp ; www.corp.example                     ; A     ; NXDOMAIN -
    reverse names need a home     ; -    ; 1.0.96.10.in-addr.arpa               ; PTR   ; REFUSED -
    and use its first domain      ; eu   ; 3.0.96.10.in-addr.arpa               ; PTR   ; NOERROR PTR web.shop.svc.eu.local
    another cluster's address     ; eu   ; 1.0.96.10.in-addr.arpa               ; PTR   ; NXDOMAIN -
    a public cluster IP           ; east ; 7.100.51.198.in-addr.arpa            ; PTR   ; NOERROR PTR public.shop.svc.cluster.local
    another public address        ; east ; 8.100.51.198.in-addr.arpa            ; PTR   ; REFUSED -
    not an octet                  ; east ; 256.0.96.10.in-addr.arpa             ; PTR   ; NXDOMAIN -
    a padded octet                ; east ; 01.0.96.10.in-addr.arpa              ; PTR   ; NXDOMAIN -
    below an address              ; east ; 1.1.0.96.10.in-addr.arpa             ; PTR   ; NXDOMAIN -
    a partial IPv6 name           ; east ; 0.0.d.f.ip6.arpa                     ; PTR   ; NOERROR -
    insecure pods                 ; west ; 192-0-2-1.dev.pod.cluster.local      ; A     ; NOERROR A 192.0.2.1
    insecure, IPv6                ; west ; fd00--1.dev.pod.cluster.local        ; AAAA  ; NOERROR AAAA fd00::1
    insecure, no namespace        ; west ; 192-0-2-1.none.pod.cluster.local     ; A     ; NXDOMAIN -
    disabled pods                 ; eu   ; 10-1-0-1.shop.pod.eu.local           ; A     ; NXDOMAIN -
    dnscrypt-proxy's probe        ; -    ; abc.test.dnscrypt                    ; A     ; NXDOMAIN -`),
  )('$about', check);

  test("a cluster's TTL is its own", async () => {
    expect((await worker.ask('web.shop.svc.eu.local')).answers[0].ttl).toBe(7);
  });

  test('a refusal says how to choose', async () => {
    expect((await worker.ask('web.shop.svc.cluster.local')).errors).toMatch(
      /\/clusters\/ID\/dns-query.*--cluster.*defaultCluster/,
    );
  });

  test("the URL's home beats the token's, which beats defaultCluster", async () => {
    await worker.configure({ defaultCluster: 'east' });
    const token = await worker.token('query', 'west');
    const address = async (options) => (await worker.ask('web.shop.svc.cluster.local', 'A', options)).answers[0].data;
    expect([await address({}), await address({ token }), await address({ token, home: 'east' })]).toEqual([
      '10.96.0.1',
      '10.96.0.2',
      '10.96.0.1',
    ]);
  });

  test("a token whose home has not pushed gets no other cluster's addresses", async () => {
    const token = await worker.token('query', 'later');
    for (const name of ['web.shop.svc.cluster.local', '1.0.96.10.in-addr.arpa', 'web.shop.svc.later.fleet.internal']) {
      expect(await worker.ask(name, 'A', { token })).toMatchObject({
        rcode: 'SERVFAIL',
        errors: '14 cluster later has not pushed yet',
      });
    }
  });

  test('an unknown cluster in the URL is 404', async () => {
    await expect(worker.ask('web.shop.svc.cluster.local', 'A', { home: 'north' })).rejects.toThrow('HTTP 404');
  });

  test.for([
    ['web', 'NOERROR', ['CNAME web.shop.svc.cluster.local', 'A 10.96.0.2']],
    ['web.shop', 'NOERROR', ['CNAME web.shop.svc.cluster.local', 'A 10.96.0.2']],
    ['web.shop.svc', 'NOERROR', ['CNAME web.shop.svc.cluster.local', 'A 10.96.0.2']],
    ['www', 'NOERROR', ['CNAME www.shop.svc.cluster.local', 'CNAME web.shop.svc.cluster.local', 'A 10.96.0.2']],
    ['web.shop.svc.cluster.local', 'NOERROR', ['A 10.96.0.2']],
    ['dev', 'REFUSED', []],
    ['example.org', 'REFUSED', []],
    [`${'a'.repeat(62)}.`.repeat(4).slice(0, -1), 'REFUSED', []],
  ])("a pod's search path: %s", async ([name, rcode, chain]) => {
    expect(await worker.ask(name, 'A', { home: 'west', namespace: 'shop' })).toMatchObject({ rcode, chain });
  });
});
