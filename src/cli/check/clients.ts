// These checks send what DoH clients and exporters send, to find whatever stands between them and the Worker.

import { randomBytes } from 'node:crypto';
import type { ClientInfo } from '../../api/admin.ts';
import { Failure } from '../../base/errors.ts';
import { isLoopbackHost } from '../../dns/address.ts';
import { DNS_MESSAGE, Type } from '../../dns/codes.ts';
import { encodeQuery, type Question } from '../../dns/query.ts';
import {
  dnsRequest,
  sendToWorker,
  type WorkerAccess,
  type WorkerClient,
  type WorkerRequest,
  type WorkerResponse,
} from '../../node/worker-client.ts';
import { checkedReply } from '../../resolver/upstreams/exchange.ts';
import { sha256 } from '../../snapshot/manifest.ts';
import { attempt, type Finding, failure, ok, warning } from './findings.ts';

/** In hex, this is as large as one of an exporter's uploads. */
const UPLOAD_RANDOM_BYTES = 32 * 1024;

const CHALLENGE_REMEDY =
  'Turn off Bot Fight Mode and Browser Integrity Check for this domain, and exempt it from Access and WAF challenges.';
const DOH_REMEDY =
  'Let GET and POST through to /dns-query unchanged. For SERVFAIL, kubedoh query --explain gives the cause.';

function dnsGet(path: string, token?: string): WorkerRequest {
  return { method: 'GET', path, accept: DNS_MESSAGE, token };
}

/** The Worker refuses only in JSON, so any other refusal comes from something in front of it. */
function isChallenge({ status, headers }: WorkerResponse): boolean {
  return headers['cf-mitigated'] === 'challenge' || (status === 403 && !headers['content-type']?.includes('json'));
}

export function checkTransport({ url }: WorkerAccess): Finding {
  const { protocol, hostname } = new URL(url);
  if (protocol === 'https:') return ok('transport', 'HTTPS, with a trusted certificate');
  const remedy = 'Use an https:// URL. kubedoh serve has one with --tls-port.';
  if (isLoopbackHost(hostname)) return warning('transport', 'plain HTTP on loopback, which few clients speak', remedy);
  return failure('transport', 'plain HTTP, so tokens cross the network unencrypted', remedy);
}

/** This throws if nothing answers at the URL. */
export async function checkChallenges(access: WorkerAccess): Promise<Finding> {
  const check = 'bot challenges';
  const token = await access.token();
  for (const withoutUserAgent of [false, true]) {
    const reply = await sendToWorker(access, dnsGet('/dns-query', token), { withoutUserAgent });
    const client = withoutUserAgent ? 'a client with no User-Agent, such as dig,' : 'a client that is no browser';
    if (isChallenge(reply)) return failure(check, `${client} is challenged (HTTP ${reply.status})`, CHALLENGE_REMEDY);
  }
  return ok(check, 'none, with or without a User-Agent');
}

function requireAnswer({ status, headers, body }: WorkerResponse, question: Question): string {
  if (status !== 200) throw new Failure(`answered HTTP ${status}`);
  if (headers['content-type'] !== DNS_MESSAGE) throw new Failure(`the reply is not of the type ${DNS_MESSAGE}`);
  if (checkedReply(body, question).answers.length === 0) throw new Failure(`${question.name} has no SOA record`);
  return `${question.name} SOA is answered`;
}

function checkLengths(replies: WorkerResponse[]): Finding {
  const isExact = replies.every(({ headers, body }) => headers['content-length'] === String(body.length));
  if (isExact) return ok('Content-Length', 'DoH replies carry their length');
  return failure(
    'Content-Length',
    'a DoH reply came without its length, which some clients need',
    `Stop whatever is in front of the Worker from compressing or streaming ${DNS_MESSAGE}.`,
  );
}

function checkSharedCache(access: WorkerAccess, answeredPath: string): Promise<Finding> {
  const remedy = 'Turn off the Workers Cache, and any cache rule or proxy that stores replies from this host.';
  return attempt('shared cache', remedy, async () => {
    const { status } = await sendToWorker(access, dnsGet(answeredPath));
    if (status === 200) throw new Failure("a client with no token got another client's answer");
    return 'an answer is not repeated to a client with no token';
  });
}

/** Asks for the fleet domain's SOA, which exists before any cluster has pushed. */
export async function checkDoh(access: WorkerAccess, info: ClientInfo): Promise<Finding[]> {
  const token = await access.token();
  const question = { name: info.fleetDomain, type: Type.SOA };
  const message = encodeQuery(question);
  const getPath = `/dns-query?dns=${Buffer.from(message).toString('base64url')}`;
  const answered: WorkerResponse[] = [];
  const ask = (check: string, request: WorkerRequest): Promise<Finding> =>
    attempt(check, DOH_REMEDY, async () => {
      const reply = await sendToWorker(access, request);
      const detail = requireAnswer(reply, question);
      answered.push(reply);
      return detail;
    });

  const byGet = await ask('DoH by GET', dnsGet(getPath, token));
  const findings = [byGet, await ask('DoH by POST', { ...dnsRequest('/dns-query', message), token })];
  if (answered.length > 0) findings.push(checkLengths(answered));
  if (byGet.status === 'ok' && !info.anonymousQueries) findings.push(await checkSharedCache(access, getPath));
  return findings;
}

export function checkUpload(client: WorkerClient): Promise<Finding> {
  const remedy = 'Let POST bodies with Content-Encoding: gzip through to /v1/ unchanged, or exporters cannot push.';
  return attempt('gzipped upload', remedy, async () => {
    const text = randomBytes(UPLOAD_RANDOM_BYTES).toString('hex');
    const { hash } = await client.call('checkUpload', { text });
    if (hash !== sha256(text)) throw new Failure('the body was changed on its way');
    return `${text.length / 1024} KiB arrived whole`;
  });
}
