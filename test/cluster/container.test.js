import { delimiter, dirname } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { describeInContainers, standInBase } from '../support/containers.ts';
import { askPlain, startCoreDns } from '../support/coredns.ts';
import { runPodInContainer } from '../support/kubelet.ts';
import { startKubernetes } from '../support/kubernetes.ts';
import { node, service } from '../support/objects.ts';
import { findProgram, freePort, mustRun, startCli, tempDir, until } from '../support/processes.ts';
import { KUBERNETES } from '../support/programs.ts';
import { startWorker } from '../support/worker.ts';

/** Runs inside a container, and prints what holds it in. */
const CONFINEMENT = `
  const fs = require('node:fs');
  const root = fs.readFileSync('/proc/1/mounts', 'utf8').split('\\n').map((line) => line.split(' ')).find((mount) => mount[1] === '/');
  console.log(JSON.stringify({ uid: fs.statSync('/proc/1').uid, root: root[3].slice(0, 2), memory: process.constrainedMemory() }));`;

describeInContainers(
  [...KUBERNETES, 'helm', 'kubectl', 'coredns'],
  "join, and then the chart's pods under runc",
  () => {
    let cluster;
    let worker;
    let joined;
    let exporter;
    let proxy;
    let ports;

    beforeAll(async () => {
      [cluster, worker] = await Promise.all([startKubernetes(), startWorker()]);
      ports = {
        exporter: await freePort(),
        dns: await freePort(),
        metrics: await freePort(),
        node: await freePort(),
        authority: await freePort(),
      };
      await cluster.apply(node('n', 'us', 'us-1'), service('default/web', { ips: ['10.96.0.10'] }));
      // A CoreDNS stands in for the resolvers of the pods, so that this machine's own are never asked.
      await startCoreDns(`.:${ports.node} {\n bind 127.0.0.1\n hosts {\n 192.0.2.7 db.vpc.example\n }\n}`);
      const resolvConf = `search kubedoh.svc.cluster.local svc.cluster.local cluster.local\nnameserver 127.0.0.1:${ports.node}\n`;

      const PATH = dirname(findProgram('helm')) + delimiter + process.env.PATH;
      joined = startCli(['clusters', 'join', 'east', '--kubeconfig', cluster.kubeconfig, '--proxy', '--nameserver'], {
        env: { ...worker.env, PATH, HOME: tempDir() },
      });

      const base = standInBase();
      /** The pods share this machine's loopback, so their ports alone are changed, to free ones. */
      async function runDeployment(name, newPorts) {
        const path = `/apis/apps/v1/namespaces/kubedoh/deployments/${name}`;
        const deployment = await until(
          () => cluster.request('GET', path),
          () => `${name}, from join, which said:\n${joined.stderr}`,
        );
        const { spec } = deployment.spec.template;
        const [container] = spec.containers;
        container.args = container.args.map((arg) => arg.replace(/(?<=\]:)\d+$/, (port) => newPorts[port]));
        return runPodInContainer(cluster, 'kubedoh', spec, { base, resolvConf });
      }
      exporter = await runDeployment('kubedoh-exporter', { 8443: ports.exporter });
      proxy = await runDeployment('kubedoh-proxy', { 5353: ports.dns, 9153: ports.metrics });
      await runDeployment('kubedoh-nameserver', { 5353: ports.authority, 9153: await freePort() });
      await exporter.output(/pushed revision/);
    });

    test('join sees the first push, and a name resolves at the Worker and through the proxy', async () => {
      expect(await joined.done).toMatchObject({ code: 0, stdout: expect.stringMatching(/kubedoh query /) });
      expect((await worker.ask('web.default.svc.cluster.local', 'A', { home: 'east' })).text).toBe(
        'NOERROR A 10.96.0.10',
      );
      await expect.poll(async () => (await fetch(`http://127.0.0.1:${ports.metrics}/readyz`)).status).toBe(200);
      expect((await askPlain(ports.dns, 'web.default.svc.cluster.local')).text).toBe('NOERROR A 10.96.0.10');
      expect((await askPlain(ports.dns, 'db.vpc.example')).text).toBe('NOERROR A 192.0.2.7');
      await expect
        .poll(() => worker.api('GET', '/v1/replicas'))
        .toContainEqual(expect.objectContaining({ site: 'east', transport: 'socket' }));
    });

    test("the name server follows the feed by the proxy's ServiceAccount", async () => {
      await worker.configure({
        hostZones: [{ domain: 'apps.example', delegation: { nameServers: ['ns1.example'] } }],
        records: [{ name: 'apps.example', type: 'A', values: ['192.0.2.9'] }],
      });
      await expect.poll(async () => (await askPlain(ports.authority, 'apps.example')).text).toBe('NOERROR A 192.0.2.9');
    });

    test('the pods are not root, cannot write, and have their memory limits', async () => {
      const confinement = async (pod) => JSON.parse(await pod.exec('/nodejs/bin/node', '-e', CONFINEMENT));
      expect(await confinement(exporter)).toEqual({ uid: 65532, root: 'ro', memory: 512 * 2 ** 20 });
      expect(await confinement(proxy)).toEqual({ uid: 65532, root: 'ro', memory: 512 * 2 ** 20 });
    });

    test("the release leaves a third of Helm's 1 MiB Secret for the user's values", async () => {
      const { items } = await cluster.request('GET', '/api/v1/namespaces/kubedoh/secrets?labelSelector=owner%3Dhelm');
      expect(Buffer.from(items[0].data.release, 'base64').length).toBeLessThan((2 / 3) * 2 ** 20);
    });

    test('client-side apply takes the bundle', async () => {
      const flags = ['--kubeconfig', cluster.kubeconfig, '--namespace', 'kubedoh'];
      const env = { HOME: tempDir() };
      const input = await mustRun('helm', ['get', 'manifest', 'kubedoh', ...flags], { env });
      const apply = ['apply', '--validate=false', '--selector', 'app.kubernetes.io/component=bundle', '-f', '-'];
      expect(await mustRun('kubectl', [...apply, ...flags], { env, input })).toMatch(/bundle-\w+-0 configured/);
    });

    test('as the first process of its container, each pod stops on SIGTERM', async () => {
      expect([await exporter.stop(), await proxy.stop()]).toEqual([0, 0]);
      expect(exporter.stderr).not.toMatch(/Warning|"warn"/);
    });
  },
);
