import { expect, test } from 'vitest';
import { gateway, route } from '../support/gateways.ts';
import { claimsIn, dnsEndpoint, ingress } from '../support/hostnames.ts';
import { service, snapshotOf } from '../support/objects.ts';

const NAME = 'shop.corp.example';
const probesIn = (...objects) => claimsIn(snapshotOf(objects))[NAME].map(({ probe }) => probe);
const annotated = (value) => ingress('shop/a', { [NAME]: [] }, { annotations: { 'kubedoh/probe': value } });
const listeners = (...all) =>
  gateway('infra/edge', { listeners: all.map(([protocol, port]) => ({ name: `l${port}`, protocol, port })) });

test.for([
  ['an Ingress', [ingress('shop/a', { [NAME]: [] })], 'tcp:80'],
  ['an Ingress with TLS', [ingress('shop/a', { [NAME]: [] }, { tls: [NAME] })], 'tcp:443'],
  [
    'an Ingress with a wildcard certificate',
    [ingress('shop/a', { [NAME]: [] }, { tls: ['*.corp.example'] })],
    'tcp:443',
  ],
  ['an Ingress with the default certificate', [ingress('shop/a', { [NAME]: [] }, { tls: [] })], 'tcp:443'],
  [
    "an Ingress with another host's certificate",
    [ingress('shop/a', { [NAME]: [] }, { tls: ['b.corp.example'] })],
    'tcp:80',
  ],
  ['an HTTPRoute', [listeners(['HTTP', 8080]), route('infra/a', [NAME])], 'tcp:8080'],
  ['an HTTPRoute on two listeners', [listeners(['HTTP', 1080], ['HTTPS', 443]), route('infra/a', [NAME])], 'tcp:443'],
  ['a TLSRoute', [listeners(['TLS', 5432]), route('infra/a', [NAME], { kind: 'TLSRoute' })], undefined],
  ['a DNSEndpoint', [dnsEndpoint('shop/a', [[NAME, 'A', ['192.0.2.1']]])], undefined],
  [
    'a Service',
    [service('shop/a', { ips: ['10.96.0.1'], balancer: ['192.0.2.1'], annotations: { 'kubedoh/hostname': NAME } })],
    undefined,
  ],
])('the default probe of %s', ([, objects, expected]) => {
  expect(probesIn(objects)).toEqual([expected]);
});

test.for([
  ['none', undefined],
  [' None\n', undefined],
  ['TCP: 0443', 'tcp:443'],
  ['http:8080', 'http:8080/'],
  ['HTTPS:443/Health?Deep=1', 'https:443/Health?Deep=1'],
])('kubedoh/probe: %j', ([value, expected]) => {
  expect(probesIn(annotated(value))).toEqual([expected]);
});

test.for([
  'tcp',
  'tcp:0',
  'tcp:65536',
  'tcp:80/a',
  'udp:53',
  'http://a.example/',
  'http:80/a b',
  'http:80/a\r\nX: y',
  `http:80/${'a'.repeat(200)}`,
])('kubedoh/probe: %j is warned of, and leaves the default', (value) => {
  expect(probesIn(annotated(value))).toEqual(['tcp:80']);
  expect(JSON.stringify(snapshotOf([annotated(value)]).manifest)).toMatch(
    /kubedoh.probe is ignored: .* is not none, tcp:PORT/,
  );
});
