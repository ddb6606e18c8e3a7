import { appendFileSync, cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { chartFor } from '../../src/cli/join/helm.ts';
import { mustRun, tempDir, tempFile } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';

const DIGEST = `sha256:${'1f'.repeat(32)}`;
const BUNDLE = { bundle: { enabled: true } };

async function render(values, chart = 'deploy/chart') {
  const file = tempFile('values.json', { cluster: 'east', url: 'https://dns.example.com', ...values });
  const text = await mustRun('helm', ['template', 'dns', chart, '--values', file], { env: { HOME: tempDir() } });
  return parseAllDocuments(text).map((document) => document.toJS());
}

const ofKind = (objects, ...kinds) => objects.filter((object) => kinds.includes(object?.kind));
const podsOf = (objects) =>
  ofKind(objects, 'Deployment', 'CronJob').map(({ spec }) => (spec.jobTemplate?.spec ?? spec).template);

function copyOfChart() {
  const chart = tempDir();
  cpSync('deploy/chart', chart, { recursive: true });
  return chart;
}

describeWith(['helm'], "the chart's values", () => {
  test.for(['watch', 'cron'])('the settings for pods reach every workload in %s mode', async (mode) => {
    const affinity = { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1 }] } };
    const extraEnv = [
      { name: 'HTTPS_PROXY', valueFrom: { secretKeyRef: { name: 'proxy', key: 'url' } } },
      { name: 'NO_PROXY', value: '10.96.0.0/12,.svc' },
    ];
    const objects = await render({
      mode,
      affinity,
      extraEnv,
      priorityClassName: 'system-cluster-critical',
      podLabels: { billed: 'true', 'app.kubernetes.io/name': 'other' },
      proxy: { enabled: true },
    });
    const expected = {
      metadata: { labels: { billed: 'true', 'app.kubernetes.io/name': 'kubedoh' } },
      spec: {
        affinity,
        priorityClassName: 'system-cluster-critical',
        containers: [{ env: expect.arrayContaining(extraEnv) }],
      },
    };
    expect(podsOf(objects)).toMatchObject([expected, expected]);
    // A selector cannot be changed, so a label in one would stop the next upgrade.
    for (const { spec } of ofKind(objects, 'Deployment')) expect(spec.selector.matchLabels.billed).toBeUndefined();
  });

  test.for([
    ['images.example.com:5000/dns/exporter:1.0', 'images.example.com:5000/dns/exporter:1.0'],
    [`exporter:1.0@${DIGEST}`, `exporter@${DIGEST}`],
    [undefined, 'gcr.io/distroless/nodejs24-debian13:nonroot'],
  ])('the values for the image %s run %s', async ([given, image]) => {
    const pods = podsOf(await render({ ...chartFor(given).values, proxy: { enabled: true } }));
    expect(pods.map(({ spec }) => spec.containers[0].image)).toEqual([image, image]);
  });

  test.for([
    [false, []],
    [
      ['10.0.0.0/8', 'fd00::/8'],
      ['--probe=10.0.0.0/8', '--probe=fd00::/8'],
    ],
  ])('proxy.probe %j gives the flags %j', async ([probe, flags]) => {
    const args = podsOf(await render({ proxy: { enabled: true, probe } })).flatMap(
      ({ spec }) => spec.containers[0].args,
    );
    expect(args.filter((arg) => arg.startsWith('--probe'))).toEqual(flags);
  });

  test.for([
    [false, { 'dns-nameserver': ['UDP', 'TCP'] }],
    [true, { 'dns-nameserver': ['UDP'], 'dns-nameserver-tcp': ['TCP'] }],
  ])(
    "the name server runs as the proxy's account, behind load balancers (separateTCP: %s)",
    async ([separateTCP, protocols]) => {
      const objects = await render({ nameserver: { enabled: true, rateLimit: 0, service: { separateTCP } } });
      const { spec } = podsOf(objects).find((pod) => pod.spec.containers[0].name === 'nameserver');
      expect(spec.containers[0].args).toEqual(
        expect.arrayContaining(['nameserver', '--replica=/var/lib/kubedoh', '--probe', '--rate-limit=0']),
      );
      expect(ofKind(objects, 'ServiceAccount').map(({ metadata }) => metadata.name)).toContain(spec.serviceAccountName);
      expect(spec.serviceAccountName).toBe('dns-proxy');
      const balancers = ofKind(objects, 'Service').filter((each) => each.spec.type === 'LoadBalancer');
      expect(
        Object.fromEntries(
          balancers.map((each) => [each.metadata.name, each.spec.ports.map(({ protocol }) => protocol)]),
        ),
      ).toEqual(protocols);
    },
  );

  test.for([
    [{}, true],
    [{ name: 'laptops' }, false],
    [{ name: 'replicas', role: 'replica' }, true],
  ])('with the tokenSecret %o, whether the proxy keeps a replica is %s', async ([tokenSecret, keepsOne]) => {
    const args = podsOf(await render({ proxy: { enabled: true, tokenSecret } })).flatMap(
      ({ spec }) => spec.containers[0].args,
    );
    expect(args.includes('--replica=/var/lib/kubedoh')).toBe(keepsOne);
    expect(args.includes('--probe')).toBe(keepsOne);
  });

  test('a release keeps its own image, and what is no image is refused', () => {
    expect(chartFor(undefined, { image: { repository: 'exporter' } }).values).toEqual({});
    expect(() => chartFor('https://images.example.com/exporter')).toThrow(/--image: must name an image/);
  });

  test('each PodMonitor selects one workload, and names a port that it has', async () => {
    const podMonitor = { enabled: true, labels: { release: 'prometheus' }, interval: '30s' };
    const objects = await render({ podMonitor, proxy: { enabled: true } });
    const expected = podsOf(objects).map(({ metadata, spec }) => ({
      metadata: { labels: { release: 'prometheus' } },
      spec: {
        selector: { matchLabels: metadata.labels },
        podMetricsEndpoints: [{ port: spec.containers[0].livenessProbe.httpGet.port, interval: '30s' }],
      },
    }));
    expect(ofKind(objects, 'PodMonitor')).toMatchObject(expected);
  });

  test('by default there is no bundle and no PodMonitor', async () => {
    const objects = await render({});
    expect(ofKind(objects, 'ConfigMap', 'PodMonitor')).toMatchObject([{ metadata: { name: 'dns-exporter' } }]);
    expect(podsOf(objects)[0].spec.containers[0].image).toMatch(/^kubedoh-exporter:/);
  });

  test("the bundle's ConfigMaps hold it whole, and each is under 256 KiB with client-side apply's copy", async () => {
    const maps = ofKind(await render(BUNDLE), 'ConfigMap').filter((map) => map.binaryData);
    const parts = maps.flatMap((map) => Object.values(map.binaryData)).map((text) => Buffer.from(text, 'base64'));
    expect(Buffer.concat(parts).equals(readFileSync('deploy/chart/charts/bundle/bundle.br'))).toBe(true);
    for (const map of maps) expect(2 * JSON.stringify(map).length).toBeLessThan(256 * 1024);
  });

  test('a changed bundle rolls the pods, and a missing one is named', async () => {
    const chart = copyOfChart();
    const values = { ...BUNDLE, proxy: { enabled: true } };
    const before = podsOf(await render(values, chart));
    appendFileSync(join(chart, 'charts/bundle/bundle.br'), 'more');
    const after = podsOf(await render(values, chart));
    for (const at of [0, 1]) expect(after[at]).not.toEqual(before[at]);
    rmSync(join(chart, 'charts/bundle/bundle.br'));
    await expect(render(values, chart)).rejects.toThrow(/npm run build/);
  });

  test('the new values work in an upgrade that reuses those of 0.1.0, which has no defaults for them', async () => {
    const chart = copyOfChart();
    const [defaults] = parseAllDocuments(readFileSync('deploy/chart/values.yaml', 'utf8'));
    for (const key of ['bundle', 'podMonitor', 'podLabels', 'affinity', 'priorityClassName', 'extraEnv', 'proxy'])
      defaults.delete(key);
    writeFileSync(join(chart, 'values.yaml'), String(defaults));
    const values = { ...BUNDLE, podMonitor: { enabled: true } };
    expect(await render(values, chart)).toEqual(await render(values));
  });
});
