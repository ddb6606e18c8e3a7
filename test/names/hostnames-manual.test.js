import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { service, slices } from '../support/objects.ts';
import { root } from '../support/processes.ts';
import { startWorker } from '../support/worker.ts';

const PAGE = readFileSync(join(root, 'docs/hostnames.md'), 'utf8');
const [CONFIG, MANIFESTS] = [...PAGE.matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => text);
const EXAMPLES = [...PAGE.matchAll(/\| `(\S+) ([A-Z]+)` \| (.+) \|$/gm)].map((match) => match.slice(1));

const documentsIn = (text) => parseAllDocuments(text).map((document) => document.toJS());

let worker;

function pushCluster(id, manifests, webEndpoint) {
  const web = service('shop/web', { ips: ['10.96.0.1'], endpoints: [webEndpoint] });
  return worker.push(id, [manifests, web, slices('payments/cards', ['10.1.0.2'])]);
}

beforeAll(async () => {
  worker = await startWorker();
  await worker.configure(documentsIn(CONFIG)[0]);
  await pushCluster('east', documentsIn(MANIFESTS), '!10.1.0.1');
  await pushCluster('west', documentsIn(MANIFESTS.replaceAll('203.0.113.1', '203.0.113.2')), '10.2.0.1');
});

test('the page has examples', () => expect(EXAMPLES.length).toBeGreaterThan(5));

test.for(EXAMPLES)('the page is right about %s %s', async ([name, type, answer]) => {
  const { rcode, chain } = await worker.ask(name, type, { home: 'east' });
  expect(chain[0] ?? rcode.replace('NOERROR', 'NODATA')).toBe(answer.replaceAll('`', ''));
  expect(chain.length).toBeLessThan(2);
});

test("the canary's annotations split the answers as the page says", async () => {
  const commands = [...PAGE.matchAll(/^kubectl --context (\w+) -n shop annotate ingress shop (.+)$/gm)];
  for (const [at, [, cluster, pairs]] of commands.entries()) {
    const manifests = documentsIn(MANIFESTS.replaceAll('203.0.113.1', `203.0.113.${at + 1}`));
    manifests[0].metadata.annotations = Object.fromEntries(pairs.split(' ').map((pair) => pair.split('=')));
    await pushCluster(cluster, manifests, '10.1.0.1');
  }
  let inWest = 0;
  for (let asked = 0; asked < 300; asked++) {
    inWest += Number((await worker.ask('shop.corp.example')).text === 'NOERROR A 203.0.113.2');
  }
  // The mean is 30, and these bounds are over five standard deviations away.
  expect(inWest).toBeGreaterThan(3);
  expect(inWest).toBeLessThan(65);
});
