// Sends one probe to one address.

import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { connect } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { VERSION } from '../base/version.ts';
import { isHostname } from '../dns/address.ts';
import type { ProbeTarget } from '../fleet/probes.ts';

export const PROBE_TIMEOUT_MS = 1000;

/** There is no outcome if the fault is this machine's own, and so says nothing of the address. */
export type Outcome =
  { passed: true; badCertificate?: string | undefined } | { passed: false; cause: string } | undefined;

/** The target's `address` is an IP address that has been checked. It never rejects. */
export type Dial = (target: ProbeTarget) => Promise<Outcome>;

const OWN_FAULTS = ['EMFILE', 'ENFILE', 'ENOMEM', 'ENOBUFS', 'EADDRNOTAVAIL', 'EAGAIN'];

const CAUSES: Readonly<Record<string, string>> = {
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'connection reset',
  EHOSTUNREACH: 'no route',
  ENETUNREACH: 'no route',
  EPROTO: 'the TLS handshake failed',
};

/** Only the error's code is used, because its message could hold what the server sent. */
function outcomeOfError({ code = 'error' }: NodeJS.ErrnoException): Outcome {
  if (OWN_FAULTS.includes(code)) return undefined;
  return { passed: false, cause: CAUSES[code] ?? (code.startsWith('HPE_') ? 'the reply is not HTTP' : code) };
}

function get({ protocol, address, port, path, host }: ProbeTarget, settle: (outcome: Outcome) => void) {
  const headers = { host, 'user-agent': `kubedoh-probe/${VERSION}` };
  const options = { host: address, port, path, headers, agent: false };
  const request =
    protocol === 'https'
      ? httpsRequest({ ...options, servername: isHostname(host) ? host : '', rejectUnauthorized: false })
      : httpRequest(options);
  request.on('response', ({ statusCode = 0, socket }) => {
    const { authorizationError } = socket as TLSSocket;
    if (statusCode < 200 || statusCode > 399) settle({ passed: false, cause: `HTTP ${statusCode}` });
    else settle({ passed: true, badCertificate: /^\w{1,100}/.exec(String(authorizationError ?? ''))?.[0] });
  });
  return request.end();
}

export const dial: Dial = async (target) => {
  const { promise, resolve: settle } = Promise.withResolvers<Outcome>();
  const attempt =
    target.protocol === 'tcp'
      ? connect(target.port, target.address, () => settle({ passed: true }))
      : get(target, settle);
  attempt.on('error', (error: Error) => settle(outcomeOfError(error)));
  // After a stall of this process, timers run before the replies that have come meanwhile, so those get a turn first.
  const timer = setTimeout(() => setImmediate(settle, { passed: false, cause: 'timed out' }), PROBE_TIMEOUT_MS);
  const outcome = await promise;
  clearTimeout(timer);
  attempt.destroy();
  return outcome;
};
