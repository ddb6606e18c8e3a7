import { afterAll, beforeAll, expect, test } from 'vitest';
import { ENDPOINT_SLICE } from '../../src/exporter/kinds/endpoint-slice.ts';
import { KINDS, kindOf } from '../../src/exporter/kinds/index.ts';
import { objectKey } from '../../src/exporter/kinds/kind.ts';
import { SERVICE } from '../../src/exporter/kinds/service.ts';
import { FAMILIES } from '../../src/snapshot/families/index.ts';
import { modelOf, seededRandom, service, slices, snapshotOf } from '../support/objects.ts';

const DOMAINS = { domains: ['cluster.local'], source: 'test' };
const FRONTS = { name: 'fronts' };

/** A made-up kind that has the name of a real one, and whose rows depend on a Service and its slices. */
const FRONT = {
  name: 'Service',
  group: 'example.com',
  plural: 'services',
  versions: ['v1'],
  namespaced: true,
  trim: (object) => object.backend,
  emitRelated({ namespace, name, value: backend }, output, related) {
    const key = `${namespace}/${backend}`;
    if (!related.get(SERVICE, key)) return output.warn('its backend is missing');
    const ready = related.inGroup(ENDPOINT_SLICE, key).some(({ endpoints }) => endpoints.length > 0);
    output.row(FRONTS, name, { ready });
  },
};

const front = (name, backend) => ({
  apiVersion: 'example.com/v1',
  kind: 'Service',
  metadata: { namespace: 'shop', name },
  backend,
});
const frontsIn = ({ shards }) =>
  shards.map(({ text }) => JSON.parse(text)).find(({ family }) => family === 'fronts')?.entries;

beforeAll(() => {
  KINDS.push(FRONT);
  FAMILIES.push(FRONTS);
});

afterAll(() => {
  KINDS.pop();
  FAMILIES.pop();
});

test("a new kind's rows and warnings follow the objects that it looks for", () => {
  const model = modelOf(front('web', 'web'));
  expect(model.snapshot(DOMAINS).manifest.warnings).toMatchObject([
    { object: 'Service shop/web', message: 'its backend is missing' },
  ]);

  const [backend, slice] = service('shop/web', { endpoints: ['10.1.0.1'] });
  model.objects.set(SERVICE, backend);
  expect(model.snapshot(DOMAINS).manifest.warnings).toEqual([]);
  expect(frontsIn(model.snapshot(DOMAINS))).toEqual([['web', [{ ready: false }]]]);

  model.objects.set(ENDPOINT_SLICE, slice);
  expect(frontsIn(model.snapshot(DOMAINS))).toEqual([['web', [{ ready: true }]]]);
});

test('after any churn among related objects, a model equals one built afresh', () => {
  const random = seededRandom(1);
  const names = ['a', 'b', 'c'];
  const pool = names.flatMap((name) => [
    ...service(`shop/${name}`, { endpoints: ['10.1.0.1', 'fd00::1'] }),
    ...slices(`shop/${name}`, ['!10.1.0.1']),
    // These make one slice move from service to service.
    ...slices(`shop/${name}`, ['10.1.0.2']).map((slice) => ({
      ...slice,
      metadata: { ...slice.metadata, name: 'moving' },
    })),
    ...names.map((backend) => front(name, backend)),
  ]);
  const model = modelOf([]);
  const present = new Map();
  for (let step = 0; step < 1000; step++) {
    const object = random.pick(pool);
    const kind = kindOf(object);
    const key = objectKey(kind, object);
    if (random() < 0.4) {
      model.objects.delete(kind, key);
      present.delete(`${kind.group} ${key}`);
    } else {
      model.objects.set(kind, object);
      present.set(`${kind.group} ${key}`, object);
    }
    if (random() < 0.4) expect(model.snapshot(DOMAINS).blob).toEqual(snapshotOf([...present.values()]).blob);
  }
});
