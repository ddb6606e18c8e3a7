import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeJwt, decodeProtectedHeader, SignJWT } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { bodyOf, send } from '../../src/node/http.ts';
import { askPlain, startCoreDns } from '../support/coredns.ts';
import { runPod } from '../support/kubelet.ts';
import { multiclusterCrd, startKubernetes, TOKENS } from '../support/kubernetes.ts';
import { namespace, node, pod, service, serviceExport } from '../support/objects.ts';
import { freePort, mustRun, run, start, tempDir, tempFile, until } from '../support/processes.ts';
import { describeWith, KUBERNETES } from '../support/programs.ts';
import { RESOLVER, startServe } from '../support/worker.ts';

const RBAC = 'rbac.authorization.k8s.io';
const WITH_PROXY = 'cluster=east,url=https://dns.example.com,proxy.enabled=true';
const inNamespace = (kind, name, fields) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, namespace: 'kubedoh' },
  ...fields,
});

describeWith(
  [...KUBERNETES, 'helm', 'promtool', 'dnsdist', 'coredns'],
  'the Helm chart, on a real API server with RBAC',
  () => {
    let cluster;
    let worker;
    let ports;

    const helm = (...args) =>
      run('helm', [...args, '--namespace', 'kubedoh', '--kubeconfig', cluster.kubeconfig], {
        env: { HOME: tempDir() },
      });
    async function install(release, values) {
      const all = { cluster: 'east', url: worker.tlsUrl, caConfigMap: 'worker-ca', ...values };
      const { code, stderr } = await helm('install', release, 'deploy/chart', '--values', tempFile('values.json', all));
      expect([code, stderr]).toEqual([0, expect.not.stringMatching(/PodSecurity/)]);
    }
    async function admittedPod(path) {
      const { spec } = await cluster.request('GET', path);
      const template = (spec.jobTemplate?.spec ?? spec).template;
      // The namespace enforces the restricted level.
      await cluster.request('POST', '/api/v1/namespaces/kubedoh/pods?dryRun=All', {
        metadata: { name: 'check' },
        spec: template.spec,
      });
      expect(template.spec.containers[0].resources.limits.memory).toBeDefined();
      return { owner: spec, spec: template.spec };
    }
    async function scrape(path, token) {
      const headers = token ? { authorization: `Bearer ${token}` } : {};
      // Node's own limit is 5 s, and a heap snapshot on a busy machine takes longer.
      const options = { rejectUnauthorized: false, headers, timeout: 60_000 };
      const response = await send('the exporter', new URL(`https://127.0.0.1:${ports.exporter}${path}`), options);
      return { status: response.statusCode, text: String(await bodyOf('the exporter', response, Infinity)) };
    }

    beforeAll(async () => {
      ports = { exporter: await freePort(), coredns: await freePort() };
      [cluster, worker] = await Promise.all([startKubernetes(), startServe(['--tls-port', 0])]);
      const labels = {
        'pod-security.kubernetes.io/enforce': 'restricted',
        'pod-security.kubernetes.io/warn': 'restricted',
      };
      await cluster.apply(
        { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'kubedoh', labels } },
        {
          apiVersion: 'v1',
          kind: 'ConfigMap',
          metadata: { name: 'coredns', namespace: 'kube-system' },
          data: { Corefile: '. {\n kubernetes cluster.local\n}' },
        },
        inNamespace('ConfigMap', 'worker-ca', { data: { 'ca.crt': readFileSync(worker.caFile, 'utf8') } }),
        inNamespace('Secret', 'push', { stringData: { token: await worker.token('push', 'east') } }),
        inNamespace('Secret', 'query', { stringData: { token: `${await worker.token('query')}\n` } }),
        multiclusterCrd('ServiceExport', 'v1beta1'),
        [
          node('n', 'us', 'us-1'),
          pod('default/p', ['10.1.0.9']),
          service('default/web', { ips: ['10.96.0.10'], endpoints: ['10.1.0.9'] }),
        ],
      );
      const exported = { ...serviceExport('default/web'), apiVersion: 'multicluster.x-k8s.io/v1beta1' };
      await until(() => cluster.apply(exported).then(() => true), 'the CRD to be served');
      const identity = JSON.parse(
        (await worker.cli(['identity', '--cluster', 'east', '--kubeconfig', cluster.kubeconfig, '-o', 'json'])).stdout,
      );
      const config = tempFile('config.json', {
        ...RESOLVER,
        clusterIdentities: [identity],
        federations: [{ name: 'fed', domain: 'example.com' }],
      });
      expect(await worker.cli(['config', 'apply', '-f', config])).toMatchObject({ code: 0 });
    });

    test.for([
      [['--set', 'url=https://dns.example.com'], /--set cluster=/],
      [['--set', 'cluster=east'], /--set url=/],
      [['--set', 'cluster=East,url=https://dns.example.com'], /lower-case DNS label/],
      [['--set', 'cluster=svc,url=https://dns.example.com'], /other than svc/],
      [['--set', 'cluster=east,url=dns.example.com'], /such as https:/],
      [['--set', 'cluster=east,url=https://dns.example.com,mode=daily'], /mode/],
      [['--set', 'cluster=east,url=https://dns.example.com,cron.everyMinutes=7'], /everyMinutes/],
      [
        ['--set', 'cluster=east,url=https://dns.example.com,forwarder.enabled=true'],
        /no dnsdist forwarder.*proxy\.enabled=true/,
      ],
      [['--set', `${WITH_PROXY},proxy.service.type=LoadBalancer`], /say who may ask: --set 'proxy.allow=/],
      [['--set', `${WITH_PROXY},proxy.service.type=NodePort`], /say who may ask/],
      [['--set', `${WITH_PROXY},proxy.allow={office}`], /proxy.allow takes CIDRs/],
      [['--set', `${WITH_PROXY},proxy.port=9153`], /must differ/],
      [['--set', `${WITH_PROXY},image.digest=latest`], /digest/],
      [['--set', 'cluster=east,url=https://dns.example.com,mode=cron,podMonitor.enabled=true'], /nothing to scrape/],
    ])('bad values are refused: %j', async ([values, cause]) => {
      expect(await helm('template', 'deploy/chart', ...values)).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(cause),
      });
    });

    test('cron mode, with a token from a Secret', async () => {
      await install('nightly', {
        mode: 'cron',
        cron: { everyMinutes: 10 },
        tokenSecret: { name: 'push' },
        config: { ttl: 7 },
      });
      const { owner, spec } = await admittedPod('/apis/batch/v1/namespaces/kubedoh/cronjobs/nightly-exporter');
      expect(owner).toMatchObject({ schedule: '*/10 * * * *', concurrencyPolicy: 'Forbid' });
      const { code, stderr } = await (await runPod(cluster, 'kubedoh', spec)).done;
      expect(code).toBe(0);
      expect(stderr).toMatch(/pod's service account/);
      expect(await worker.show('east')).toMatchObject({
        intervalSeconds: 600,
        ttl: 7,
        zone: 'us-1',
        counts: { pods: 1, exports: 1 },
      });
    });

    test('with namespaces, zone, region and domains, it makes only Roles, and they are enough', async () => {
      await cluster.apply(namespace('team'), namespace('empty'), service('team/api', { ips: ['10.96.0.30'] }));
      await cluster.apply(inNamespace('Secret', 'team', { stringData: { token: await worker.token('push', 'team') } }));
      const config = { namespaces: ['team', 'empty'], zone: 'us-1', region: 'us', domains: ['cluster.local'] };
      const watch = { port: await freePort(), metrics: false };
      await install('team', { cluster: 'team', tokenSecret: { name: 'team' }, watch, config });
      const kinds = (await helm('get', 'manifest', 'team')).stdout.match(/(?<=^kind: )\w*Role\w*/gm);
      expect(kinds.sort()).toEqual(['Role', 'Role', 'RoleBinding', 'RoleBinding']);

      const { spec } = await admittedPod('/apis/apps/v1/namespaces/kubedoh/deployments/team-exporter');
      const exporter = await runPod(cluster, 'kubedoh', spec);
      await exporter.output(/pushed revision/);
      await cluster.apply(service('team/new', { ips: ['10.96.0.31'] }));
      await expect.poll(async () => (await worker.show('team')).counts).toMatchObject({ namespaces: 2, services: 2 });
      expect(exporter.stderr).not.toMatch(/"warn"/);
      await exporter.stop();

      // A snapshot records where its domain came from, so this too comes from a config file.
      const configFile = tempFile(
        'config.yaml',
        'apiVersion: kubedoh/v1alpha1\nkind: ExporterConfiguration\ndomains: [cluster.local]\n',
      );
      const flags = ['--cluster', 'team', '--namespaces', 'team,empty', '--zone', 'us-1', '--config', configFile];
      const exportWith = (kubeconfig, ...args) => worker.cli(['export', '--kubeconfig', kubeconfig, ...flags, ...args]);
      const own = cluster.kubeconfigFor(await cluster.serviceAccountToken('kubedoh', 'team-exporter'));
      for (const kubeconfig of [own, cluster.kubeconfig])
        expect((await exportWith(kubeconfig, '--region', 'us')).stdout).toMatch(/Unchanged/);
      expect(await exportWith(own)).toMatchObject({ code: 1, stderr: expect.stringMatching(/--zone and --region/) });
      await worker.cli(['clusters', 'remove', 'team', '--yes']);
    });

    test('a newer kind that was always forbidden is passed over, and one that was read before fails the run', async () => {
      await cluster.apply(multiclusterCrd('ServiceExport', 'v1', 'net.gke.io'));
      const exported = { ...serviceExport('default/web'), apiVersion: 'net.gke.io/v1' };
      await until(() => cluster.apply(exported).then(() => true), 'the CRD to be served');
      await install('gke', { mode: 'cron' });
      const kubeconfig = cluster.kubeconfigFor(await cluster.serviceAccountToken('kubedoh', 'gke-exporter'));
      const exportOnce = (cluster, ...args) =>
        worker.cli(['export', '--cluster', cluster, '--kubeconfig', kubeconfig, ...args]);
      expect(await exportOnce('before')).toMatchObject({ code: 0, stderr: expect.not.stringMatching(/passed over/) });

      const role = `/apis/${RBAC}/v1/clusterroles/kubedoh:gke:exporter`;
      const { rules } = await cluster.request('GET', role);
      for (const rule of rules) rule.apiGroups = rule.apiGroups.filter((group) => group !== 'net.gke.io');
      await cluster.request('PATCH', role, { rules });
      const passedOver = { code: 0, stderr: expect.stringMatching(/ServiceExports of net.gke.io are passed over/) };
      expect(await exportOnce('never')).toMatchObject(passedOver);
      expect(await exportOnce('before')).toMatchObject({ code: 1, stderr: expect.stringMatching(/read before/) });
      expect(await exportOnce('before', '--force')).toMatchObject(passedOver);
      for (const id of ['before', 'never']) await worker.cli(['clusters', 'remove', id, '--yes']);
      await cluster.remove(exported);
    });

    test("the PodMonitor's account may read the exporter's metrics", async () => {
      await cluster.apply(multiclusterCrd('PodMonitor', 'v1', 'monitoring.coreos.com'));
      const monitors = '/apis/monitoring.coreos.com/v1/namespaces/kubedoh/podmonitors';
      await until(() => cluster.request('GET', monitors), 'the CRD to be served');
      await install('seen', { watch: { port: ports.exporter }, podMonitor: { enabled: true } });
      const [{ authorization, path }] = (await cluster.request('GET', `${monitors}/seen-exporter`)).spec
        .podMetricsEndpoints;
      // No controller runs here to fill the Secret, so the token is asked for.
      const secret = await cluster.request(
        'GET',
        `/api/v1/namespaces/kubedoh/secrets/${authorization.credentials.name}`,
      );
      const account = secret.metadata.annotations['kubernetes.io/service-account.name'];
      const token = await cluster.serviceAccountToken('kubedoh', account);
      const { spec } = await admittedPod('/apis/apps/v1/namespaces/kubedoh/deployments/seen-exporter');
      const exporter = await runPod(cluster, 'kubedoh', spec);
      await until(async () => (await scrape(path, token)).status === 200, 'the metrics');
      await exporter.stop();
    });

    describe('watch mode, with no secret', () => {
      let exporter;

      beforeAll(async () => {
        await install('kubedoh', { watch: { port: ports.exporter }, config: { profiling: true } });
        const { spec } = await admittedPod('/apis/apps/v1/namespaces/kubedoh/deployments/kubedoh-exporter');
        exporter = await runPod(cluster, 'kubedoh', spec);
        await exporter.output(/pushed revision/);
      });

      test("does its job with only the chart's ServiceAccount, which may do no more", async () => {
        await cluster.apply(service('default/new', { ips: ['10.96.0.11'] }));
        await expect
          .poll(async () => (await worker.ask('new.default.svc.cluster.local')).text)
          .toBe('NOERROR A 10.96.0.11');
        expect(exporter.stderr).not.toMatch(/"warn"/);
        for (const [verb, resource, namespace] of [
          ['list', 'secrets'],
          ['list', 'configmaps', 'kube-system'],
          ['update', 'services'],
          ['get', 'nodes'],
        ]) {
          const spec = {
            user: 'system:serviceaccount:kubedoh:kubedoh-exporter',
            resourceAttributes: { verb, resource, namespace },
          };
          expect(
            (await cluster.request('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec })).status
              .allowed,
          ).toBe(false);
        }
      });

      test('a token with another subject or audience, or an expired one, cannot push, nor any for another cluster', async () => {
        const good = await cluster.serviceAccountToken('kubedoh', 'kubedoh-exporter', ['kubedoh']);
        // TokenRequest issues nothing shorter than ten minutes, so this one is signed again with the API server's key.
        const expired = await new SignJWT({ ...decodeJwt(good), exp: Math.floor(Date.now() / 1000) - 120 })
          .setProtectedHeader(decodeProtectedHeader(good))
          .sign(cluster.privateKey);
        const push = (id, token) =>
          worker.cli(['export', '--cluster', id, '--kubeconfig', cluster.kubeconfig], {
            env: { KUBEDOH_TOKEN: token },
          });
        expect(await push('east', good)).toMatchObject({ code: 0 });
        for (const [id, token, cause] of [
          ['west', good, /no entry for west/],
          ['east', await cluster.serviceAccountToken('kubedoh', 'nightly-exporter', ['kubedoh']), /issuer and subject/],
          ['east', await cluster.serviceAccountToken('kubedoh', 'kubedoh-exporter'), /audience must be kubedoh/],
          ['east', expired, /has expired/],
        ]) {
          expect(await push(id, token)).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
        }
      });

      test('/metrics gives 401, 403 and 200 to the right callers, and passes promtool', async () => {
        const statuses = (path, ...tokens) =>
          Promise.all(tokens.map(async (token) => (await scrape(path, token)).status));
        for (const path of ['/healthz', '/readyz', '/version']) expect(await statuses(path, undefined)).toEqual([200]);
        expect(await statuses('/metrics', undefined, 'unknown', TOKENS.nobody, TOKENS.admin)).toEqual([
          401, 401, 403, 200,
        ]);
        await cluster.apply({
          ...{ apiVersion: `${RBAC}/v1`, kind: 'ClusterRoleBinding', metadata: { name: 'scraper' } },
          roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'kubedoh:kubedoh:metrics-reader' },
          subjects: [{ apiGroup: RBAC, kind: 'User', name: 'nobody' }],
        });
        await expect.poll(() => statuses('/metrics', TOKENS.nobody)).toEqual([200]);
        for (const path of ['/configz', '/debug/pprof/heap', '/debug/pprof/profile'])
          expect(await statuses(path, undefined, TOKENS.nobody)).toEqual([401, 403]);

        const { text } = await scrape('/metrics', TOKENS.nobody);
        await mustRun('promtool', ['check', 'metrics'], { input: text });
        expect(text).toMatch(/^kubedoh_exporter_cluster_domain_info\{domain="cluster.local",.*\} 1$/m);
        expect(text).toMatch(/^kubedoh_exporter_push_bytes_total\S+ [1-9]/m);
        expect(text).toMatch(/^kubedoh_exporter_last_success_timestamp_seconds\S+ [1-9]/m);
      });

      test("/configz holds no token, and the profiles are V8's", async () => {
        const json = async (path) => JSON.parse((await scrape(path, TOKENS.admin)).text);
        expect(await json('/configz')).toMatchObject({ cluster: 'east', watch: true });
        expect(JSON.stringify(await json('/configz'))).not.toMatch(/eyJ/);
        expect((await json('/debug/pprof/profile?seconds=0.2')).nodes[0].callFrame.functionName).toBe('(root)');
        expect((await json('/debug/pprof/heap')).snapshot.node_count).toBeGreaterThan(1000);
      });

      test("a pod's route: CoreDNS, to dnsdist, over DoH, with client-config's set-ups", async () => {
        const many = Array.from({ length: 150 }, (_, at) => `10.2.1.${at}`);
        await worker.push(
          'west',
          [
            node('n', 'us', 'us-2'),
            service('shop/pay', { ips: ['10.96.0.20'], endpoints: ['10.2.0.1'], balancer: ['192.0.2.2'] }),
            service('shop/many', { endpoints: many, exported: true }),
          ],
          { network: 'east' },
        );
        const setup = async (client, port) =>
          (
            await worker.cli([
              'client-config',
              client,
              '--cluster',
              'east',
              '--url',
              worker.tlsUrl,
              '--ca-file',
              worker.caFile,
              '--forwarder',
              `127.0.0.1:${port}`,
            ])
          ).stdout;
        const ownPort = await freePort();
        start('dnsdist', [
          '--supervised',
          '--disable-syslog',
          '-C',
          tempFile('dnsdist.conf', await setup('dnsdist', ownPort)),
        ]);

        const port = await freePort();
        const generated = (await setup('coredns', ownPort))
          .replaceAll(/:53\b/g, `:${port}`)
          .replace('{', '{\n bind 127.0.0.1');
        await startCoreDns(
          `${generated}\n.:${port} {\n bind 127.0.0.1\n kubernetes cluster.local {\n kubeconfig ${cluster.kubeconfig} test\n }\n}`,
        );
        await expect
          .poll(async () => (await askPlain(port, 'pay.shop.fed.svc.cluster.local')).chain.at(-1))
          .toBe('A 192.0.2.2');
        expect((await askPlain(port, 'web.default.svc.clusterset.local')).text).toBe('NOERROR A 10.96.0.10');
        expect((await askPlain(port, 'many.shop.svc.fleet.internal')).chain).toHaveLength(150);
        // A TTL of 5 is CoreDNS's own; kubedoh's would be 30.
        await expect
          .poll(async () => (await askPlain(port, 'web.default.svc.cluster.local')).answers)
          .toMatchObject([{ data: '10.96.0.10', ttl: 5 }]);
      });

      test('SIGTERM gives up the lease and exits 0', async () => {
        await expect.poll(async () => (await worker.show('east')).watcher).not.toBeNull();
        expect(await exporter.stop()).toBe(0);
        expect((await worker.show('east')).watcher).toBeNull();
      });
    });

    describe('the proxy', () => {
      const get = (group, plural) => cluster.request('GET', `${group}/namespaces/kubedoh/${plural}/dns-proxy`);
      const identity = (...args) =>
        worker.cli(['identity', '--cluster', 'pods', '--kubeconfig', cluster.kubeconfig, '-o', 'json', ...args]);
      let proxy;

      beforeAll(async () => {
        proxy = { enabled: true, port: await freePort(), metricsPort: await freePort() };
        const exposed = { allow: ['127.0.0.0/8', 'fd00::/8'], service: { type: 'LoadBalancer' } };
        await install('dns', { cluster: 'pods', proxy: { ...proxy, ...exposed } });
        await worker.push('pods', service('shop/web', { ips: ['10.97.0.10'] }));
        const entry = JSON.parse((await identity('--service-account', 'dns-exporter')).stdout);
        await worker.configure({ clusterIdentities: [entry] });
      });

      test('resolves with a token from the API server, and sends other names to the fallback', async () => {
        const { spec } = await admittedPod('/apis/apps/v1/namespaces/kubedoh/deployments/dns-proxy');
        const [container] = spec.containers;
        expect(spec.dnsPolicy).toBe('Default');
        expect(container.args).toContain('--fallback-from=/etc/resolv.conf');
        // A CoreDNS stands in for the node's resolvers, so that this machine's own are never asked.
        const nodePort = await freePort();
        await startCoreDns(`.:${nodePort} {\n bind 127.0.0.1\n hosts {\n 192.0.2.7 db.vpc.example\n }\n}`);
        const resolvConf = tempFile('resolv.conf', `nameserver 127.0.0.1:${nodePort}\n`);
        container.args = container.args.map((arg) => arg.replace('/etc/resolv.conf', resolvConf));
        const running = await runPod(cluster, 'kubedoh', spec);

        for (const { httpGet } of [container.livenessProbe, container.readinessProbe]) {
          const { containerPort } = container.ports.find(({ name }) => name === httpGet.port);
          await expect
            .poll(async () => (await fetch(`http://127.0.0.1:${containerPort}${httpGet.path}`)).status)
            .toBe(200);
        }
        expect((await askPlain(proxy.port, 'web.shop.svc.cluster.local')).text).toBe('NOERROR A 10.97.0.10');
        expect((await askPlain(proxy.port, 'db.vpc.example')).text).toBe('NOERROR A 192.0.2.7');
        expect(await running.stop()).toBe(0);
      });

      test("its token cannot push, and the exporter's cannot query", async () => {
        const tokenOf = (account) => cluster.serviceAccountToken('kubedoh', account, ['kubedoh']);
        const statuses = (token) =>
          Promise.all(
            ['/dns-query?name=web.shop.svc.cluster.local', '/v1/clusters/pods/head'].map(
              async (path) => (await worker.request(path, { token })).status,
            ),
          );
        expect(await statuses(await tokenOf('dns-proxy'))).toEqual([200, 401]);
        expect(await statuses(await tokenOf('dns-exporter'))).toEqual([401, 200]);
        const env = { KUBEDOH_TOKEN: await tokenOf('dns-proxy') };
        const pushed = await worker.cli(['export', '--cluster', 'pods', '--kubeconfig', cluster.kubeconfig], { env });
        expect(pushed).toMatchObject({ code: 1, stderr: expect.stringMatching(/token is refused/) });
      });

      test("has two replicas and a budget, keeps clients' addresses, and selects only its own pods", async () => {
        const deployment = await get('/apis/apps/v1', 'deployments');
        const { labels } = deployment.spec.template.metadata;
        expect([deployment.spec.replicas, labels['app.kubernetes.io/component']]).toEqual([2, 'proxy']);
        const budget = await get('/apis/policy/v1', 'poddisruptionbudgets');
        expect(budget.spec).toMatchObject({ maxUnavailable: 1, selector: { matchLabels: labels } });
        const { spec } = await get('/api/v1', 'services');
        expect(spec).toMatchObject({ type: 'LoadBalancer', externalTrafficPolicy: 'Local', selector: labels });
      });

      test("identity takes the name of a ServiceAccount that does not exist yet, but not the exporter's", async () => {
        const { stdout } = await identity('--proxy-service-account', 'later');
        expect(JSON.parse(stdout).proxySubject).toBe('system:serviceaccount:kubedoh:later');
        const same = await identity('--proxy-service-account', 'kubedoh-exporter');
        expect(same).toMatchObject({ code: 1, stderr: expect.stringMatching(/one of its own/) });
      });

      test('is the same when an upgrade reuses the values of 0.1.0, which has none for it', async () => {
        const older = tempDir();
        cpSync('deploy/chart', older, { recursive: true });
        const values = { ...parse(readFileSync('deploy/chart/values.yaml', 'utf8')), proxy: undefined };
        writeFileSync(join(older, 'values.yaml'), JSON.stringify(values));
        for (const settings of [
          WITH_PROXY,
          `${WITH_PROXY},proxy.replicas=0`,
          'cluster=east,url=https://dns.example.com',
        ]) {
          const { stdout } = await helm('template', 'dns', 'deploy/chart', '--set', settings);
          expect(stdout.includes('replicas: 0')).toBe(settings.endsWith('replicas=0'));
          expect(await helm('template', 'dns', older, '--set', settings)).toMatchObject({ code: 0, stdout });
        }
      });
    });
  },
);
