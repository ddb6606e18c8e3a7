import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage, STATUS_CODES } from 'node:http';
import { type Duplex, pipeline } from 'node:stream';

const ignore = (): void => {};

/** Writes the head of an HTTP/1.1 message, from parts that Node's parser has already accepted. */
export function headOf(firstLine: string, headers: IncomingHttpHeaders): Buffer {
  const fields = Object.entries(headers).flatMap(([name, value]) => (value === undefined ? [] : `${name}: ${value}`));
  return Buffer.from([firstLine, ...fields, '', ''].join('\r\n'), 'latin1');
}

function statusLine(status = 0): string {
  return `HTTP/1.1 ${status} ${STATUS_CODES[status]}`;
}

/** Joins each replica's WebSocket to workerd. Bytes pass only once the Worker has accepted the caller. */
export class Tunnels {
  readonly #workerUrl: string;
  readonly #clients = new Set<Duplex>();

  constructor(workerUrl: string) {
    this.#workerUrl = workerUrl;
  }

  open({ url: path, headers }: IncomingMessage, client: Duplex): void {
    const request = httpRequest(this.#workerUrl, { path, headers, agent: false });
    this.#clients.add(client);
    client.on('error', ignore).on('close', () => {
      this.#clients.delete(client);
      request.destroy();
    });
    request.on('error', () => client.destroy());
    request.on('upgrade', (response, workerd, unread) => {
      client.write(Buffer.concat([headOf(statusLine(response.statusCode), response.headers), unread]));
      workerd.setNoDelay().on('error', ignore);
      workerd.on('close', () => client.destroy()).pipe(client);
      client.on('close', () => workerd.destroy()).pipe(workerd);
    });
    request.on('response', (refusal) => {
      const closing = { ...refusal.headers, 'transfer-encoding': undefined, connection: 'close' };
      client.write(headOf(statusLine(refusal.statusCode), closing));
      pipeline(refusal, client, () => client.destroy());
    });
    request.end();
  }

  /** A replica reconnects by itself, so nothing waits for these. */
  close(): void {
    for (const client of this.#clients) client.destroy();
  }
}
