import routes from 'kubedoh:routes';
import { type ApiRequest, type Call, requestFor } from '../api/client.ts';
import type { ProblemDocument } from '../api/problem.ts';
import { closeSession, currentSession, noteServerTime } from './session.ts';

const TIMEOUT_SECONDS = 10;

export const BASE_URL = new URL('.', location.href).href.replace(/\/$/, '');

/** The Worker answered, and said no. */
export class Refusal extends Error {
  readonly status: number;

  constructor({ status, detail }: Pick<ProblemDocument, 'status' | 'detail'>) {
    super(detail);
    this.status = status;
  }
}

async function send<Result>(token: string, { method, path, body }: ApiRequest): Promise<Result> {
  const signal = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  const unanswered = (): never => {
    throw new Error(
      signal.aborted ? `the Worker did not answer within ${TIMEOUT_SECONDS} seconds` : 'the Worker cannot be reached',
    );
  };
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const response = await fetch(BASE_URL + path, { method, body: body && JSON.stringify(body), headers, signal }).catch(
    unanswered,
  );
  noteServerTime(response.headers.get('date'));
  const text = await response.text().catch(unanswered);
  const { status } = response;
  // A gateway in front of the Worker may answer with a page of its own.
  const isJson = response.headers.get('content-type')?.includes('json');
  if (status === 204) return null as Result;
  if (response.ok && isJson) return JSON.parse(text);
  const detail = isJson ? (JSON.parse(text) as Partial<ProblemDocument>).detail : undefined;
  throw new Refusal({ status, detail: detail ?? `something other than the Worker answered, with HTTP ${status}` });
}

/** Gives a client that calls with a token, which need not be the session's. */
export function callWith(token: string): Call {
  return (name, ...[input]) => send(token, requestFor(routes[name], input));
}

/** Calls the Worker as the user who has signed in, and signs them out if their token is refused. */
export const call: Call = async (name, ...input) => {
  const { token } = currentSession();
  if (token === null) throw new Error('you have signed out');
  try {
    return await callWith(token)(name, ...input);
  } catch (error) {
    const isTokenRefused = error instanceof Refusal && error.status === 401;
    if (isTokenRefused && token === currentSession().token) closeSession(error.message);
    throw error;
  }
};
