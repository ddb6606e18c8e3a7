import { beforeAll, describe, expect, test } from 'vitest';
import { CLOUD_REGIONS } from '../../src/config/cloud-regions.ts';
import { RegionMap } from '../../src/resolver/catalog-view.ts';
import { queryBytes, readReply } from '../support/answers.ts';
import { ingress } from '../support/hostnames.ts';
import { node, service } from '../support/objects.ts';
import { until } from '../support/processes.ts';
import { startWorker } from '../support/worker.ts';

/** Below /edge, the Worker gets a request as it would on Cloudflare. Anywhere else it runs as under `kubedoh serve`. */
const WITH_EDGE = `
  import worker from './bundle.js';
  export { Registry } from './bundle.js';
  export default {
    fetch(request, env, ctx) {
      if (!request.url.includes('/edge/')) return worker.fetch(request, env, ctx);
      const atEdge = new Request(request.url.replace('/edge/', '/'), request);
      return worker.fetch(atEdge, { ...env, KUBEDOH_LOCAL: undefined }, ctx);
    },
  };`;

const PLACES = { paris: '48.9,2.4', boston: '42.4,-71.1', samoa: '-13.8,-171.8', oslo: '59.9,10.8' };
/** Each cluster's region, and the last byte of its addresses. */
const CLUSTERS = { aws: ['us-east-1', 1], gcp: ['europe-west1', 2], azure: ['australiaeast', 3], own: ['DC_1', 4] };
const STEERED = { steerByLocation: true, freshnessSeconds: 1, hostZones: [{ domain: 'corp.example' }] };
const WEB = 'web.shop.lb.fleet.internal';

let worker;

function objectsOf(id) {
  const [region, byte] = CLUSTERS[id];
  const serving = { ips: ['10.96.0.1'], endpoints: [`10.${byte}.0.1`], balancer: [`192.0.2.${byte}`] };
  const everywhere = [node('n', region, `${region}-a`), service('shop/wide', serving)];
  if (id === 'own') return everywhere;
  const label = { 'service.alpha.kubernetes.io/dns-label-name': 'store' };
  return [
    everywhere,
    service('shop/web', { ...serving, exported: true, annotations: label }),
    ingress('shop/front', { 'shop.corp.example': ['web'] }, { balancer: serving.balancer }),
    service('shop/all', { ...serving, annotations: { 'kubedoh/policy': 'all' } }),
    service('shop/sick', { ...serving, ...(id === 'gcp' && { endpoints: ['!10.2.0.1'] }) }),
  ];
}

beforeAll(async () => {
  worker = await startWorker({ wrapper: WITH_EDGE });
  for (const id of Object.keys(CLUSTERS)) await worker.push(id, objectsOf(id));
});

/** Miniflare makes `request.cf` of this header. */
function placedAt(place) {
  const [latitude, longitude] = (PLACES[place] ?? place).split(',');
  return { 'mf-cf-blob': JSON.stringify({ latitude, longitude }) };
}

/** Gives the ids of the clusters that answer. */
async function answering(name, headers, prefix = '/edge') {
  const response = await worker.post(queryBytes(name), { path: `${prefix}/dns-query`, headers });
  const addresses = readReply(await response.bytes()).answers.map(({ data }) => data);
  return Object.keys(CLUSTERS)
    .filter((id) => addresses.includes(`192.0.2.${CLUSTERS[id][1]}`))
    .join(' ');
}

const explain = (...flags) => worker.cli(['query', WEB, '--explain', ...flags]);

describe('by default', () => {
  test('a place changes nothing, and --from says why', async () => {
    expect(await answering(WEB, placedAt('paris'))).toBe('aws gcp azure');
    expect((await explain('--from', PLACES.paris)).stdout).toContain('place: none, because steerByLocation is off');
    expect((await worker.show('own')).warnings).toEqual([]);
  });
});

