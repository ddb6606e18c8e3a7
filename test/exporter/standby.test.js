import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Problem } from '../../src/api/problem.ts';
import { Standby } from '../../src/exporter/standby.ts';

const MINE = { uid: null, blob: { hash: 'mine' } };
let head;
let claims;
let standby;

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['performance'] });
  head = { revision: 1, manifest: 'theirs' };
  claims = 0;
  const pusher = {
    head: async () => head,
    async takeLease(_uid, { claim } = {}) {
      if (claim) claims++;
      throw new Problem('lease-held', 'another watcher holds the lease');
    },
  };
  standby = new Standby(pusher, { watch: true, interval: '1h', minPushInterval: '2s' });
  standby.begin(head);
});

afterEach(() => vi.useRealTimers());

/** Sees a change, stands by for a minute, and counts the claims made. `everySecond` plays the owner. */
async function claimsAfterChange(everySecond = () => {}) {
  claims = 0;
  standby.noteChange();
  for (let second = 0; second < 60; second++) {
    everySecond();
    if (performance.now() >= standby.dueAt)
      await expect(standby.takeLease(MINE)).rejects.toMatchObject({ code: 'lease-held' });
    vi.advanceTimersByTime(1000);
  }
  return claims;
}

test('a standby claims the lease when a change stays unpushed', async () => {
  expect(await claimsAfterChange()).toBeGreaterThan(0);
});

test('it makes no claim while the owner keeps pushing', async () => {
  expect(await claimsAfterChange(() => head.revision++)).toBe(0);
});

test('a watcher that lost the lease claims it again only once it has agreed with the head', async () => {
  standby.noteLeaseLost();
  expect(await claimsAfterChange()).toBe(0);
  head.manifest = 'mine';
  expect(await claimsAfterChange()).toBe(0);
  head.manifest = 'theirs';
  expect(await claimsAfterChange()).toBeGreaterThan(0);
});
