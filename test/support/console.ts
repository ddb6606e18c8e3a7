import { expect } from 'vitest';
import { openPage } from './browser.ts';

/** The console in Chromium. The browser's clock is the test's to move, and `faults` collects what went wrong unseen. */
export async function openConsole({ time } = {}) {
  const page = await openPage();
  await page.clock.install({ time });
  const origins = new Set();
  const faults = [];
  page.on('request', (request) => origins.add(new URL(request.url()).origin));
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => /Content Security Policy/i.test(message.text()) && faults.push(message.text()));

  const locate = (target) => (typeof target === 'string' ? page.locator(target) : target);
  const wordsIn = async (target) => (await locate(target).allInnerTexts()).join(' ').replace(/\s+/g, ' ').trim();
  /** Jumps to the next refresh, as if the page had been left open. */
  const awaitRefresh = () => page.clock.fastForward(10_000);

  async function signIn(token) {
    await page.getByLabel('Token', { exact: true }).fill(token);
    await page.keyboard.press('Enter');
  }

  return {
    page,
    origins,
    faults,
    signIn,
    wordsIn,
    awaitRefresh,
    section: (name) => page.getByRole('region', { name, exact: true }),
    /** Expects something of an element's text, which may take a moment to appear. */
    text: (target) => expect.poll(() => wordsIn(target)),
    /** Expects something of an element's text, once the page has refreshed itself. */
    refreshed: (target) => expect.poll(() => wordsIn(target).finally(awaitRefresh), { interval: 500 }),
    /** Opens an address afresh, and signs in there if a token is given. */
    async open(url, token) {
      await page.unrouteAll({ behavior: 'ignoreErrors' });
      if (page.url() !== 'about:blank') await page.evaluate(() => sessionStorage.clear());
      await page.goto('about:blank');
      await page.goto(url);
      if (token) await signIn(token);
    },
  };
}
