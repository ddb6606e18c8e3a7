import type { IncomingMessage } from 'node:http';
import { Failure } from '../base/errors.ts';
import { withoutFinalSlash } from '../config/fields.ts';
import { bodyOf, isTransientStatus, type Retries, send, Transient, withRetries } from '../node/http.ts';
import type { Authentication } from './authentication.ts';
import type { Connection } from './connection.ts';

const PEER = 'the API server';
const CERTIFICATE_HINT = 'Give the certificate that signed it in the kubeconfig';
/** The API server ends its own work on a request after 60 s. */
const SILENCE_MS = 65_000;
const MAX_REPLY_BYTES = 256 * 1024 * 1024;

interface RequestDetails {
  body?: object | undefined;
  silenceMs?: number;
  accept?: string;
}

/** The API server refused a request, and trying again would not help. */
export class KubeError extends Failure {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof KubeError && statuses.includes(error.status);
}

function parsed<Result>(body: Buffer): Result | undefined {
  try {
    return JSON.parse(body.toString());
  } catch {
    return undefined;
  }
}

export class KubeClient {
  readonly #connection: Connection;
  readonly #retries: Retries;

  constructor(connection: Connection, retries: Retries = { attempts: 1 }) {
    this.#connection = connection;
    this.#retries = retries;
  }

  /** GETs a path or, with a body, POSTs to it. */
  json<Result>(path: string, body?: object): Promise<Result> {
    return withRetries(this.#retries, async () => {
      const result = parsed<Result>(await bodyOf(PEER, await this.open(path, { body }), MAX_REPLY_BYTES));
      if (!result) throw new Transient(`${PEER} sent something other than JSON for ${path.split('?')[0]}`);
      return result;
    });
  }

  /** Gives nothing where the API server answers with one of `statuses`. */
  async optional<Result>(path: string, ...statuses: number[]): Promise<Result | undefined> {
    try {
      return await this.json<Result>(path);
    } catch (error) {
      if (hasStatus(error, ...statuses)) return undefined;
      throw error;
    }
  }

  /** Starts a request, and gives the response if it is a success. */
  async open(path: string, details: RequestDetails = {}): Promise<IncomingMessage> {
    const url = new URL(withoutFinalSlash(this.#connection.server) + path);
    const response = await this.#sendAuthenticated(url, details);
    const status = response.statusCode ?? 0;
    if (status >= 200 && status < 300) return response;

    const detail = parsed<{ message?: string }>(await bodyOf(PEER, response, MAX_REPLY_BYTES))?.message;
    const message = `${PEER} answered HTTP ${status} for ${url.pathname}${detail ? `: ${detail}` : ''}`;
    if (isTransientStatus(status)) throw new Transient(message, response);
    const way = { 401: '. Check the credentials', 403: '. Grant it with RBAC, or use other credentials' }[status] ?? '';
    throw new KubeError(status, message + way);
  }

  /** A credential may lapse before its time, so one that is refused is renewed, and the request is sent once more. */
  async #sendAuthenticated(url: URL, details: RequestDetails): Promise<IncomingMessage> {
    const { body, silenceMs = SILENCE_MS, accept = 'application/json, */*' } = details;
    const { signal } = this.#retries;
    const sendWith = ({ options }: Authentication): Promise<IncomingMessage> => {
      const method = body ? 'POST' : 'GET';
      const headers = { ...options.headers, accept, 'content-type': 'application/json' };
      const request = { ...options, method, headers, timeout: silenceMs, signal, certificateHint: CERTIFICATE_HINT };
      // Given a body as text, Node would encode the headers' bytes as UTF-8 a second time.
      return send(PEER, url, request, body && Buffer.from(JSON.stringify(body)));
    };
    const authentication = await this.#connection.authenticate(signal);
    const response = await sendWith(authentication);
    if (response.statusCode !== 401 || !authentication.renew) return response;
    response.destroy();
    authentication.renew();
    return sendWith(await this.#connection.authenticate(signal));
  }

  /** Reads a ConfigMap that may name the cluster domain. One that RBAC forbids is passed over. */
  readonly systemConfigMap = async (name: string): Promise<unknown> =>
    (await this.optional<{ data?: unknown }>(`/api/v1/namespaces/kube-system/configmaps/${name}`, 403, 404))?.data;
}
