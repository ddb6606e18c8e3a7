import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { beforeAll, expect, test } from 'vitest';
import { generateCertificate } from '../../src/node/certificate.ts';
import { openPage } from '../support/browser.ts';
import { service } from '../support/objects.ts';
import { mustRun, serveOnLoopback, tempDir, tempFile } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';
import { ADMIN, startServe, startWorker } from '../support/worker.ts';

const paste = (text, cwd = tempDir()) => mustRun('sh', ['-ec', text], { cwd });

describeWith(['chromium', 'dig', 'kdig', 'curl'], "the console's client set-ups", () => {
  let demo;
  let page;
  let site;
  const requested = [];

  const shown = () => expect.poll(() => page.locator('main').innerText());
  const choose = (client) => page.getByLabel('Client', { exact: true }).selectOption(client);
  async function open(url, address) {
    await page.goto(`${url}/#/clients?${address}`);
    await page.getByLabel('Token', { exact: true }).fill(ADMIN);
    await page.keyboard.press('Enter');
  }
  async function copied(holding, name = 'Copy') {
    await shown().toMatch(holding);
    await page.getByRole('button', { name, exact: true }).click();
    await page.getByRole('button', { name: 'Copied' }).last().waitFor();
    return page.evaluate(() => navigator.clipboard.readText());
  }

  beforeAll(async () => {
    [demo, page] = await Promise.all([startServe(['--demo']), openPage({ args: ['--ignore-certificate-errors'] })]);
    await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
    page.on('request', (request) => requested.push(request.url()));
    await demo.push('lab', [service('app/site', { balancer: ['127.0.0.1'], endpoints: ['10.1.0.1'] })]);
    const { port } = new URL(await serveOnLoopback(createServer((_, response) => response.end('Hello'))));
    site = `http://site.app.lb.fleet.internal:${port}/`;
  });

  test.for(['url', 'tlsUrl'])('work when pasted, from the console at the %s of the demo', async (port) => {
    await open(demo[port], 'cluster=west');
    await page.getByRole('button', { name: 'Make a query token' }).click();
    expect(await paste(await copied(/^dig .*kdh_/m))).toMatch(/IN\s+A\s+10.102.0.1\n/);
    await choose('kdig');
    expect(await paste(await copied(/^kdig /m))).toMatch(/IN\s+A\s+10.102.0.1\n/);
    await choose('json');
    expect(JSON.parse(await paste(await copied(/Bearer kdh_/))).Answer).toMatchObject([{ data: '10.102.0.1' }]);
    await choose('curl');
    await page.getByLabel('Name or URL to fetch').fill(site);
    expect(await paste(await copied(site))).toBe('Hello');
  });

  test('save the certificate in a step of its own, where the set-up is no command', async () => {
    await choose('firefox');
    const cwd = tempDir();
    await paste(await copied('Import kubedoh-tls.crt', 'Copy this step'), cwd);
    expect(readFileSync(`${cwd}/kubedoh-tls.crt`, 'utf8').trim()).toBe(readFileSync(demo.caFile, 'utf8').trim());
  });

  test('warn of a token that cannot stand in a URL, and put it in none', async () => {
    await choose('dig');
    const tokens = [
      [ADMIN, /cannot stand in a URL, because its role is admin/],
      [await demo.token('push', 'lab'), /cannot ask questions/],
      ['not/a?token', /unknown, expired or revoked/],
      ['tökén', /only ASCII/],
    ];
    for (const [token, warning] of tokens) {
      await page.getByLabel('Query token').fill(token);
      await shown().toMatch(warning);
      expect(await page.locator('pre').innerText()).toContain('/dns-query/QUERY_TOKEN ');
      expect(decodeURIComponent([page.url(), ...requested].join())).not.toContain(token);
    }
  });

  test('never take a name in a link for an option', async () => {
    for (const name of ['-fnames.txt', '@other.example', '+tcp', 'axfr']) {
      await page.goto(`${demo.tlsUrl}/#/clients?${new URLSearchParams({ client: 'dig', name })}`);
      await shown().toContain(` -q ${name}`);
    }
  });

  test('with no TLS port, say how to get one, and give the JSON form', async () => {
    const plain = await startWorker();
    await plain.push('east', [service('default/kubernetes', { ips: ['10.96.0.1'] })]);
    await open(plain.url, 'client=dig');
    await shown().toMatch(/--tls-port 8443, or use the json set-up/);
    await choose('json');
    await page.getByLabel('Query token').fill(await plain.token('view'));
    expect(JSON.parse(await paste(await copied(/Bearer kdh_/))).Answer).toMatchObject([{ data: '10.96.0.1' }]);
  });

  test('client-config finds the TLS port too, and hands out the certificate without its key', async () => {
    const { cert, key } = await generateCertificate([]);
    const both = tempFile('both.pem', `${key}\n${cert}`);
    const worker = await startServe([
      '--tls-port',
      0,
      '--tls-host',
      '127.0.0.2',
      '--tls-cert',
      both,
      '--tls-key',
      both,
    ]);
    await worker.push('east', [service('default/kubernetes', { ips: ['10.96.0.1'] })]);
    expect(JSON.stringify(await worker.api('GET', '/v1/client-info'))).not.toContain('PRIVATE');
    expect(await paste((await worker.cli(['client-config', 'dig'])).stdout)).toMatch(/IN\s+A\s+10.96.0.1\n/);

    const { stdout, stderr } = await worker.cli([
      'client-config',
      'curl',
      '--query-token-file',
      tempFile('token', ADMIN),
    ]);
    expect(stderr).toMatch(/cannot stand in a URL.*certificate is not for 127.0.0.2/s);
    expect(stdout).not.toContain(ADMIN);
  });
});
