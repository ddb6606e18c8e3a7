import { bodyOf, send } from '../../src/node/http.ts';
import { queryBytes, readReply } from '../../test/support/answers.js';
import { mustRun, tempFile } from '../../test/support/processes.js';
import { LOAD_CORE } from './workerd.js';

const SCRIPT = new URL('load.lua', import.meta.url).pathname;
const SAMPLE = 20;

function requestOf({ name, id = 0 }, { method, token }) {
  const message = queryBytes(name, 'A', { id });
  const headers = { authorization: `Bearer ${token}` };
  if (method === 'GET') return { method, headers, path: `/dns-query?dns=${message.toString('base64url')}` };
  const type = { 'content-type': 'application/dns-message', 'content-length': message.length };
  return { method, headers: { ...headers, ...type }, path: '/dns-query', body: message };
}

function wireText({ method, path, headers, body = Buffer.alloc(0) }) {
  const lines = Object.entries({ host: 'localhost', ...headers }).map(([name, value]) => `${name}: ${value}\r\n`);
  return Buffer.concat([Buffer.from(`${method} ${path} HTTP/1.1\r\n${lines.join('')}\r\n`), body]).toString('hex');
}

/** Throws unless `question` gets its `addresses`, or NXDOMAIN if it has none. */
export async function checkAnswer(url, question, how) {
  const { path, body, ...options } = requestOf(question, how);
  const response = await send('the server', new URL(url + path), { ...options, rejectUnauthorized: false }, body);
  const { rcode, answers } = readReply(await bodyOf('the server', response, Infinity));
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
      sentTo.set(url, sent + result.requests);
      return result;
    },
    async checkSample(url) {
      for (let count = 0; count < SAMPLE; count++)
        await checkAnswer(url, questions[Math.floor(Math.random() * questions.length)], how);
    },
  };
}
