import { createServer, request } from 'node:http';
import { Problem } from '../../src/api/problem.ts';
import { serveOnLoopback } from './processes.ts';

/**
 * Stands in front of a real Worker, and answers `/version` with `standIn.version`, or with that status if it is a
 * number. While `standIn.refusal` is a problem's code, it refuses commits with that.
 */
export async function startOlderWorker(worker, version) {
  const standIn = { version, refusal: undefined, versionRequests: 0 };
  const server = createServer((incoming, response) => {
    const answer = (status, type, body) =>
      response.writeHead(status, { 'content-type': type }).end(JSON.stringify(body));
    if (incoming.url === '/version') {
      standIn.versionRequests++;
      return answer(typeof standIn.version === 'number' ? standIn.version : 200, 'application/json', standIn.version);
    }
    if (standIn.refusal && incoming.url.endsWith('/commit')) {
      const { document } = new Problem(standIn.refusal, 'refused');
      return answer(document.status, 'application/problem+json', document);
    }
    const { method, headers } = incoming;
    const forwarded = request(worker.url + incoming.url, { method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(forwarded).on('error', () => response.destroy());
  });
  standIn.url = await serveOnLoopback(server);
  return standIn;
}
