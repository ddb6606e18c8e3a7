import { beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { service } from '../support/objects.ts';
import { cli, tempFile } from '../support/processes.ts';
import { RESOLVER, startWorker } from '../support/worker.ts';

const head = (kind) => `apiVersion: kubedoh/v1alpha1\nkind: ${kind}Configuration\n`;
const yaml = (text) => tempFile('config.yaml', text);
let worker;

beforeAll(async () => {
  worker = await startWorker();
});

test('a file may hold both kinds', async () => {
  const file = yaml(`${head('Resolver')}upstreams:\n---\n${head('Exporter')}cluster: east\n`);
  expect(await cli(['config', 'validate', '-f', file])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('ResolverConfiguration, ExporterConfiguration'),
  });
});

test.for([
  ['', /is empty/],
  ['fleetDomain: a.b', /kind is missing/],
  ['apiVersion: kubedoh/v1alpha1\nkind: ResolverConfig', /did you mean ResolverConfiguration/],
  ['apiVersion: v1\nkind: List', /kind: List is not a kubedoh config/],
  ['apiVersion: v1\nkind: ResolverConfiguration', /apiVersion: .*kubedoh\/v1alpha1/],
  [`${head('Resolver')}negativeTtl: 5`, /negativeTtl.*negativeTTL/],
  [
    `${head('Resolver')}federations: [{name: a, domain: b.c, preferlocal: true}]`,
    /federations\[0\].preferlocal.*preferLocal/,
  ],
  [`${head('Resolver')}upstreams: [http://dns.example.net/dns-query]`, /upstreams\[0\]: must use https/],
  [`${head('Resolver')}sharedTTL: 1\nsharedTTL: 2`, /unique at line 4/],
  [`${head('Exporter')}interval: 15`, /interval: must be a duration/],
])('validate explains a mistake (%#)', async ([text, cause]) => {
  const { code, stderr } = await cli(['config', 'validate', '-f', yaml(text)]);
  expect([code, stderr]).toEqual([2, expect.stringMatching(cause)]);
  expect(stderr).toContain('config.yaml');
});

test('diff shows what apply then does, with no restart, and get gives a file that applies', async () => {
  await worker.push('east', service('shop/web', { ips: ['10.96.0.1'] }));
  const change = ['-f', yaml(`${head('Resolver')}fleetDomain: corp.test\n`), '--federations', 'fed=example.com'];
  const ask = async () => (await worker.ask('web.shop.svc.east.corp.test')).text;
  expect((await worker.cli(['config', 'diff', ...change])).stdout).toMatch(/fleet.internal.*corp.test/s);
  expect(await ask()).toBe('REFUSED -');
  expect(await worker.cli(['config', 'apply', ...change, '--yes'])).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/in use, and would be dropped: fleet.internal\nApplied.\n/),
  });
  expect(await ask()).toBe('NOERROR A 10.96.0.1');

  const { stdout: live } = await worker.cli(['config', 'get']);
  expect(live).toMatch(/name: fed\n/);
  expect(await worker.cli(['config', 'apply', '-f', '-'], { input: live })).toMatchObject({ stderr: 'No changes.\n' });
});

test('a cluster that may be a typo gets a note, and a refusal names it', async () => {
  await worker.push('west', service('shop/web', { ips: ['10.96.0.2'] }));
  for (const args of [
    ['config', 'apply', '-f', yaml(`${head('Resolver')}defaultCluster: esat`), '--yes'],
    ['tokens', 'create', '--role', 'query', '--cluster', 'esat'],
  ]) {
    expect(await worker.cli(args)).toMatchObject({ code: 0, stderr: expect.stringMatching(/no cluster esat.*east/) });
  }
  expect((await worker.ask('web.shop.svc.cluster.local')).errors).toContain('the defaultCluster, esat, is not');
});

test('the JSON Schema takes a short file, and refuses an unknown field', async () => {
  const schema = z.fromJSONSchema(JSON.parse((await cli(['config', 'schema'])).stdout));
  const accepts = (document) => schema.safeParse(document).success;
  expect(accepts({ ...RESOLVER, federations: [{ name: 'a', domain: 'example.com' }] })).toBe(true);
  expect(accepts({ ...RESOLVER, kind: 'ExporterConfiguration', ttl: 5 })).toBe(true);
  expect(accepts({ ...RESOLVER, ttl: 5 })).toBe(false);
});

test('flags override the environment, which overrides the file', async () => {
  const file = yaml(`${head('Exporter')}cluster: file\nnetwork: file\nzone: file\n`);
  const { stdout } = await cli(['export', '--config', file, '--zone', 'flag', '--validate-config', '-o', 'json'], {
    env: { KUBEDOH_ZONE: 'env', KUBEDOH_NETWORK: 'env' },
  });
  expect(JSON.parse(stdout)).toMatchObject({ cluster: 'file', network: 'env', zone: 'flag', ttl: 30 });
});

test('a bad variable is named', async () => {
  expect(await cli(['export', '--cluster', 'a', '--validate-config'], { env: { KUBEDOH_TTL: 'long' } })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('KUBEDOH_TTL'),
  });
});
