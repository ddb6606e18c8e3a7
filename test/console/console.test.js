import { beforeAll, describe, expect, test } from 'vitest';
import { openConsole } from '../support/console.ts';
import { ingress } from '../support/hostnames.ts';
import { node, service } from '../support/objects.ts';
import { until } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';
import { ADMIN, startServe, startWorker } from '../support/worker.ts';

const MARKUP = '<img src=x onerror=alert(1)>';
const SHOP = 'shop.corp.example';
const HOUR_MS = 3_600_000;
const range = (count) => Array.from({ length: count }, (_, at) => at);

/** Beside the demo's clusters, this one lies in two regions and has something wrong of every kind. */
const LAB = [
  node('a', 'mars-north', 'mars-north-a'),
  node('b', 'mars-south', 'mars-south-a'),
  service('secret/down', { ips: ['10.96.9.1'], endpoints: ['!10.9.0.1'], balancer: ['192.0.2.9'] }),
  service('secret/wide', {
    ips: ['10.96.9.2'],
    endpoints: ['10.9.0.2'],
    balancer: range(56).map((at) => `198.51.100.${at + 1}`),
  }),
  ingress('secret/late', { [SHOP]: [] }, { created: 2099 }),
  range(59).map((at) =>
    service(`secret/odd-${at}`, {
      ips: [`10.96.8.${at + 1}`],
      endpoints: ['10.9.0.3'],
      balancer: ['192.0.2.10'],
      annotations: { 'kubedoh/policy': MARKUP },
    }),
  ),
];

