import { Agent, type IncomingHttpHeaders, request } from 'node:http';
import { createSecureServer, type Http2SecureServer } from 'node:http2';
import { pipeline } from 'node:stream';
import type { Certificate } from '../node/certificate.ts';

/** These belong to one connection, and HTTP/2 forbids them. */
const HOP_BY_HOP = /^(:.*|connection|keep-alive|proxy-connection|transfer-encoding|upgrade|te|expect)$/;
/** This is below the time after which workerd closes an idle connection, so that none is reused just as it closes. */
const IDLE_MS = 4000;
/** A GET carries its whole message in the URL. */
const MAX_HEADER_BYTES = 128 * 1024;

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name)));
}

/** Puts TLS and HTTP/2 in front of workerd, which has no HTTP/2: dig, kdig and dnsdist speak nothing else. */
export function tlsFront(certificate: Certificate, worker: { host: string; port: number }): Http2SecureServer {
  const agent = new Agent({ keepAlive: true, timeout: IDLE_MS });
  const options = { ...certificate, allowHTTP1: true, settings: { maxHeaderListSize: MAX_HEADER_BYTES } };
  return createSecureServer(options, (incoming, outgoing) => {
    const fail = (): void => {
      if (outgoing.headersSent) outgoing.destroy();
      else outgoing.writeHead(502, { 'content-type': 'text/plain' }).end('workerd did not answer\n');
    };
    try {
      const { method, url: path, headers } = incoming;
      const forwarded = request({ ...worker, agent, method, path, headers: endToEnd(headers) }, (response) => {
        outgoing.writeHead(response.statusCode ?? 502, endToEnd(response.headers));
        pipeline(response, outgoing, () => {});
      });
      forwarded.on('error', fail);
      incoming.on('aborted', () => forwarded.destroy());
      incoming.pipe(forwarded);
    } catch {
      // HTTP/2 allows paths and headers that HTTP/1.1 cannot carry.
      outgoing.writeHead(400).end();
    }
  });
}
