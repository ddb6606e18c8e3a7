import { beforeAll, expect, test } from 'vitest';
import { openPage } from '../support/browser.js';
import { manyServices, service } from '../support/objects.js';
import { describeWith } from '../support/programs.js';
import { startServe, startWorker } from '../support/worker.js';

const MARKUP = '<img src=x onerror=alert(1)>';

describeWith(['chromium'], 'the console, in Chromium', () => {
  let worker;
  let page;
  const origins = new Set();
  const faults = [];

  const text = (selector) => expect.poll(() => page.locator(selector).innerText());
  async function signIn(token) {
    await page.getByLabel('Token').waitFor();
    await page.keyboard.type(token);
    await page.keyboard.press('Enter');
  }

  beforeAll(async () => {
    [worker, page] = await Promise.all([startServe(['--demo']), openPage()]);
    await worker.push('lab', [manyServices(30), service('app/odd', { annotations: { 'kubedoh/policy': MARKUP } })]);
    await worker.api('POST', '/v1/clusters/west/drain');
    page.on('request', (request) => origins.add(new URL(request.url()).origin));
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (message) => /Content Security Policy/i.test(message.text()) && faults.push(message.text()));
    await page.goto(worker.url);
  });

  test('signs in by keyboard with a view token, and not with a query token', async () => {
    await signIn(await worker.token('query'));
    await text('[role=alert]').toMatch(/Not signed in.*view/);
    await signIn(await worker.token('view'));
    await text('[aria-label="Cluster west"]').toMatch(/drained.*us-east1-c/s);
  });

  test('shows a warning that holds HTML as text', async () => {
    await text('[aria-label="Cluster lab"]').toContain(MARKUP);
    expect(await page.locator('main img').count()).toBe(0);
  });

  test('pages through the names, finds a service, and explains it', async () => {
    await text('#names tbody').not.toContain('.west.');
    await page.getByRole('button', { name: 'Next' }).click();
    await text('#names tbody').toContain('svc-9.bulk');
    await page.getByLabel('Search').fill('checkout');
    await expect.poll(() => page.locator('#names tbody tr').count()).toBe(2);
    await page.getByRole('button', { name: 'checkout.shop.svc.eu.fleet.internal' }).click();
    await text('#query').toContain('10.103.0.30');
  });

  test('runs a federated query, and says why a drained cluster is left out', async () => {
    await page.getByLabel('Home cluster').selectOption('east');
    await page.getByLabel('Name', { exact: true }).fill('checkout.shop.myfederation.svc.cluster.local');
    await page.getByRole('button', { name: 'Explain' }).click();
    await text('#query .steps > li:last-child').toMatch(/left out\s+west.*drained/);
    await text('#query .steps > li:last-child').toMatch(/taken\s+eu\s+203.0.113.31/);
  });

  test('gives a client set-up, and fits a phone', async () => {
    await page.getByLabel('Client', { exact: true }).selectOption('coredns');
    await text('#clients pre').toContain('myfederation.svc.cluster.local:53');
    await page.setViewportSize({ width: 360, height: 700 });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(360);
  });

  test('loads nothing from elsewhere, under a strict policy that it keeps to', async () => {
    expect((await fetch(worker.url)).headers.get('content-security-policy')).toMatch(/^default-src 'none'(?!.*unsafe)/);
    expect([[...origins], faults]).toEqual([[worker.url], []]);
  });

  test('with no clusters, says how to add one', async () => {
    const empty = await startWorker();
    await page.goto(empty.url);
    await signIn(await empty.token('view'));
    await text('#clusters').toContain('kubedoh export --cluster');
  });
});
