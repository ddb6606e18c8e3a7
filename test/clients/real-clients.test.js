import { createHash, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { beforeAll, expect, test } from 'vitest';
import { openPage } from '../support/browser.ts';
import { ingress } from '../support/hostnames.ts';
import { alias, service } from '../support/objects.ts';
import { mustRun, serveOnLoopback, tempDir, tempFile } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';
import { RESOLVER, startServe } from '../support/worker.ts';

let worker;
let pagePort;

beforeAll(async () => {
  const config = tempFile('config.json', JSON.stringify({ ...RESOLVER, hostZones: [{ domain: 'corp.example' }] }));
  worker = await startServe(['--tls-port', 0, '--config', config, '--federations', 'fed=example.com']);
  pagePort = new URL(
    await serveOnLoopback(createServer(({ headers }, response) => response.end(`Hello, ${headers.host}`))),
  ).port;
  const addresses = Array.from({ length: 250 }, (_, at) => `10.1.0.${at + 1}`);
  await worker.push('east', [
    service('default/kubernetes', { ips: ['10.96.0.1'] }),
    service('shop/many', { endpoints: addresses }),
    service('shop/web', { ips: ['10.96.0.2'], endpoints: ['10.1.0.1'], balancer: ['127.0.0.1'] }),
    alias('shop/front', 'web.shop.lb.fleet.internal'),
    ingress('shop/storefront', { 'shop.corp.example': ['web'] }, { balancer: ['127.0.0.1'] }),
  ]);
});

const clientConfig = (client, ...flags) =>
  worker.cli(['client-config', client, '--url', worker.tlsUrl, '--ca-file', worker.caFile, ...flags]);
const setUp = async (...args) => (await clientConfig(...args)).stdout.trim();
const shell = (line) => mustRun('sh', ['-c', `cd '${tempDir()}'\n${line}`]);
/** Each printed command ends with an example, which a user replaces. */
const asking = (line, target) => line.replace(/\S+$/, target);

for (const program of ['dig', 'kdig']) {
  describeWith([program], `${program}, as client-config sets it up`, () => {
    test('resolves by POST and by GET', async () => {
      const line = await setUp(program);
      expect(await shell(line)).toMatch(/IN\s+A\s+10.96.0.1\n.*(\(HTTPS\)|\(TCP\))/s);
      const get = program === 'dig' ? line.replace('+https=', '+https-get=') : `${line} +https-get`;
      expect(await shell(get)).toMatch(/IN\s+A\s+10.96.0.1\n/);
      expect(await shell(get)).toMatch(/HTTPS-GET|HTTP\/2-GET/);
    });

    test("takes a pod's search path, a large answer and an extended error", async () => {
      const line = await setUp(program, '--cluster', 'east', '--namespace', 'shop');
      expect(await shell(asking(line, 'web +short'))).toBe('web.shop.svc.cluster.local.\n10.96.0.2\n');
      expect((await shell(asking(line, 'many +short'))).split('\n').length).toBeGreaterThan(100);
      expect(await shell(asking(line, 'example.org'))).toMatch(/REFUSED.*EDE: 20/s);
    });
  });
}

describeWith(['curl'], 'curl, as client-config sets it up', () => {
  test.for([
    'web.shop.lb.fleet.internal',
    'front.shop.svc.cluster.local',
    'web.shop.fed.svc.example.com',
    'shop.corp.example',
  ])('loads a page at %s', async (name) => {
    expect(await shell(asking(await setUp('curl'), `-sS http://${name}:${pagePort}/`))).toBe(
      `Hello, ${name}:${pagePort}`,
    );
  });

  test("loads an https page that another authority signed, each time it is pasted, and keeps the system's", async () => {
    const page = await startServe(['--tls-port', 0]);
    const printed = (await worker.cli(['client-config', 'curl'])).stdout.trim();
    const line = asking(printed, `-sS -o /dev/null -w '%{http_code} ' ${page.tlsUrl}/healthz`);
    const output = await shell(
      `export CURL_CA_BUNDLE='${page.caFile}'\n${line}\n${line}\ngrep -c BEGIN kubedoh-curl.crt`,
    );
    expect(output).toMatch(/^200 200 \d\d+\n$/);
  });
});

describeWith(['chromium'], "Chromium, with client-config's settings", () => {
  test('loads a page by its fleet name and by the host of its Ingress, and finds no other', async () => {
    const { DnsOverHttpsMode: mode, DnsOverHttpsTemplates: templates } = JSON.parse(await setUp('chrome'));
    const publicKey = new X509Certificate(readFileSync(worker.caFile)).publicKey.export({
      type: 'spki',
      format: 'der',
    });
    // A managed policy would change every Chromium on the machine. These are the preferences that it sets.
    const page = await openPage({
      localState: { dns_over_https: { mode, templates } },
      args: [`--ignore-certificate-errors-spki-list=${createHash('sha256').update(publicKey).digest('base64')}`],
    });
    await page.goto(`http://web.shop.lb.fleet.internal:${pagePort}/`);
    expect(await page.textContent('body')).toBe(`Hello, web.shop.lb.fleet.internal:${pagePort}`);
    await page.goto(`http://shop.corp.example:${pagePort}/`);
    expect(await page.textContent('body')).toBe(`Hello, shop.corp.example:${pagePort}`);
    await expect(page.goto(`http://none.shop.lb.fleet.internal:${pagePort}/`)).rejects.toThrow(/NAME_NOT_RESOLVED/);
  });
});

test.for([
  ['firefox', /network.trr.uri", "https:\/\/localhost:\d+\/dns-query\/kdh_/, /never sends names under .local/],
  ['apple', /SupplementalMatchDomains.*fleet.internal.*clusterset.local.*>corp.example</s, /multicast DNS/],
  [
    'dnsproxy',
    /--upstream=(https:\/\/localhost:\d+\/dns-query\/kdh_\S+) --use-private-rdns --private-rdns-upstream=\1\n/,
    /query string/,
  ],
])(
  'the set-up of %s is filled in, warns of its traps, and never holds the admin token',
  async ([client, text, warning]) => {
    const { stdout, stderr } = await clientConfig(client);
    expect([stdout, stderr]).toEqual([expect.stringMatching(text), expect.stringMatching(warning)]);
    expect(stderr).toMatch(/hostnames in corp.example.*Other names in corp.example are REFUSED/s);
    expect(stdout).not.toContain(worker.env.KUBEDOH_TOKEN);
  },
);

test.for([
  ['coredns', /^fleet.internal:53 clusterset.local:53 fed.svc.cluster.local:53 corp.example:53 \{/],
  ['windows', /^Add-DnsClientNrptRule -Namespace '.corp.example', 'corp.example' -NameServers '10.0.0.53' /m],
  ['tailscale', /-X PATCH .*"corp.example":\["10.0.0.53"\].*\/dns\/split-dns/],
  ['openshift', /zones: \[.*"fed.svc.cluster.local","corp.example"\]\n.*\n +upstreams: \["10.0.0.53:53"\]/],
])("the set-up of %s leads to the proxy, whose fallback has the zone's other names", async ([client, text]) => {
  const { stdout, stderr } = await clientConfig(client, '--forwarder', '10.0.0.53');
  expect(stdout).toMatch(text);
  expect(stderr).toContain("Other names in corp.example go to the proxy's fallback");
  expect(stdout + stderr).not.toMatch(/set upstreams|kdh_|cannot reach|only port 53/);
});

test.for([
  ['windows', '10.0.0.53:5300', /only port 53/],
  ['tailscale', '127.0.0.1', /cannot reach a proxy at 127.0.0.1/],
  ['openshift', '127.0.0.1', /cannot reach a proxy at 127.0.0.1/],
])('%s cannot use a proxy at %s, and is told so', async ([client, forwarder, obstacle]) => {
  expect((await clientConfig(client, '--forwarder', forwarder)).stderr).toMatch(obstacle);
});

test("CoreDNS is not sent to kubedoh for the Worker's own name", async () => {
  const blocks = async (url) => (await setUp('coredns', '--public-url', url)).split(/(?<=\})\n/).slice(1);
  expect(await blocks('https://dns.corp.example')).toEqual([
    'dns.corp.example:53 {\n    errors\n    forward . /etc/resolv.conf\n}',
  ]);
  expect(await blocks('https://dns.other.example')).toEqual([]);
});

test.for(['coredns', 'apple', 'unbound', 'macos', 'systemd-resolved'])(
  '%s can leave out clusterset.local',
  async (client) => {
    const { stdout, stderr } = await clientConfig(client, '--no-clusterset');
    expect(stdout).toContain('fleet.internal');
    expect(stdout + stderr).not.toContain('clusterset');
  },
);
