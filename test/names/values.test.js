import { expect, test } from 'vitest';
import { recordText } from '../../src/dns/record-layouts.ts';
import { withTtlsWithin } from '../../src/resolver/real-zone.ts';
import { UpstreamCache } from '../../src/resolver/upstreams/client.ts';
import { useFreshWorld, world } from '../registry/fresh-world.js';
import { dnsEndpoint, ingress } from '../support/hostnames.ts';

useFreshWorld();

const hostZones = [{ domain: 'corp.example' }];
const valuesAt = async (name, type) => {
  const { answers, rrset } = await world.ask(name, { type });
  return [...answers, ...rrset].map((record) => (typeof record.data === 'string' ? record.data : recordText(record)));
};

test.for([
  ['MX', '10 mail1', '10 mail1.corp.example.'],
  ['MX', '10 mail1.', '10 mail1.'],
  ['MX', '10 mail.example.net', '10 mail.example.net.'],
  ['MX', '0 .', '0 .'],
  ['SRV', '1 2 3 db ', '1 2 3 db.corp.example.'],
  ['CNAME', 'db', 'db.corp.example'],
  ['TXT', '( "v=DKIM1; "\r\n\t"p=abc" )  ; the key\n', '"v=DKIM1; " "p=abc"'],
  ['TXT', '(plain)', '"(plain)"'],
])('the %s value %j is served as %s, from the config and from a DNSEndpoint', async ([type, written, served]) => {
  await world.configure({ hostZones, records: [{ name: 'a.corp.example', type, values: [written] }] });
  await world.push('east', [dnsEndpoint('shop/b', [['b.corp.example', type, [written]]])]);
  expect([await valuesAt('a.corp.example', type), await valuesAt('b.corp.example', type)]).toEqual([
    [served],
    [served],
  ]);
});

test("a custom prefix replaces external-dns's own", async () => {
  await world.configure({ hostZones });
  const annotations = { 'inner.example/target': '10.0.0.1', target: '192.0.2.9' };
  await world.push('east', [ingress('shop/web', { 'a.corp.example': [] }, { annotations })], {
    annotationPrefix: 'inner.example',
  });
  expect(await valuesAt('a.corp.example', 'A')).toEqual(['10.0.0.1']);
});

test("an upstream's answer in a host zone is cached for no longer than it is passed on", () => {
  const cache = new UpstreamCache();
  const answers = [{ name: 'a.corp.example', type: 1, ttl: 900, data: new Uint8Array(4) }];
  cache.store('key', { rcode: 0, answers, rrset: [], authority: [], additional: [], errors: [] }, 0);
  const limited = (reply) => withTtlsWithin(reply, { negativeTTL: 5, sharedTTL: 10 });
  expect([9000, 10_000].map((now) => cache.fresh('key', now, limited)?.answers[0].ttl)).toEqual([1, undefined]);
});
