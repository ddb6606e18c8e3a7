import { beforeAll, describe, expect, test } from 'vitest';
import { openConsole } from '../support/console.ts';
import { ingress } from '../support/hostnames.ts';
import { manyServices, service } from '../support/objects.ts';
import { describeWith } from '../support/programs.ts';
import { ADMIN, startWorker } from '../support/worker.ts';

const SHOP = 'shop.corp.example';
const LONG = `${['a', 'b', 'c'].map((letter) => letter.repeat(60)).join('.')}.corp.example`;
const CLUSTERS = ['east', 'west', 'eu'];

function shop(id, { isReady = true, hosts = [SHOP], annotations } = {}) {
  const n = CLUSTERS.indexOf(id) + 1;
  const balancer = [`192.0.2.${n}`];
  return [
    service('shop/web', {
      ips: [`10.96.0.${n}`],
      endpoints: [`${isReady ? '' : '!'}10.1.0.${n}`],
      balancer,
      exported: true,
      annotations: { 'service.alpha.kubernetes.io/dns-label-name': 'store' },
    }),
    ingress('shop/web', Object.fromEntries(hosts.map((host) => [host, ['web']])), {
      balancer: [`198.51.100.${n}`],
      annotations,
    }),
  ];
}

describeWith(['chromium'], 'the console through an incident', () => {
  let worker;
  let ui;
  let page;

  const open = (address) => ui.open(`${worker.url}/#${address}`, ADMIN);
  const button = (name) => page.getByRole('button', { name, exact: true });
  const link = (name, within = page) => within.getByRole('link', { name, exact: true }).first();
  const push = (id, options, more = []) => worker.push(id, [shop(id, options), more], { network: id, force: true });
  const scrolled = () => expect.poll(() => page.evaluate(() => Math.round(scrollY)));

  beforeAll(async () => {
    [worker, ui] = await Promise.all([startWorker(), openConsole()]);
    ({ page } = ui);
    await worker.configure({
      hostZones: [{ domain: 'corp.example' }],
      federations: [{ name: 'fed', domain: 'example.com' }],
    });
    for (const id of CLUSTERS) await push(id);
  });

  describe('it says what is so', () => {
    test('a hostname that has vanished, or lies in no zone, is not all healthy', async () => {
      await open('/');
      await ui.text(ui.section('Needs attention')).toContain('all healthy');
      await push('east', { hosts: [SHOP, 'shop.elsewhere.example'] });
      await ui
        .refreshed(ui.section('Needs attention'))
        .toMatch(/^(?!.*all healthy).*east: 1 hostname in elsewhere.example lies in no host zone/);
      await ui
        .text(page.getByRole('article', { name: 'Cluster east' }))
        .toContain(`${(await worker.show('east')).warningCount} warning`);

      await push('east', { hosts: [SHOP, 'brief.corp.example'] });
      await push('east');
      await ui
        .refreshed(ui.section('Needs attention'))
        .toMatch(/^(?!.*all healthy).*no cluster has any more \(1\) brief.corp.example since 20/);
    });

    test('the grid puts the smallest share of healthy clusters first', async () => {
      const extra = (id, states) =>
        Object.entries(states).map(([name, isReady], at) =>
          service(`a/${name}`, {
            ips: [`10.96.5.${at + 1}`],
            endpoints: [isReady ? '10.1.5.1' : '!10.1.5.1'],
            balancer: [`203.0.113.${CLUSTERS.indexOf(id) + 1}`],
          }),
        );
      for (const [at, id] of CLUSTERS.entries()) await push(id, {}, extra(id, { aaa: at < 2, zzz: at < 1 }));
      await ui.refreshed(ui.section('Shared names')).toMatch(/zzz\S+ 1 of 3 .* aaa\S+ 2 of 3/);
      for (const id of CLUSTERS) await push(id);
    });

    test('a misspelt federation name is no success', async () => {
      await open('/query?name=wbe.shop.fed.svc.cluster.local&cluster=east');
      await ui.text(ui.section('Answer')).toContain('no cluster offers wbe.shop');
      expect(await ui.section('Answer').locator('.badge').getAttribute('class')).toBe('badge warn');
    });

    test.for([
      ['client=dig&name=https://shop.corp.example/', /takes only a name/],
      ['client=kdig&name=192.0.2.1', /is an address/],
      ['client=coredns&cluster=gone', /has no cluster gone/],
      ['client=bind&forwarder=nowhere', /must be an IP address/],
    ])('the set-up %s is said not to work', async ([address, warning]) => {
      await open(`/clients?${address}`);
      await ui.text('[role=alert]').toMatch(warning);
    });

    test('so is one whose token cannot see the example name', async () => {
      await open('/clients?client=json');
      await page
        .getByLabel('Query token')
        .fill((await worker.api('POST', '/v1/tokens', { role: 'query', namespaces: ['shop'] })).token);
      await ui.text('[role=alert]').toContain('Ask for a name in shop');
    });
  });

  describe('drains', () => {
    const drainButton = () => page.getByRole('dialog').getByRole('button', { name: /^(Drain|Sending…)$/ });

    test("a label's dialog lists every name that its service's drain moves, and the result takes the focus", async () => {
      await open('/names/store.app.fleet.internal');
      await button('Drain web.shop in east').click();
      await ui
        .text('dialog')
        .toMatch(/4 names would move, and none would be stranded.*shop.corp.example: 2 of 3 ready endpoints/);
      await page.getByLabel('Reason').fill('x'.repeat(200));
      await drainButton().click();
      await ui.text(':focus').toMatch(/^Drained web.shop in east/);
      await link('Fleet').click();
      await ui.text(ui.section('Needs attention')).toMatch(/Drained names \(1\) web.shop is drained in east since/);
    });

    test("a hostname offers to undo its backend's drain, and not an annotation's", async () => {
      await push('west', { annotations: { 'kubedoh/drain': 'true' } });
      await open(`/names/${SHOP}`);
      await ui
        .text(ui.section('Claims').getByRole('row', { name: /^west/ }))
        .toMatch(/Remove the annotation to undrain it.$/);
      expect(await button('Undrain web.shop in east').count()).toBe(1);
    });

    test("the last healthy cluster gets a warning first, and a colleague's drain stands", async () => {
      await button(`Drain ${SHOP} in eu`).click();
      await ui.text('dialog').toMatch(/1 name would be stranded.*0 of 1 ready endpoints.*failing open/);
      await worker.api('POST', `/v1/shared-names/${SHOP}/drain`, { cluster: 'eu', reason: 'theirs' });
      await page.getByLabel('Reason').fill('mine');
      await drainButton().click();
      await ui.text('dialog [role=alert]').toMatch(/^Nothing changed.*theirs/);
      await button('Cancel').click();
      await worker.api('POST', `/v1/shared-names/${SHOP}/undrain`, { cluster: 'eu' });
      await push('west');
    });

    test('what has been sent cannot be cancelled', async () => {
      const held = [];
      await open('/clusters/eu');
      await page.route('**/drain', (route) => held.push(route));
      await button('Drain cluster eu').click();
      await page.getByLabel('Reason').fill('new nodes');
      await drainButton().click();
      await expect.poll(() => held.length).toBe(1);
      expect(await button('Cancel').isDisabled()).toBe(true);
      await page.keyboard.press('Escape');
      await ui.text('dialog[open]').toContain('Sending…');
      await held[0].continue();
      await ui.text(':focus').toBe('Drained eu.');
    });
  });

  test('an outage can be read afterwards, and its times filter the events', async () => {
    await push('west', { isReady: false });
    await open('/');
    await ui.text(ui.section('Needs attention')).toMatch(/shop.corp.example since 20\S+Z/);
    await worker.api('DELETE', '/v1/clusters/west');
    await worker.api('POST', '/v1/clusters/eu/undrain');
    await open(`/names/${SHOP}`);
    const timeline = ui.section('Timeline');
    await ui
      .text(timeline)
      .toMatch(/No cluster was healthy for \d+s, from \S+Z \(\d+s ago\). The name failed open to west, east, eu/);
    await ui
      .text(timeline)
      .toMatch(/failing open west east drained .* eu drained new nodes west unhealthy its backend/);
    expect(await timeline.getByRole('img', { name: /^west was unhealthy, and answering/ }).count()).toBe(1);

    const began = await timeline.locator('.notice time').first().innerText();
    await link('Events').click();
    await page.getByLabel('Piece of a name').fill('op.co');
    for (const field of ['From', 'Until']) await page.getByLabel(field, { exact: true }).fill(began);
    await page.keyboard.press('Enter');
    await ui.text('.events').toMatch(/^(?!.*(web\.shop in|cluster\.)).*name.down shop.corp.example/);
    await page.getByLabel('From', { exact: true }).fill('yesterday');
    await page.keyboard.press('Enter');
    await ui.text('[role=alert]').toContain('yesterday is not a time');
  });

  describe("one's place", () => {
    beforeAll(() => push('eu', { hosts: [SHOP, LONG, '*.corp.example'] }, manyServices(70)));

    test('Next keeps the focus to the last page, a page can be jumped to, and Back returns to the same spot', async () => {
      await open('/services');
      const list = ui.section('Services in each cluster');
      await link('Next', list).focus();
      for (const range of ['21 to 40', '41 to 60', '61 to 72']) {
        await page.keyboard.press('Enter');
        await ui.text(list).toContain(range);
        await ui.text(':focus').toBe('Next');
      }
      await list.getByRole('spinbutton').fill('2');
      await page.keyboard.press('Enter');
      await ui.text(list).toContain('21 to 40');

      const last = list.getByRole('link', { name: /^svc-/ }).last();
      await last.scrollIntoViewIfNeeded();
      const before = await page.evaluate(
        () => new Promise((resolve) => setTimeout(() => resolve(Math.round(scrollY)), 100)),
      );
      await last.click();
      await scrolled().toBe(0);
      await page.goBack();
      await ui.text(list).toContain('21 to 40');
      await scrolled().toBe(before);
      expect(before).toBeGreaterThan(100);
    });

    test("a menu's arrow keys move nothing, and make one step in the history", async () => {
      await open('/names/%2A.corp.example');
      await ui.text('main').toMatch(/^\*\.corp\.example(?!.*Loading).*Ingress shop\/web/);
      await page.getByLabel('Type').focus();
      await page.evaluate(() => scrollTo(0, 300));
      const steps = await page.evaluate(() => history.length);
      for (const type of ['AAAA', 'SRV', 'CNAME']) {
        await page.keyboard.press('ArrowDown');
        await expect.poll(() => page.url()).toContain(`type=${type}`);
      }
      await ui.text('main').not.toContain('Loading');
      await scrolled().toBe(300);
      expect(await page.evaluate(() => history.length)).toBe(steps + 1);
    });

    test.for([1280, 900, 360])('long names and reasons stay in sight at a width of %i', async (width) => {
      await page.setViewportSize({ width, height: 720 });
      await open('/');
      for (const address of [
        '/',
        '/services',
        `/names/${LONG}`,
        `/names/${SHOP}`,
        `/query?name=${LONG}`,
        '/events',
        '/clusters/east',
      ]) {
        await page.goto(`${worker.url}/#${address}`);
        await ui.text('main').toMatch(/^(?!.*Loading).*(aaaaaa|xxxxxx)/);
        const overflowing = await page
          .locator('html, .scroller')
          .evaluateAll((all) => all.filter((each) => each.scrollWidth > each.clientWidth).length);
        expect([address, overflowing]).toEqual([address, 0]);
      }
      expect(ui.faults).toEqual([]);
    });
  });
});
