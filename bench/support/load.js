import { bodyOf, send } from '../../src/node/http.ts';
import { queryBytes, readReply } from '../../test/support/answers.ts';
import { mustRun, tempFile } from '../../test/support/processes.ts';
import { LOAD_CORE } from './workerd.js';

const SCRIPT = new URL('load.lua', import.meta.url).pathname;
const SAMPLE = 20;

function requestOf({ name, type = 'A', id = 0 }, { method, token }) {
  const message = queryBytes(name, type, { id });
  const headers = { authorization: `Bearer ${token}` };
  if (method === 'GET') return { method, headers, path: `/dns-query?dns=${message.toString('base64url')}` };
  const ofBody = { 'content-type': 'application/dns-message', 'content-length': message.length };
  return { method, headers: { ...headers, ...ofBody }, path: '/dns-query', body: message };
}

function wireText({ method, path, headers, body = Buffer.alloc(0) }) {
  const lines = Object.entries({ host: 'localhost', ...headers }).map(([name, value]) => `${name}: ${value}\r\n`);
  return Buffer.concat([Buffer.from(`${method} ${path} HTTP/1.1\r\n${lines.join('')}\r\n`), body]).toString('hex');
}

/** Throws unless `question` gets its `addresses`, or NXDOMAIN if it has none. It may bring its own `check` instead. */
export async function checkAnswer(url, question, how) {
  const { path, body, ...options } = requestOf(question, how);
  const response = await send(
    'the server',
    new URL(url + path),
    { timeout: 60_000, ...options, rejectUnauthorized: false },
    body,
  );
  const reply = readReply(await bodyOf('the server', response, Infinity));
  if (question.check) return question.check(reply);
  const { rcode, answers } = reply;
  const got = [rcode, ...answers.map(({ data }) => data).sort()].join(' ');
  const wanted = question.addresses ? ['NOERROR', ...question.addresses.toSorted()].join(' ') : 'NXDOMAIN';
  if (got !== wanted) throw new Error(`${question.name} gave ${got}, not ${wanted}`);
}

/** A set of questions, to send in a cycle from the load's own core. Each run goes on from where the last ended. */
export function workload(questions, how) {
  const file = tempFile('requests', questions.map((question) => wireText(requestOf(question, how))).join('\n'));
  const sentTo = new Map();
  return {
    async run(url, seconds) {
      const sent = sentTo.get(url) ?? 0;
      const wrk = ['wrk', '-t1', '-c32', `-d${seconds}s`, '--timeout', '10s', '-s', SCRIPT, url, '--', file, sent];
      const result = JSON.parse((await mustRun('taskset', ['-c', LOAD_CORE, ...wrk])).trim().split('\n').at(-1));
      if (result.errors > 0) throw new Error(`${result.errors} requests to ${url} failed`);
      if (result.requests === 0) throw new Error(`${url} answered nothing in ${seconds} s: is the machine busy?`);
      sentTo.set(url, sent + result.requests);
      return result;
    },
    async checkSample(url) {
      for (let count = 0; count < SAMPLE; count++)
        await checkAnswer(url, questions[Math.floor(Math.random() * questions.length)], how);
    },
  };
}

/** Does what `workload` does, with GET over HTTP/2: 4 connections with 8 streams each. */
export function http2Workload(questions, how) {
  const paths = questions.map((question) => requestOf(question, how).path);
  const connections = 4;
  const nextOf = new Map();
  return {
    checkSample: workload(questions, how).checkSample,
    async run(url, seconds) {
      // Each connection starts at the top of the list, so the list is turned after each run.
      const next = nextOf.get(url) ?? 0;
      const urls = [...paths.slice(next), ...paths.slice(0, next)].map((path) => url + path);
      const flags = ['-c', connections, '-m', 8, '-D', seconds, '-H', `authorization: Bearer ${how.token}`];
      const h2load = ['h2load', ...flags, '-i', tempFile('urls', urls.join('\n'))];
      const report = await mustRun('taskset', ['-c', LOAD_CORE, ...h2load]);
      const [, requests] = /(\d+) succeeded, 0 failed, 0 errored, 0 timeout/.exec(report) ?? [];
      if (!requests || !report.includes('Application protocol: h2')) throw new Error(`h2load failed:\n${report}`);
      nextOf.set(url, (next + Math.floor(requests / connections)) % paths.length);
      return { requests: Number(requests), rate: requests / seconds };
    },
  };
}
