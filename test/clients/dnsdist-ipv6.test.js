import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { service } from '../support/objects.js';
import { freePort, mustRun, run, start, tempDir, tempFile } from '../support/processes.js';
import { describeWith } from '../support/programs.js';
import { startServe } from '../support/worker.js';

/** A test cannot change /etc/hosts, so this stand-in gives the Worker's name an IPv6 address and no other. */
const GETENT = '#!/bin/sh\n[ "$*" = "ahostsv6 -- localhost" ] && echo "::1 STREAM localhost"\n';

describeWith(['dnsdist', 'dig', 'helm'], 'dnsdist, listening on IPv6, with a Worker that has only IPv6', () => {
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

  async function expectAnswers(config, port, env) {
    const bin = tempDir();
    writeFileSync(join(bin, 'getent'), GETENT, { mode: 0o755 });
    const dnsdist = start('dnsdist', ['--supervised', '--disable-syslog', '-C', tempFile('dnsdist.conf', config)], {
      env: { ...env, PATH: bin + delimiter + process.env.PATH },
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

  test("answers with the chart's config", async () => {
    const port = await freePort();
    const forwarder = { enabled: true, port, tokenSecret: { name: 'token' } };
    const values = tempFile('values.json', { cluster: 'east', url, caConfigMap: 'worker-ca', forwarder });
    const rendered = await mustRun('helm', ['template', 'deploy/chart', '--values', values], {
      env: { HOME: tempDir() },
    });
    const configs = parseAllDocuments(rendered).map((document) => document.getIn(['data', 'dnsdist.conf']));
    const config = configs.find(Boolean).replace('/etc/kubedoh/ca.crt', worker.caFile);
    const { stdout: token } = await worker.cli(['tokens', 'create', '--role', 'query']);
    await expectAnswers(config, port, { POD_IP: '::1', KUBEDOH_TOKEN: token });
  });
});
