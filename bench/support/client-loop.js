// A client that resolves a name afresh for each HTTP request. It prints a line of JSON for each request that has ended.

import { Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { get } from 'node:http';

const [everyMs, ...names] = process.argv.slice(2);
const TIMEOUT_MS = 1000;

async function request(name) {
  const resolver = new Resolver({ timeout: TIMEOUT_MS, tries: 1 });
  resolver.setServers(['127.0.0.1']);
  const [host] = await resolver.resolve4(name);
  const options = { host, headers: { host: name }, agent: false, signal: AbortSignal.timeout(TIMEOUT_MS) };
  const [response] = await once(get(options), 'response');
  response.on('error', () => {}).resume();
  return response.statusCode === 200 ? host : undefined;
}

setInterval(() => {
  for (const name of names) {
    const at = Date.now();
    const print = (servedBy) => console.log(JSON.stringify({ name, at, servedBy }));
    request(name).then(print, () => print());
  }
}, Number(everyMs));
