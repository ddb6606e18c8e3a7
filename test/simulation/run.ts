// Usage: npm run simulate -- [seeds] [first seed]
import { simulate } from './simulation.ts';

const [count = 10_000, first = 1] = process.argv.slice(2).map(Number);
const totals = {};
let failed = 0;
for (let seed = first; seed < first + count; seed++) {
  try {
    for (const [name, amount] of Object.entries(await simulate(seed))) totals[name] = (totals[name] ?? 0) + amount;
  } catch (error) {
    failed++;
    console.error(count === 1 ? error : error.message.split('\n')[0]);
  }
  if (process.stderr.isTTY) process.stderr.write(`\r${seed - first + 1} of ${count}\r`);
}
console.log(
  Object.entries(totals)
    .map(([name, amount]) => `${amount} ${name}`)
    .join(', '),
);
console.log(`${count - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
