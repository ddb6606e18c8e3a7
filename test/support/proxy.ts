import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { queryBytes, readReply } from './answers.ts';
import { askPlain } from './coredns.ts';
import { later, startCli, until } from './processes.ts';

/** Sends one datagram to a port of loopback, and gives the bytes that come back. */
export async function exchangeUdp(port, bytes, { host = '127.0.0.1', from, timeoutMs = 15_000 } = {}) {
  const socket = createSocket(host.includes(':') ? 'udp6' : 'udp4');
  try {
    await once(socket.bind(0, from ?? host), 'listening');
    socket.send(bytes, port, host);
    const [message] = await once(socket, 'message', { signal: AbortSignal.timeout(timeoutMs) });
    return message;
  } finally {
    socket.close();
  }
}

/**
 * `kubedoh proxy` or `nameserver`, as a user runs it, for the Worker that `worker.env` names. It waits until the Worker has answered
 * the proxy, unless `ready` is false.
 */
export async function startProxy(worker, args = [], { env, ready = true, command = 'proxy' } = {}) {
  const listen = args.includes('--listen') ? [] : ['--listen', '127.0.0.1:0'];
  const server = startCli([command, ...listen, '--metrics', '127.0.0.1:0', ...args], {
    env: { ...worker.env, ...env },
  });
  const port = Number((await server.output(/listening on \S+:(\d+), over/))[1]);
  const [, metricsUrl] = await server.output(/serving metrics on (http:[\d./:]+)/);
  const isReady = async () => (await fetch(`${metricsUrl}/readyz`)).ok;
  if (ready) await until(isReady, () => `the proxy to be ready. It said:\n${server.stderr}`);
  return {
    server,
    port,
    metricsUrl,
    isReady,
    ask: async (name, type = 'A', fields) => readReply(await exchangeUdp(port, queryBytes(name, type, fields))),
    askTcp: (name, type = 'A') => askPlain(port, name, type),
    /** Reads one sample, such as `queries_total{result="hit"}`. */
    async metric(name) {
      const lines = (await (await fetch(`${metricsUrl}/metrics`)).text()).split('\n');
      return Number(lines.find((line) => line.startsWith(`kubedoh_${command}_${name} `))?.split(' ')[1]);
    },
  };
}

/** A plain DNS server on loopback that does with each query whatever `handle` does. It may send several replies. */
export async function udpServer(handle) {
  const socket = createSocket('udp4');
  socket.on('message', async (query, { port }) => {
    const reply = await handle(query).catch(() => undefined);
    for (const each of [reply ?? []].flat()) socket.send(each, port, '127.0.0.1');
  });
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  later(() => socket.unref());
  return `127.0.0.1:${socket.address().port}`;
}
