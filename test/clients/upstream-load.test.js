import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import * as dnsPacket from 'dns-packet';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { opt, queryBytes } from '../support/answers.ts';
import { service } from '../support/objects.ts';
import { serveOnLoopback, sleep, until } from '../support/processes.ts';
import { startWorker } from '../support/worker.ts';

/** A request with the header x-abandon ends while its query still runs, so workerd cancels all that the query awaits. */
const ABANDONING = `
  import worker from './bundle.js';
  export { Registry } from './bundle.js';
  export default {
    fetch(request, env, ctx) {
      const response = worker.fetch(request, env, ctx);
      if (!request.headers.has('x-abandon')) return response;
      return scheduler.wait(300).then(() => new Response());
    },
  };`;

let worker;
let base;
let requests;
let answer;
let name;
let counter = 0;

const addresses = (owner, count, ttl = 100) =>
  Array.from({ length: count }, (_, at) => ({ name: owner, type: 'A', ttl, data: `198.18.${at >> 8}.${at & 255}` }));
const never = () => new Promise(() => {});
const useUpstreams = (count) =>
  worker.configure({ upstreams: Array.from({ length: count }, (_, at) => `${base}/${at}`) });
const askMany = (count, ...question) => Promise.all(Array.from({ length: count }, () => worker.ask(...question)));

beforeAll(async () => {
  worker = await startWorker({ wrapper: ABANDONING });
  const balancer = Array.from({ length: 16 }, (_, at) => `lb${at}.example`);
  await worker.push('one', service('shop/wide', { ips: ['10.96.0.1'], endpoints: ['10.0.0.1'], balancer }));
  base = await serveOnLoopback(
    createServer(async (request, response) => {
      const { questions } = dnsPacket.decode(await buffer(request));
      requests.push(request.url);
      response.end(dnsPacket.encode({ type: 'response', questions, ...(await answer(request.url)) }));
    }),
  );
});

beforeEach(async () => {
  [requests, name] = [[], `n${counter++}.example`];
  await useUpstreams(1);
});

test.for([
  ['an answer', () => ({ answers: addresses(name, 1) }), 'NOERROR A 198.18.0.0'],
  ['an answer that may not be cached', () => ({ answers: addresses(name, 1, 0) }), 'NOERROR A 198.18.0.0'],
  ['a failure', () => ({ flags: 2 }), 'SERVFAIL -'],
])('a burst of one question shares %s', async ([, fields, expected]) => {
  answer = () => sleep(700).then(fields);
  const replies = await askMany(150, name);
  expect(new Set(replies.map(({ text }) => text))).toEqual(new Set([expected]));
  // On a busy machine, some questions arrive only after the first request has ended.
  expect(requests.length).toBeLessThan(10);
});

test('when the request that asks is cancelled, one of those that wait takes over', async () => {
  answer = () => (requests.length === 1 ? never() : sleep(100).then(() => ({ answers: addresses(name, 1) })));
  const abandoned = worker.post(queryBytes(name), { headers: { 'x-abandon': 'true' } });
  await until(() => requests.length === 1, 'the first request');
  const replies = await askMany(10, name);
  await abandoned;
  expect([replies.map(({ rcode }) => rcode), requests.length]).toEqual([Array(10).fill('NOERROR'), 2]);
});

test('a loop through a resolver that removes our mark goes round once', async () => {
  answer = async () => ({ flags: (await worker.ask(name)).rcode === 'SERVFAIL' ? 2 : 0 });
  expect((await worker.ask(name)).rcode).toBe('SERVFAIL');
  await sleep(200);
  expect(requests).toHaveLength(1);
});

test('a slow name is answered, however many upstreams there are', async () => {
  await useUpstreams(4);
  answer = () => sleep(900).then(() => ({ answers: addresses(name, 1) }));
  expect((await worker.ask(name)).text).toBe('NOERROR A 198.18.0.0');
});

test('one query makes at most 40 requests', async () => {
  await useUpstreams(8);
  answer = () => ({ flags: 2 });
  expect((await worker.ask('wide.shop.lb.fleet.internal')).rcode).toBe('SERVFAIL');
  expect(requests.length).toBeLessThanOrEqual(40);
  expect(requests.length).toBeGreaterThan(15);
});

test('many addresses rotate behind their CNAME, and keep to the size limit', async () => {
  const target = `to-${name}`;
  answer = () => ({
    answers: [{ name, type: 'CNAME', ttl: 100, data: target }, ...addresses(target, 400)],
    authorities: [{ name: 'example', type: 'NS', ttl: 100, data: 'a-name-server.example' }],
  });
  const replies = await askMany(10, name);
  expect(new Set(replies.map(({ chain }) => chain[0]))).toEqual(new Set([`CNAME ${target}`]));
  expect(new Set(replies.map(({ chain }) => chain[1])).size).toBeGreaterThan(1);
  expect([replies[0].flag_tc, replies[0].answers.length > 150]).toEqual([false, true]);
  expect((await (await worker.post(queryBytes(name))).bytes()).length).toBeLessThanOrEqual(2808);
});

test('signed addresses rotate, and stay whole with their signature', async () => {
  const data = { typeCovered: 'A', algorithm: 13, signersName: 'example', signature: Buffer.alloc(64) };
  answer = () => ({ answers: [...addresses(name, 400), { name, type: 'RRSIG', ttl: 100, data }] });
  const replies = await askMany(10, name, 'A', { fields: { additionals: [opt({ flags: dnsPacket.DNSSEC_OK })] } });
  expect(new Set(replies.map(({ chain }) => chain[0])).size).toBeGreaterThan(1);
  for (const { answers, chain } of replies) expect([new Set(chain).size, answers.at(-1).type]).toEqual([401, 'RRSIG']);
});
