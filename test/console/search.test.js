import { beforeAll, expect, test } from 'vitest';
import { openPage } from '../support/browser.ts';
import { ingress } from '../support/hostnames.ts';
import { manyServices, service } from '../support/objects.ts';
import { describeWith } from '../support/programs.ts';
import { ADMIN, startWorker } from '../support/worker.ts';

describeWith(['chromium'], "the console's search", () => {
  let worker;
  let page;

  const services = () => page.getByRole('region', { name: 'Services in each cluster' });
  const shared = () => page.getByRole('region', { name: 'Hostnames and shared names' });
  const text = (list) => expect.poll(() => list.innerText());
  const next = (list) => list.getByRole('link', { name: 'Next' });

  beforeAll(async () => {
    [worker, page] = await Promise.all([startWorker(), openPage()]);
    await worker.configure({ hostZones: [{ domain: 'corp.example' }] });
    // One request searches 16 clusters, so these take two, and the second page has services from both.
    await Promise.all(Array.from({ length: 20 }, (_, at) => worker.push(`c${at + 10}`, manyServices(2))));
    const hosts = Object.fromEntries(Array.from({ length: 21 }, (_, at) => [`h${at + 10}.corp.example`, []]));
    await worker.push('west', [
      service('shop/web', { endpoints: ['10.1.0.1'], exported: true }),
      ingress('shop/front', hosts, { balancer: ['192.0.2.1'] }),
    ]);
    await page.goto(`${worker.url}/#/services?search=bulk`);
    await page.getByLabel('Token').fill(ADMIN);
    await page.keyboard.press('Enter');
  });

  test('shows a total, keeps its page in the address, and offers no empty page', async () => {
    await text(services()).toContain('1 to 20 of 40');
    await next(services()).click();
    await text(services()).toContain('21 to 40 of 40');
    await page.reload();
    await text(services()).toMatch(/Namespace\s+svc-0.bulk.svc.c20.*svc-1.bulk.svc.c29.*21 to 40 of 40/s);
    expect(await next(services()).getAttribute('aria-disabled')).toBe('true');
    await page.goBack();
    await text(services()).toContain('1 to 20 of 40');
    await page.goto(`${worker.url}/#/services?search=bulk&page=9`);
    await text(services()).toContain('21 to 40 of 40');
  });

  test.for(['web.shop.svc.cluster.local', 'shop/web', 'Web.shop.svc.west.fleet.internal.'])(
    'finds %s',
    async (name) => {
      await page.getByLabel('Search').fill('fleet');
      await text(services()).toContain('No service matches');
      await text(shared()).toContain('No hostname or shared name matches');
      await page.getByLabel('Search').fill(name);
      await text(services()).toMatch(/web.shop.svc.west.fleet.internal.*1 to 1 of 1/s);
      await text(shared()).toMatch(/web.shop.svc.clusterset.local.*1 of 1 healthy.*1 to 1 of 1/s);
      expect(decodeURIComponent(page.url())).toContain(`#/services?search=${name}`);
    },
  );

  test('pages through hostnames in order', async () => {
    await page.getByLabel('Search').fill('corp.example');
    await text(shared()).toContain('1 to 20 of 21');
    await next(shared()).click();
    await text(shared()).toMatch(/Clusters\s+h30.corp.example.*21 to 21 of 21/s);
    expect(await next(shared()).getAttribute('aria-disabled')).toBe('true');
  });
});
