import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { mustRun, root } from '../support/processes.ts';
import { startServe } from '../support/worker.ts';

let demo;
let printed;

beforeAll(async () => {
  demo = await startServe(['--demo']);
  await demo.server.output(/undrain east/);
  printed = demo.server.stdout.split('\n').flatMap((line) => (line.startsWith('  ') ? line.trim() : []));
});

const json = async (...args) => JSON.parse((await demo.cli([...args, '-o', 'json'])).stdout);

test('the curl lines that it prints give addresses', async () => {
  const answers = [];
  for (const line of printed.filter((each) => each.startsWith('curl'))) {
    const { Answer } = JSON.parse(await mustRun('sh', ['-c', line]));
    answers.push(Answer.flatMap(({ type, data }) => (type === 1 ? data : [])).sort());
  }
  expect(answers).toEqual([
    ['10.102.0.20'],
    ['203.0.113.10', '203.0.113.20', '203.0.113.30'],
    ['203.0.113.21'],
    ['203.0.113.15'],
  ]);
});

test('the commands that it prints show a failover, and undo it', async () => {
  const script = printed.filter((line) => !line.startsWith('curl')).join('\n');
  const env = { KUBEDOH_ADMIN_TOKEN: demo.env.KUBEDOH_TOKEN, PATH: `${dirname(process.execPath)}:${process.env.PATH}` };
  const output = await mustRun('sh', ['-ec', script], { env });
  expect(output).toMatch(/shop.corp.example.\t10\tIN\tA\t203.0.113.25/);
  expect(output).toMatch(/skipped +east .*drained/);
  expect((await json('clusters', 'list')).map(({ id, state }) => `${id} ${state}`)).toEqual([
    'east active',
    'eu active',
    'west active',
  ]);
});

/** The rows of docs/names.md that end in an example and its answer. */
const EXAMPLES = [...readFileSync(join(root, 'docs/names.md'), 'utf8').matchAll(/\| `(\S+) ([A-Z]+)` \| (.+) \|$/gm)];

test('the manual has examples', () => expect(EXAMPLES.length).toBeGreaterThan(20));

test.for(EXAMPLES.map((match) => match.slice(1)))('the manual is right about %s %s', async ([name, type, answer]) => {
  const { rcode, chain } = await demo.ask(name, type, {
    home: 'east',
    namespace: name.includes('.') ? undefined : 'shop',
  });
  const got = chain.length > 0 ? chain : [rcode === 'NOERROR' ? 'NODATA' : rcode];
  expect(got.toSorted()).toEqual(
    answer
      .replaceAll('`', '')
      .split(/, |<br>/)
      .sort(),
  );
});

test('the commands in the README and the rehearsal in the manual print what they say', async () => {
  const readme = ['docs/operating.md', 'README.md'].map((page) => readFileSync(join(root, page), 'utf8')).join('');
  const steps = [...readme.matchAll(/^\$ (?:kubedoh|node dist\/kubedoh.js) (.+?)\n(.*?)(?=^[$…`])/gms)];
  expect(steps).toHaveLength(6);
  try {
    for (const [, command, shown] of steps) {
      const { stdout, stderr } = await demo.cli(command.split(' '));
      expect(stdout + stderr).toContain(shown);
    }
  } finally {
    await demo.cli(['clusters', 'undrain', 'east']);
  }
});

test('query prints like dig, and exits 1 only if it gets no answer', async () => {
  expect(await demo.cli(['query', '-x', '10.102.0.1', '--cluster', 'west'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('1.0.102.10.in-addr.arpa.\t30\tIN\tPTR\tkubernetes.default.svc.cluster.local.'),
  });
  expect(await demo.cli(['query', 'wbe.shop.svc.cluster.local', '--explain'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/NXDOMAIN.*near names: web.shop.svc.cluster.local/s),
  });
  expect(await demo.cli(['query', 'example.org'])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('EDE: 20'),
  });
});

test('query --short prints only the values, and a failure is not an empty answer', async () => {
  const short = (name) => demo.cli(['query', name, '--cluster', 'east', '--short']);
  expect((await short('db.shop.svc.cluster.local')).stdout).toBe('pg.data.svc.cluster.local.\n10.1.2.10\n');
  expect(await short('wbe.shop.svc.cluster.local')).toMatchObject({ code: 0, stdout: '' });
  expect(await short('example.org')).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('REFUSED') });
});

test('a token is printed alone, listed without its secret, and revoked by id', async () => {
  const { stdout } = await demo.cli(['tokens', 'create', '--role', 'view', '--name', 'grafana', '--expires', '90d']);
  expect(stdout).toMatch(/^kdh_[-\w]+\n$/);
  const show = () => demo.cli(['clusters', 'show', 'eu'], { env: { KUBEDOH_TOKEN: stdout } });
  expect((await show()).stdout).toMatch(/^Region: +europe-west1$/m);
  const listed = await json('tokens', 'list');
  expect(JSON.stringify(listed)).not.toContain(stdout.trim());
  await demo.cli(['tokens', 'revoke', listed.find(({ name }) => name === 'grafana').id]);
  expect(await show()).toMatchObject({ code: 1, stderr: expect.stringContaining('revoked') });
});
