import { expect, test } from 'vitest';
import { mergeConfigs } from '../../src/config/config-file.ts';
import { resolverConfig } from '../../src/config/resolver.ts';
import { lockOuts } from '../../src/node/lock-outs.ts';

const HEADING = { apiVersion: 'kubedoh/v1alpha1', kind: 'ResolverConfiguration' };
const merge = (first, ...rest) =>
  mergeConfigs([{ ...HEADING, ...first }, ...rest].map((each, at) => ({ name: `file${at + 1}`, documents: [each] })))
    .ResolverConfiguration;
const keys = (...ids) => ({ keys: ids.map((kid) => ({ kty: 'RSA', kid })) });
const identity = (fields) => ({ cluster: 'east', issuer: 'i', subject: 's', jwks: keys('a'), ...fields });

test('a later file overrides only what it sets', () => {
  const first = { sharedTTL: 1, negativeTTL: 2, freshnessSeconds: 3, upstreams: ['https://a.example/dns-query'] };
  const second = { sharedTTL: 10, negativeTTL: null, upstreams: ['https://b.example/dns-query'] };
  expect(merge(first, second)).toMatchObject({ ...second, negativeTTL: 2, freshnessSeconds: 3 });
});

const record = (type, value) => ({ name: 'db.corp.example', type, values: [value] });
const region = (name, latitude) => ({ name, latitude, longitude: 0 });
/** Each has an entry that stays, one that is replaced, and its replacement. */
const LISTS = {
  federations: [
    { name: 'a', domain: 'a.example' },
    { name: 'b', domain: 'b.example' },
    { name: 'b', domain: 'c.example' },
  ],
  clusterIdentities: [identity({ cluster: 'west' }), identity(), identity({ issuer: 'new' })],
  hostZones: [{ domain: 'a.example' }, { domain: 'B.Example.' }, { domain: 'b.example', unclaimed: 'refuse' }],
  records: [record('TXT', '"***"'), record('A', '192.0.2.1'), record('A', '192.0.2.2')],
  regions: [region('a', 1), region('B', 2), region('b', 3)],
};

test.for(Object.entries(LISTS))('%s add up by key', ([field, [kept, replaced, replacement]]) => {
  const zones = field === 'records' ? { hostZones: [{ domain: 'corp.example' }] } : {};
  const merged = merge({ [field]: [kept, replaced] }, { [field]: [replacement] }, { [field]: [], ...zones });
  expect(merged[field]).toMatchObject([kept, replacement]);
});

test('every list but upstreams has a key', () => {
  const lists = Object.entries(resolverConfig.parse(HEADING)).filter(([, value]) => Array.isArray(value));
  expect(lists.map(([field]) => field).filter((field) => !(field in LISTS))).toEqual(['upstreams']);
});

test.for([
  [{ sharedTTL: -1 }, /^file2: sharedTTL/],
  [{ records: [record('A', '192.0.2.1')] }, /^file1 \+ file2: records\[0\].name: lies in no host zone/],
  [{ kind: 'ExporterConfiguration', url: 'https://a.example/***' }, /url: is masked/],
  [{ upstream: [] }, /did you mean upstreams\?$/],
  [{ freshness: 1 }, /did you mean freshnessSeconds\?$/],
  [{ banana: 1 }, /banana: unknown field$/],
  [{ metadata: {} }, /metadata: unknown field$/],
])('a mistake is explained (%#)', ([second, message]) => {
  expect(() => merge({}, second)).toThrow(message);
});

test.for([
  [undefined, 'exporter and proxy of cluster east: its entry in clusterIdentities is removed'],
  [{ cluster: 'west' }, 'exporter and proxy of cluster east: its entry in clusterIdentities is removed'],
  [{ issuer: 'other' }, 'exporter and proxy of cluster east: its issuer changes'],
  [{ subject: 'other' }, 'exporter of cluster east: its subject changes'],
  [{ proxySubject: undefined }, 'proxy of cluster east: its proxySubject changes'],
  [{ jwks: keys('b') }, 'exporter and proxy of cluster east: keys'],
  [{ jwks: undefined, jwksUri: 'https://a.example/' }, 'exporter and proxy of cluster east: keys'],
  [{ jwks: keys('b', 'a') }, undefined],
  [{}, undefined],
])('a change of identity to %j locks out: %s', ([change, warning]) => {
  const live = identity({ proxySubject: 'p' });
  const warnings = lockOuts([live], change ? [{ ...live, ...change }] : []);
  expect(warnings).toEqual(warning ? [expect.stringContaining(warning)] : []);
});

test('adding a proxy locks nobody out', () => {
  expect(lockOuts([identity()], [identity({ proxySubject: 'p' })])).toEqual([]);
});
