import { range, SERVICES } from './clusters.js';
import { median, whole } from './report.js';

const ROUNDS = 9;

/** Each round runs every `[load, server]` in turn. Short rounds keep the machine's drift out of the ratios. */
export async function alternate(turns, seconds, loads, urls, warmUpRequests = 3 * SERVICES) {
  const answering = turns.filter(([, server]) => !['empty', 'floor'].includes(server));
  for (const [load, server] of answering) {
    for (let sent = 0; sent < warmUpRequests; ) sent += (await loads[load].run(urls[server], 2)).requests;
  }
  const rounds = [];
  for (const round of range(ROUNDS)) {
    const results = {};
    for (const [load, server] of round % 2 ? turns.toReversed() : turns)
      results[`${load} ${server}`] = await loads[load].run(urls[server], seconds);
    for (const [load, server] of answering) await loads[load].checkSample(urls[server]);
    rounds.push(results);
  }
  return rounds;
}

export function rowOf(title, rounds, key, others) {
  const of = (field) => median(rounds.map((results) => results[key][field]));
  const ratios = others.map((other) => {
    if (other === key || !rounds[0][other]) return '';
    const sorted = rounds.map((results) => results[key].rate / results[other].rate).sort((a, b) => a - b);
    const [low, middle, high] = [1, 2, 3].map((quarter) => sorted[((ROUNDS - 1) * quarter) / 4].toFixed(2));
    return `${middle} (${low} to ${high})`;
  });
  return [title, whole(of('rate')), of('p50').toFixed(1), whole(of('p99')), ...ratios];
}
