import { gzipSync } from 'node:zlib';
import { Problem, type ProblemDocument } from '../api/problem.ts';
import { Failure } from '../base/errors.ts';
import { DNS_MESSAGE } from '../dns/codes.ts';
import { bodyOf, isTransientStatus, type Retries, send, Transient, withRetries } from './http.ts';

/** Under the 30 s that Kubernetes gives a pod to stop. */
const SILENCE_MS = 20_000;
const MAX_REPLY_BYTES = 16 * 1024 * 1024;
const GZIP_ABOVE_BYTES = 1024;

export interface WorkerAccess {
  url: string;
  /** Called for every request, so that a rotated token is picked up. */
  token(): Promise<string | undefined>;
  /** Certificates to trust, as PEM. */
  ca?: string | undefined;
}

/** Calls the Worker. A refusal is thrown as its `Problem`. */
export class WorkerClient {
  bytesSent = 0;
  readonly #access: WorkerAccess;
  readonly #retries: Retries;

  constructor(access: WorkerAccess, retries: Retries = { attempts: 1 }) {
    this.#access = access;
    this.#retries = retries;
  }

  async json<Result = void>(method: string, path: string, value?: unknown): Promise<Result> {
    const text = value === undefined ? undefined : JSON.stringify(value);
    const zipped = text !== undefined && text.length > GZIP_ABOVE_BYTES ? gzipSync(text) : undefined;
    const headers = {
      ...(text && { 'content-type': 'application/json' }),
      ...(zipped && { 'content-encoding': 'gzip' }),
    };
    const reply = await this.#request(method, path, headers, 'application/json', zipped ?? text);
    return reply.length === 0 ? (undefined as Result) : JSON.parse(reply.toString());
  }

  dns(path: string, message: Uint8Array): Promise<Uint8Array> {
    return this.#request('POST', path, { 'content-type': DNS_MESSAGE }, DNS_MESSAGE, message);
  }

  #request(method: string, path: string, headers: object, accept: string, body?: Uint8Array | string): Promise<Buffer> {
    const url = new URL(this.#access.url.replace(/\/+$/, '') + path);
    return withRetries(this.#retries, async () => {
      const { ca } = this.#access;
      const token = await this.#access.token();
      const allHeaders = { ...headers, accept, ...(token && { authorization: `Bearer ${token}` }) };
      const response = await send(
        'the Worker',
        url,
        { method, headers: allHeaders, timeout: SILENCE_MS, ...(ca && { ca }) },
        body,
      );
      this.bytesSent += body?.length ?? 0;
      const reply = await bodyOf('the Worker', response, MAX_REPLY_BYTES);
      const status = response.statusCode ?? 0;
      const type = response.headers['content-type'] ?? '';
      if (status === 204 || (status === 200 && type.startsWith(accept))) return reply;

      const document = type.startsWith('application/problem+json')
        ? (JSON.parse(reply.toString()) as ProblemDocument)
        : undefined;
      if (isTransientStatus(status) && document?.code !== 'not-set-up') {
        throw new Transient(`the Worker answered HTTP ${status}${document ? `: ${document.detail}` : ''}`, response);
      }
      if (document?.code === 'unauthorized' && !token)
        throw new Failure('a token is needed: set KUBEDOH_TOKEN or give --token-file');
      if (document?.type.startsWith('urn:kubedoh:')) throw Problem.from(document);
      throw new Failure(`${url.origin} answered HTTP ${status}, and not as kubedoh does: check the URL`);
    });
  }
}
