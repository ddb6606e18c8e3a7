import { once } from 'node:events';
import { connect } from 'node:net';
import * as dnsPacket from 'dns-packet';
import { generateCertificate } from '../../src/node/certificate.ts';
import { queryBytes, readReply } from './answers.ts';
import { freePort, start, tempFile } from './processes.ts';
import { ADMIN, startServe } from './worker.ts';

export async function startCoreDns(corefile) {
  const server = start('coredns', ['-conf', tempFile('Corefile', corefile)]);
  await server.output(/CoreDNS-/);
  return server;
}

/** Starts a CoreDNS that serves `example.org` over DoH at `upstream`, and a `kubedoh serve` that trusts it. */
export async function startBehindCoreDns(zoneText) {
  const { cert, key } = await generateCertificate([]);
  const [certFile, keyFile, port] = [tempFile('cert', cert), tempFile('key', key), await freePort()];
  const zone = tempFile('zone', zoneText);
  await startCoreDns(`https://.:${port} {\n bind 127.0.0.1\n tls ${certFile} ${keyFile}\n file ${zone} example.org\n}`);
  const worker = await startServe([], { env: { KUBEDOH_ADMIN_TOKEN: ADMIN, NODE_EXTRA_CA_CERTS: certFile } });
  return { worker, upstream: `https://localhost:${port}/dns-query` };
}

/** Plain DNS over TCP, so that nothing is truncated. */
export async function askPlain(port, name, type) {
  const socket = connect(port, '127.0.0.1').setTimeout(5000, () => socket.destroy(new Error('timed out')));
  await once(socket, 'connect');
  socket.write(dnsPacket.streamEncode(dnsPacket.decode(queryBytes(name, type))));
  let received = Buffer.alloc(0);
  for await (const chunk of socket) {
    received = Buffer.concat([received, chunk]);
    if (received.length >= 2 && received.length >= 2 + received.readUInt16BE(0)) break;
  }
  return readReply(received.subarray(2));
}
