import { once } from 'node:events';
import { connect } from 'node:net';
import dnsPacket from 'dns-packet';
import { queryBytes, readReply } from './answers.js';
import { start, tempFile } from './processes.js';

export async function startCoreDns(corefile) {
  const server = start('coredns', ['-conf', tempFile('Corefile', corefile)]);
  await server.output(/CoreDNS-/);
  return server;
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
