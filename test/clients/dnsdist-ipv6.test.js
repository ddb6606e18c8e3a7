import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { service } from '../support/objects.ts';
import { freePort, run, start, tempDir, tempFile } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';
import { startServe } from '../support/worker.ts';

/** A test cannot change /etc/hosts, so this stand-in gives the Worker's name an IPv6 address and no other. */
const GETENT = '#!/bin/sh\n[ "$*" = "ahostsv6 -- localhost" ] && echo "::1 STREAM localhost"\n';

describeWith(['dnsdist', 'dig'], 'dnsdist, listening on IPv6, with a Worker that has only IPv6', () => {
  const relay = createServer();
  let worker;
  let url;

  beforeAll(async () => {
    worker = await startServe(['--tls-port', 0]);
    await worker.push('east', [service('shop/web', { ips: ['10.96.0.2'] })]);
    relay.on('connection', (client) => {
      const backend = connect(new URL(worker.tlsUrl).port, '127.0.0.1');
      client.on('error', () => backend.destroy());
      backend.on('error', () => client.destroy());
      client.pipe(backend).pipe(client);
    });
    await once(relay.listen(0, '::1'), 'listening');
    url = `https://localhost:${relay.address().port}`;
  });
  afterAll(() => void relay.close());

  async function expectAnswers(config, port) {
    const bin = tempDir();
    writeFileSync(join(bin, 'getent'), GETENT, { mode: 0o755 });
    const dnsdist = start('dnsdist', ['--supervised', '--disable-syslog', '-C', tempFile('dnsdist.conf', config)], {
      env: { PATH: bin + delimiter + process.env.PATH },
    });
    const ask = () => run('dig', ['@::1', '-p', port, '+short', '+tries=1', '+time=2', 'web.shop.svc.cluster.local']);
    await expect.poll(async () => (await ask()).stdout).toBe('10.96.0.2\n');
    return dnsdist;
  }

  test("answers with client-config's config", async () => {
    const port = await freePort();
    const flags = ['--public-url', url, '--ca-file', worker.caFile, '--forwarder', `[::1]:${port}`];
    const { stdout } = await worker.cli(['client-config', 'dnsdist', '--url', worker.tlsUrl, ...flags]);
    const dnsdist = await expectAnswers(stdout, port);
    await dnsdist.stop();

    // A version with no lazy checks makes its first one at start-up if it is let, which shows that the Worker passes it.
    const checking = await expectAnswers(stdout.replace('server:setUp()', ''), port);
    await expect.poll(() => checking.stdout + checking.stderr).toMatch(/Marking downstream .* as 'up'/);
  });
});
