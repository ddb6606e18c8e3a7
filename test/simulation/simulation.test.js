import { expect, test } from 'vitest';
import { simulate } from './simulation.ts';

test('the properties hold for a quick set of seeds, in which every kind of thing happens', {
  timeout: 400_000,
}, async () => {
  const totals = {};
  for (let seed = 1; seed <= 70; seed++) {
    for (const [name, amount] of Object.entries(await simulate(seed))) totals[name] = (totals[name] ?? 0) + amount;
  }
  for (const amount of Object.values(totals)) expect(amount).toBeGreaterThan(20);
  // A third of the questions are misses, and those are SERVFAIL whenever the Registry cannot confirm them.
  expect(totals.servfails).toBeLessThan(totals.answers / 6);
});
