import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { namespace, service } from '../support/objects.ts';
import { cli, serveOnLoopback, tempFile } from '../support/processes.ts';
import { RESOLVER, startWorker } from '../support/worker.ts';

const HOSTILE = 'a\x1b[2J\x9b2J\x7f\u202e\u2066b';
const RAW = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/u;

test('control and bidirectional characters are escaped in text, JSON and logs', async () => {
  const worker = await startWorker();
  const items = [service('shop/web', { ips: ['10.96.0.1'], annotations: { 'kubedoh/policy': HOSTILE } })];
  const file = tempFile('objects.json', { kind: 'List', apiVersion: 'v1', items });
  await worker.push('west', [namespace('kube-system', HOSTILE), ...items]);
  const json = await worker.cli(['clusters', 'show', 'west', '-o', 'json']);
  const runs = [
    json,
    await worker.cli(['clusters', 'show', 'west']),
    await worker.cli(['export', '--cluster', 'east', '--from-file', file]),
    await worker.cli([HOSTILE]),
  ];
  const outputs = runs.map(({ stdout, stderr }) => stdout + stderr);
  outputs.push(await (await worker.request('/v1/clusters/west')).text());
  for (const output of outputs) {
    expect(output).not.toMatch(RAW);
    expect(output).toContain('\\u202e');
  }
  expect(JSON.parse(json.stdout).uid).toBe(HOSTILE);
});

test.for([
  'clusters list --token=Plain-Secret',
  'clusters list --password=Plain-Secret',
  'clusters list --token Plain-Secret',
  'clusters list --token-file Plain-Secret',
  'clusters list --token-file=Plain-Secret',
  'clusters list kdh_Secret',
  'clusters list -o Env-Secret',
  'config validate -f kdh_Secret',
  'kdh_Secret',
])('kubedoh %s does not repeat the token', async (line) => {
  const env = { KUBEDOH_URL: 'http://127.0.0.1:1', KUBEDOH_TOKEN: 'Env-Secret' };
  const { code, stdout, stderr } = await cli(line.split(' '), { env });
  expect([code, stdout, stderr]).toEqual([2, '', expect.stringMatching(/^(error|kubedoh): /)]);
  expect(stderr).not.toMatch(/secret/i);
});

test('a token file that is plainly a path is named when it is missing', async () => {
  const { stderr } = await cli(['clusters', 'list', '--url', 'http://127.0.0.1:1', '--token-file', './no-such-token']);
  expect(stderr).toContain('cannot read ./no-such-token');
});

test('requests have a User-Agent', async () => {
  const agents = [];
  const url = await serveOnLoopback(
    createServer(({ headers }, response) => {
      agents.push(headers['user-agent']);
      response.writeHead(404).end();
    }),
  );
  await cli(['clusters', 'list', '--url', url]);
  expect(agents).toEqual([expect.stringMatching(/^kubedoh\/\d/)]);
});

test('config validate warns of URLs that Cloudflare cannot fetch, by their host alone', async () => {
  const file = tempFile('kubedoh.json', {
    ...RESOLVER,
    upstreams: [
      'https://dns.example.net/dns-query',
      'https://192.0.2.1/secret',
      'https://[2001:db8::1]/',
      'https://dns/',
    ],
    clusterIdentities: [{ cluster: 'east', issuer: 'i', subject: 's', jwksUri: 'https://kubernetes.default.svc/keys' }],
  });
  const { code, stderr } = await cli(['config', 'validate', '-f', file]);
  expect([code, stderr.match(/(?<=^warning: )[^,]+/gm)]).toEqual([
    0,
    [
      'upstreams[1]: 192.0.2.1 is an IP address',
      'upstreams[2]: [2001:db8::1] is an IP address',
      'upstreams[3]: dns is a private name',
      'clusterIdentities[0].jwksUri: kubernetes.default.svc is a private name',
    ],
  ]);
  expect(stderr).not.toContain('secret');
});