describe('with steerByLocation', () => {
  beforeAll(async () => {
    await worker.configure(STEERED);
    await until(async () => (await answering(WEB, placedAt('paris'))) === 'gcp', 'the config');
  });

  test.for([WEB, 'web.shop.svc.clusterset.local', 'store.app.fleet.internal', 'shop.corp.example'])(
    '%s gives each client its closest region, from the cache too',
    async (name) => {
      const answers = [];
      for (const place of ['paris', 'boston', 'samoa', 'paris']) answers.push(await answering(name, placedAt(place)));
      expect(answers).toEqual(['gcp', 'aws', 'azure', 'gcp']);
    },
  );

  test('health, another policy and a home cluster all come first', async () => {
    expect(await answering('sick.shop.lb.fleet.internal', placedAt('paris'))).toBe('aws');
    expect(await answering('all.shop.lb.fleet.internal', placedAt('paris'))).toBe('aws gcp azure');
    expect(await answering(WEB, placedAt('paris'), '/edge/clusters/azure')).toBe('azure');
    expect(await answering(WEB, placedAt('paris'), '/edge/clusters/own')).toBe('aws gcp azure');
  });

  test.for([
    ['no request.cf', {}],
    ['no coordinates', { 'mf-cf-blob': '{"colo":"CDG"}' }],
    ['empty coordinates', placedAt(',')],
    ['coordinates off the Earth', placedAt('91,0')],
    ['only headers', { 'cf-iplatitude': '48.9', 'cf-iplongitude': '2.4', 'cf-ipcountry': 'FR' }],
  ])('all answer a client with %s', async ([, headers]) => {
    expect(await answering(WEB, headers)).toBe('aws gcp azure');
  });

  test('under serve, a client cannot say where it is', async () => {
    const headers = placedAt('paris');
    expect(await answering(WEB, headers, '')).toBe('aws gcp azure');
    const locationAt = async (prefix) =>
      (await (await worker.request(`${prefix}/v1/explain?name=${WEB}`, { headers })).json()).location.place;
    expect([await locationAt(''), await locationAt('/edge')]).toEqual([null, { latitude: 48.9, longitude: 2.4 }]);
  });

  test('--explain --from shows what a client there would get', async () => {
    const { stdout } = await explain('--from', PLACES.samoa);
    expect(stdout).toContain("Client's place: -13.8,-171.8, because the request names it");
    expect(stdout.match(/IN\tA\t.+/g)).toEqual(['IN\tA\t192.0.2.3']);
    expect(stdout).toMatch(/skipped +aws .*australiaeast, the region closest to the client/);
  });

  test('a bad --from is refused, with the right form', async () => {
    expect(await explain('--from', '151.2,-33.9')).toMatchObject({ code: 2, stderr: expect.stringMatching(/LAT,LON/) });
    expect((await worker.cli(['query', WEB, '--from', '1,2'])).stderr).toContain('--from needs --explain');
    await expect(worker.api('GET', `/v1/explain?name=${WEB}&from=paris`)).rejects.toThrow(/from.*LAT,LON/);
  });

  test('a cluster in an unknown region makes all answer, and is warned of, until regions places it', async () => {
    const wide = () => answering('wide.shop.lb.fleet.internal', placedAt('oslo'));
    expect(await wide()).toBe('aws gcp azure own');
    expect((await worker.show('own')).warnings).toEqual([
      { object: 'Cluster own', message: expect.stringContaining('add its region dc-1 to regions') },
    ]);
    await worker.configure({ ...STEERED, regions: [{ name: 'DC_1', latitude: 59.3, longitude: 18.1 }] });
    await expect.poll(wide, { timeout: 20_000 }).toBe('own');
    expect((await worker.show('own')).warnings).toEqual([]);
  });
});

test('a bad region is refused with its path', async () => {
  const region = { name: 'dc-1', latitude: 50, longitude: 8 };
  await expect(worker.configure({ regions: [{ ...region, latitude: 91 }] })).rejects.toThrow('regions[0].latitude');
  await expect(worker.configure({ regions: [region, { ...region, name: 'DC_1' }] })).rejects.toThrow('twice');
});

test('regions that are equally far share a rank, and the config corrects the table', () => {
  const names = ['us-east-1', 'eu-central-1', 'europe-west3', 'constructor'];
  const paris = { latitude: 48.9, longitude: 2.4 };
  expect(new RegionMap(names, []).ranksFrom(paris)).toEqual([['eu-central-1', 'europe-west3'], ['us-east-1']]);
  expect(new RegionMap(names, [{ name: 'us-east-1', ...paris }]).ranksFrom(paris)[0]).toEqual(['us-east-1']);
});

test.for([
  [/^(us-|usgov|ca-|canada|northamerica|mx-|mexico)|us\d?$/, [15, 55], [-125, -65]],
  [/^(eu|uk|france|germany|norway|sweden|switzerland|italy|spain|poland)|europe$/, [36, 62], [-10, 30]],
  [/^(sa-|southamerica|brazil|chile)/, [-35, -20], [-72, -40]],
  [/^(af|southafrica)/, [-35, -25], [18, 30]],
  [/^(me-|il-|israel|uae|qatar)/, [24, 33], [34, 56]],
  [/^(australia|newzealand)/, [-39, -33], [144, 176]],
  [/^(ap-|cn-|china|japan|korea)|asia|india/, [-39, 42], [69, 176]],
])('the built-in regions named like %s lie in that part of the world', ([pattern, [south, north], [west, east]]) => {
  const named = [...CLOUD_REGIONS].filter(([name]) => pattern.test(name));
  const isInside = ([, [latitude, longitude]]) =>
    latitude > south && latitude < north && longitude > west && longitude < east;
  expect(named.length).toBeGreaterThan(1);
  expect(named.filter((region) => !isInside(region))).toEqual([]);
});
