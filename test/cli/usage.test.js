import { expect, test } from 'vitest';
import { cli, freePort } from '../support/processes.ts';

async function helpPages(path = []) {
  const { stdout, code } = await cli([...path, '--help']);
  const listed = /^Commands:\n(.*?)\n\n/ms.exec(stdout)?.[1] ?? '';
  const names = [...listed.matchAll(/^ {2}(?!help\b)([a-z-]+)/gm)].map(([, name]) => name);
  const below = [];
  for (const name of names) below.push(...(await helpPages([...path, name])));
  return [{ command: ['kubedoh', ...path].join(' '), stdout, code }, ...below];
}

test('every command has --help, with an example of itself', async () => {
  const pages = await helpPages();
  expect(pages.map(({ command }) => command)).toEqual(
    expect.arrayContaining(['kubedoh serve', 'kubedoh tokens revoke']),
  );
  for (const { command, stdout, code } of pages) {
    expect([code, stdout.split('Example:')[1]], command).toEqual([0, expect.stringContaining(command)]);
  }
});

test.for([
  ['qurey', /Did you mean query/],
  ['query', /give either a name/],
  ['query a..b', /is not a DNS name/],
  ['query web NOPE', /is not a record type/],
  ['query -x 10.0.0', /is not an IP address/],
  ['query web', /--url or KUBEDOH_URL/],
  ['query web --url localhost:8787', /must be a URL/],
  ['query web --url http://127.0.0.1:1/dns-query/kdh_secret', /URL alone, as http:\/\/127.0.0.1:1,/],
  ['export', /--cluster east/],
  ['export --cluster svc', /is reserved/],
  ['export --cluster east --interval 5', /--interval: must be a duration/],
  ['export --cluster east --pods some', /--pods: .*verified/],
  ['export --cluster east --watch --from-file examples/east.yaml', /cannot go with --from-file/],
  ['export --cluster east --dry-run', /no cluster to read/],
  ['tokens create --role root', /query, replica, push, metrics, view, operator, admin/],
  ['tokens create --role push', /give --cluster/],
  ['tokens revoke kdh_secret', /id, not the token/],
  ['deploy --dry-run --domain https://dns.example.com', /--domain: must be/],
  ['deploy --dry-run --location paris', /wnam, enam/],
  ['serve --port http', /must be a port/],
  ['serve --tls-cert a.crt', /together/],
  ['serve --config missing.yaml', /missing.yaml/],
  ['serve --federations myfederation', /"myfederation" is not name=domain/],
  ['serve --federations a=b=c', /is not name=domain/],
  ['serve --federations my.fed=example.com', /name: must be one DNS label/],
  ['serve --federations a=example.com,a=example.org', /twice/],
  ['client-config lynx', /curl, dig/],
  ['client-config macos --cluster east --namespace shop', /applies no search path/],
])('kubedoh %s is wrong usage', async ([line, cause]) => {
  const { code, stdout, stderr } = await cli(line.split(' '));
  expect([code, stdout, stderr]).toEqual([2, '', expect.stringMatching(cause)]);
  expect(stderr).not.toMatch(/^\s+at |kdh_secret/m);
});

test('a Worker that cannot be reached is a failure, and is named', async () => {
  const url = `http://127.0.0.1:${await freePort()}`;
  expect(await cli(['clusters', 'list', '--url', url])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`cannot reach the Worker at ${url}`),
  });
});