describeWith(['chromium'], 'the console, in Chromium', () => {
  let worker;
  let ui;
  let page;

  const open = (address, token = ADMIN) => ui.open(`${worker.url}/#${address}`, token);
  const link = (name, within = page) => within.getByRole('link', { name, exact: true }).first();
  const button = (name) => page.getByRole('button', { name, exact: true });
  const rowOf = (title, text) => ui.section(title).getByRole('row', { name: text });
  const makeToken = (role, namespaces) => worker.api('POST', '/v1/tokens', { role, namespaces });
  const hang = (pattern) => page.route(pattern, () => {});
  const goesStale = (id) => until(async () => (await worker.show(id)).stale, `${id} to go stale`);
  async function ask(name) {
    await page.getByLabel('Name', { exact: true }).fill(name);
    await page.keyboard.press('Enter');
  }

  beforeAll(async () => {
    // The browser's clock is five hours fast, which no age on any page may show.
    [worker, ui] = await Promise.all([startServe(['--demo']), openConsole({ time: Date.now() + 5 * HOUR_MS })]);
    ({ page } = ui);
    await worker.push('old', [], { intervalMs: 1000 });
    await worker.push('lab', LAB);
    await worker.api('POST', '/v1/clusters/old/drain');
    await goesStale('old');
    await worker.api('POST', '/v1/clusters/west/drain', { reason: MARKUP });
  });

  describe('addresses', () => {
    test.for([
      ['/', 'Fleet', 'Needs attention'],
      ['/clusters/east', 'Cluster east', 'us-east1'],
      [`/names/${SHOP}`, SHOP, 'Ingress shop/storefront'],
      [`/query?name=${SHOP}&cluster=eu`, 'Query', 'A 203.0.113.35'],
      ['/events?cluster=old', 'Events', 'cluster.stale'],
      ['/clients', 'Client set-ups', 'dns-query'],
    ])('%s survives signing in and a reload, and fits a phone', async ([address, title, content]) => {
      await open(address);
      await ui.text('main').toContain(content);
      await page.setViewportSize({ width: 360, height: 700 });
      await page.reload();
      await ui.text('main').toContain(content);
      expect([await page.title(), page.url()]).toEqual([`${title} · kubedoh`, `${worker.url}/#${address}`]);
      await ui.text('main').not.toContain('Loading');
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(360);
      await page.setViewportSize({ width: 1280, height: 720 });
    });

    test('Back returns to the last question, and then to the last page', async () => {
      await open('/');
      await link('Query').click();
      await ask(SHOP);
      await ui.text(ui.section('Answer')).toContain(`${SHOP} answers`);
      await ask('gone.shop.svc.clusterset.local');
      await ui.text(ui.section('Answer')).toContain('NXDOMAIN');
      await page.goBack();
      await ui.text(ui.section('Answer')).toContain(`${SHOP} answers`);
      expect(await page.getByLabel('Name', { exact: true }).inputValue()).toBe(SHOP);
      await page.goBack();
      await page.goBack();
      await ui.text('h1').toBe('Fleet');
    });

    test('one that leads nowhere says so', async () => {
      await open('/nowhere');
      await ui.text('h1').toBe('No such page');
      await page.goto(`${worker.url}/#/clusters/nowhere`);
      await ui.text('[role=alert]').toMatch(/Could not load the cluster: .*no cluster nowhere/);
    });
  });

  describe('what is wrong', () => {
    test('comes first, and drained does not hide stale', async () => {
      await open('/');
      await ui
        .text('.tiles')
        .toMatch(/^1 name is down 7 names are degraded 1 cluster is stale 2 clusters are drained 1 conflict$/);
      const attention = await ui.wordsIn(ui.section('Needs attention'));
      expect(attention).toMatch(/old stale drained Its last contact was \S+Z \(\d+[sm] ago\)/);
      expect(attention).toMatch(
        /west drained It is drained since \S+Z \(\d+[sm] ago\), with no time limit: <img src=x /,
      );
      expect(attention).toContain('Names with no healthy cluster (1) down.secret.lb.fleet.internal');
      expect(attention).toContain(`Ingress secret/late: conflict: its claim to ${SHOP} is ignored`);
      await ui.text(ui.section('Recent events').getByRole('listitem').first()).toContain('cluster.drained west');
    });

    test('the grid has names against clusters, with the least healthy first, and a total', async () => {
      const marksOf = (row) => row.getByRole('img').evaluateAll((marks) => marks.map(({ title }) => title));
      expect(await marksOf(ui.section('Shared names').getByRole('row').nth(1))).toEqual(['unhealthy in lab']);
      expect(await marksOf(rowOf('Shared names', SHOP))).toEqual([
        'healthy in east',
        'healthy in eu',
        'drained in west',
      ]);
      for (const range of ['1 to 20', '21 to 40', '41 to 60']) {
        await ui.text('.pager').toContain(`${range} of 68`);
        await link('Next').press('Enter');
      }
      await ui.text('.pager').toBe('61 to 68 of 68 Page of 4 Previous Next');
    });

    test('a cluster in two regions is under both', async () => {
      await ui.text(page.locator('.region', { has: link('lab') }).locator('h3')).toBe('mars-north mars-south');
    });

    test("a name's page has its claims, its answer from each cluster, and a timeline", async () => {
      await open(`/names/${SHOP}`, await worker.token('view'));
      await ui.text(rowOf('Claims', /^east/)).toBe('east Ingress shop/storefront 203.0.113.15 healthy');
      await ui.text(rowOf('Claims', /^lab/)).toMatch(/Ingress secret\/late .* ignored/);
      await ui.text(rowOf('Answer from each cluster', /^west/)).toBe('west NOERROR 203.0.113.15 east Explain');
      await ui.text(rowOf('Answer from each cluster', /^eu/)).toBe('eu NOERROR 203.0.113.35 eu Explain');
      await ui.text(ui.section('Latest events')).toContain(`name.added ${SHOP} in east`);
      expect(await page.getByRole('button', { name: /drain/i }).count()).toBe(0);
    });

    test('an operator drains a name with a reason, and undrains it, by keyboard', async () => {
      await open(`/names/${SHOP}`, await worker.token('operator'));
      await button(`Drain ${SHOP} in eu`).press('Enter');
      await ui.text('dialog').toContain('1 name would move');
      await page.keyboard.type('a bad release');
      await page.keyboard.press('Enter');
      await ui.text(rowOf('Claims', /^eu/)).toMatch(/drained .*a bad release/);
      await ui.refreshed(rowOf('Answer from each cluster', /^eu/)).toContain('203.0.113.15 east');
      await ui.text(ui.section('Timeline')).toContain('a bad release');

      await ui.text(':focus').toBe(`Drained ${SHOP} in eu.`);
      await button(`Undrain ${SHOP} in eu`).press('Enter');
      await page.getByRole('dialog').waitFor();
      await page.keyboard.press('Enter');
      await ui.text(rowOf('Claims', /^eu/)).toContain('healthy');
    });

    test('an operator drains a cluster for a time, and is told when that fails', async () => {
      await page.goto(`${worker.url}/#/clusters/lab`);
      await button('Drain cluster lab').click();
      await page.getByLabel('Reason').fill('new nodes');
      await page.getByLabel('How long').selectOption('4 hours');
      await page.route('**/drain', (route) => route.abort(), { times: 1 });
      await button('Drain').click();
      await ui.text('dialog [role=alert]').toContain('did not confirm it');
      await button('Drain').click();
      await ui.text(ui.section('Status')).toMatch(/drained since .*, for another (3h 59m|4h): new nodes/);
      await button('Undrain cluster lab').click();
      await button('Undrain').click();
      await ui.text(ui.section('Status')).toMatch(/^Status active/);
    });

    test('a limited token sees only its own', async () => {
      await open('/', (await makeToken('view', ['shop'])).token);
      await ui.text('.tiles').toMatch(/^0 names are down 6 names are degraded .* 0 conflicts$/);
      for (const address of ['/', `/names/${SHOP}`, '/events', '/clusters/lab']) {
        await page.goto(`${worker.url}/#${address}`);
        await page.reload();
        await ui.text('main').toMatch(/^This token sees only these namespaces: shop(?!.*Loading).* ago/);
        expect(await ui.wordsIn('main')).not.toMatch(/secret|pg\.data|onerror/);
      }
      await page.goto(`${worker.url}/#/names/down.secret.lb.fleet.internal`);
      await ui.text(ui.section('Answer from each cluster')).toContain('REFUSED');
      expect(await ui.wordsIn('main')).not.toMatch(/192\.0\.2\.9|NOERROR/);
    });
  });

  describe('queries', () => {
    const badge = () => ui.section('Answer').locator('.badge');

    test('show which clusters were chosen and skipped, and why', async () => {
      await open(`/query?name=${SHOP}&cluster=west`);
      await ui.text(rowOf('Steps', /^skipped west/)).toContain('203.0.113.25 the cluster is drained');
      await ui.text(rowOf('Steps', /^chosen/)).toMatch(/^chosen east Ingress shop\/storefront 203.0.113.15 it is in/);
      expect(await badge().getAttribute('class')).toBe('badge good');
    });

    test('AAAA for an IPv4 name is no success', async () => {
      await page.getByLabel('Type').selectOption('AAAA');
      await ui.text(ui.section('Answer')).toMatch(/NOERROR, no record .*no AAAA record/);
      expect(await badge().getAttribute('class')).toBe('badge warn');
      expect(await page.locator('main .good').count()).toBe(0);
    });

    test('an address asks for its PTR', async () => {
      await open('/query?cluster=lab');
      await ask('10.96.9.1');
      await ui.text(ui.section('Answer')).toMatch(/1\.9\.96\.10\.in-addr\.arpa\. \d+ PTR down\.secret\.svc/);
      await ask('2001:db8::1');
      await ui.text(ui.section('Answer')).toContain('8.b.d.0.1.0.0.2.ip6.arpa. PTR');
    });
  });

  describe('lists', () => {
    test('say how many warnings and addresses they leave out', async () => {
      await open('/clusters/lab');
      await ui.text(ui.section('Warnings')).toMatch(/and 50 more$/);
      await button('and 50 more').click();
      await ui.text(ui.section('Warnings')).toContain('Service secret/odd-58');
      expect(await ui.wordsIn(ui.section('Warnings'))).toContain(MARKUP);
      await page.goto(`${worker.url}/#/query?name=wide.secret.lb.fleet.internal`);
      await ui.text(rowOf('Steps', /^chosen/)).toContain('and 50 more');
      await page.goto(`${worker.url}/#/names/wide.secret`);
      await ui.text(ui.section('Claims')).toContain('and 50 more');
    });

    test('of events go back page by page, lose none, and offer no empty page', async () => {
      const { events } = await worker.api('GET', '/v1/events');
      await open('/events');
      const shown = [];
      for (let left = events.length; left > 0; left -= 50) {
        if (shown.length > 0) await link('Older').click();
        await ui.text('.events > :first-child').toContain(events[left - 1].message);
        await ui.text('.pager').toMatch(left > 50 ? /^50 events/ : /and none older/);
        shown.push(...(await page.locator('.events .badge').allInnerTexts()));
      }
      expect(shown).toEqual(events.map(({ type }) => type).reverse());
    });
  });

  describe('old data', () => {
    test("an open page sees a cluster go stale, by the server's clock", async () => {
      await worker.push('brief', []);
      await open('/');
      const card = page.getByRole('article', { name: 'Cluster brief' });
      await ui.text(card).toMatch(/^brief active Last contact \S+Z \(\d+s ago/);
      await worker.push('brief', [], { intervalMs: 1000 });
      await goesStale('brief');
      await ui.refreshed(card).toMatch(/^brief stale Last contact \S+Z \(\d+s ago/);
    });

    test('menus gain new clusters and lose removed ones', async () => {
      await link('Query').click();
      const menu = page.getByLabel('Home cluster');
      await ui.refreshed(menu).toBe('None brief east eu lab old west');
      await worker.api('DELETE', '/v1/clusters/brief');
      await worker.push('fresh', []);
      await ui.refreshed(menu).toBe('None east eu fresh lab old west');
    });

    test('a hidden tab asks nothing, and refreshes when it is shown again', async () => {
      await open('/');
      await ui.text('.tiles').toContain('conflict');
      const setHidden = (value) =>
        page.evaluate((value) => {
          Object.defineProperty(document, 'hidden', { value, configurable: true });
          document.dispatchEvent(new Event('visibilitychange'));
        }, value);
      const held = [];
      await page.route('**/v1/overview', (route) => held.push(route));
      await setHidden(true);
      await page.clock.fastForward(HOUR_MS);
      await ui.text('.notice').toContain('What follows is 1h old');
      expect(held).toEqual([]);
      await setHidden(false);
      await expect.poll(() => held.length).toBe(1);
      await held[0].continue();
      await ui.text('.notice').toBe('');
    });

    test("a query that hangs does not show the last name's answer, and then fails", async () => {
      await open(`/query?name=${SHOP}`);
      await ui.text(ui.section('Answer')).toContain('203.0.113.15');
      await hang('**/v1/explain?*');
      await ask('web.shop.svc.clusterset.local');
      await ui.text('main').toContain('Loading the answer for web.shop.svc.clusterset.local');
      expect(await ui.wordsIn('main')).not.toContain('203.0.113.15');
      await ui.refreshed('[role=alert]').toMatch(/Could not load the answer .*did not answer within 10 seconds/);
    });

    test('a first load that hangs says so, and a failed refresh marks what is left as old', async () => {
      await open('/');
      await ui.text('.tiles').toContain('conflict');
      await page.route('**/v1/overview', (route) => route.abort());
      await ui
        .refreshed('.notice')
        .toMatch(/Could not refresh the fleet: .*cannot be reached. What follows is \w+ old/);
      expect(await page.locator('.old .tiles').count()).toBe(1);
      await hang('**/v1/**');
      await page.reload();
      await ui.text('main').toBe('Loading the console…');
      await ui.refreshed('[role=alert]').toContain('did not answer');
      await page.unrouteAll({ behavior: 'ignoreErrors' });
      await ui.refreshed('main').toContain('Needs attention');
    });

    test('data that cannot be drawn does not leave the last in its place', async () => {
      await page.route('**/v1/overview', (route) => route.fulfill({ json: {} }));
      await ui.refreshed('main').toMatch(/^Could not draw this page: .* Reload it\.$/);
    });
  });

  describe('tokens', () => {
    test('one that is revoked returns to sign-in, and the next comes back to the same page', async () => {
      const { id, token } = await makeToken('view');
      await open('/clusters/eu', token);
      await ui.text(ui.section('Status')).toContain('europe-west1');
      await worker.api('DELETE', `/v1/tokens/${id}`);
      await ui.refreshed('main').toMatch(/^Sign in .*You were signed out/);
      await ui.signIn(ADMIN);
      await ui.text('h1').toBe('Cluster eu');
    });

    test('one that is wrong, has the wrong role or could not be checked does not sign in', async () => {
      await open('/', 'wrong');
      await ui.text('[role=alert]').toMatch(/^Not signed in/);
      await ui.signIn(await worker.token('query'));
      await ui.text('[role=alert]').toMatch(/^Not signed in.*role view/);
      await page.route('**/v1/**', (route) => route.fulfill({ status: 502, body: 'Bad gateway' }));
      await ui.signIn(ADMIN);
      await ui.text('[role=alert]').toMatch(/^Not signed in: the token could not be checked.*502/);
      expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
    });
  });

  test('loads nothing from elsewhere, under a strict policy that it keeps to', async () => {
    const policy = (await fetch(worker.url)).headers.get('content-security-policy');
    expect(policy).toMatch(/^default-src 'none'(?!.*unsafe).*require-trusted-types-for 'script'/);
    expect([[...ui.origins], ui.faults]).toEqual([[worker.url], []]);
  });

  test('an empty fleet says how to begin, and queries still work while the Registry is down', async () => {
    const before = await startWorker();
    await ui.open(before.url, ADMIN);
    await ui.text('main').toContain('No cluster has pushed yet');
    await before.push('east', service('shop/web', { ips: ['10.96.0.7'] }));
    await before.checkpointed();
    await before.stop();

    const during = await startWorker({ dataDir: before.dataDir, registryDown: true });
    await ui.open(during.url, ADMIN);
    await ui.text('[role=alert]').toContain('Could not load the fleet');
    await link('query page').click();
    await ask('web.shop.svc.east.fleet.internal');
    await ui.text(ui.section('Answer')).toContain('A 10.96.0.7');
  });
});
