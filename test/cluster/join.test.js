import { generateKeyPairSync } from 'node:crypto';
import { rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, dirname, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { generateCertificate } from '../../src/node/certificate.ts';
import { startKubernetes } from '../support/kubernetes.ts';
import { service } from '../support/objects.ts';
import { cli, findProgram, mustRun, serveOnLoopback, startCli, tempFile, until } from '../support/processes.ts';
import { describeWith, KUBERNETES } from '../support/programs.ts';
import { RESOLVER, startWorker } from '../support/worker.ts';

/** These stand in for GKE Autopilot, which denies writes in kube-system, and for OpenShift, which chooses pods' users. */
const MANAGED_RULES = {
  autopilot: [
    { apiGroups: ['rbac.authorization.k8s.io'], resources: ['roles', 'rolebindings'] },
    "request.namespace != 'kube-system'",
  ],
  openshift: [
    { apiGroups: ['apps'], resources: ['deployments'] },
    `![object.spec.template.spec].exists(pod, has(pod.securityContext.fsGroup) || has(pod.securityContext.runAsUser) ||
      pod.containers.exists(each, each.?securityContext.?runAsUser.hasValue()))`,
  ],
};

async function admitAsManagedClustersDo(cluster) {
  const api = '/apis/admissionregistration.k8s.io/v1';
  for (const [name, [rule, expression]] of Object.entries(MANAGED_RULES)) {
    const resourceRules = [{ ...rule, apiVersions: ['*'], operations: ['CREATE', 'UPDATE'] }];
    const spec = { matchConstraints: { resourceRules }, validations: [{ expression, message: `refused by ${name}` }] };
    await cluster.request('POST', `${api}/validatingadmissionpolicies`, { metadata: { name }, spec });
    const binding = { metadata: { name }, spec: { policyName: name, validationActions: ['Deny'] } };
    await cluster.request('POST', `${api}/validatingadmissionpolicybindings`, binding);
  }
  const isRefused = (name, path, object) =>
    cluster.request('POST', `${path}?dryRun=All`, { metadata: { name }, ...object }).then(
      () => false,
      ({ message }) => message.includes(`refused by ${name}`),
    );
  const labels = { app: 'test' };
  const pod = { securityContext: { fsGroup: 65532 }, containers: [{ name: 'test', image: 'test' }] };
  const deployment = { spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } } };
  await until(
    () => isRefused('autopilot', '/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/roles'),
    'policy',
  );
  await until(() => isRefused('openshift', '/apis/apps/v1/namespaces/default/deployments', deployment), 'policy');
}

describeWith([...KUBERNETES, 'helm'], 'clusters join and leave', () => {
  let cluster;
  let worker;
  let env;
  const clusters = (args, more) => cli(['clusters', ...args], { env: { ...env, ...more } });
  const identities = () => worker.api('GET', '/v1/identities');
  const values = async () =>
    JSON.parse(await mustRun('helm', ['get', 'values', 'kubedoh', '-n', 'dns', '-o', 'json'], { env }));
  const tokenOf = (account) => cluster.serviceAccountToken('dns', account, ['kubedoh']);

  beforeAll(async () => {
    [cluster, worker] = await Promise.all([startKubernetes(), startWorker()]);
    const PATH = dirname(findProgram('helm')) + delimiter + process.env.PATH;
    env = { ...worker.env, PATH, KUBECONFIG: cluster.kubeconfig };
    await admitAsManagedClustersDo(cluster);
  });

  test('--dry-run prints manifests with no cluster or token, and puts no private key in them', async () => {
    const { cert, key } = await generateCertificate(['localhost']);
    const args = ['join', 'east', '--dry-run', '--proxy', '--ca-file', tempFile('both.pem', key + cert)];
    const { stdout, stderr } = await cli(['clusters', ...args, '--url', worker.url], { env: { PATH: env.PATH } });
    const objects = parseAllDocuments(stdout).map((document) => document.toJS());
    const named = (kind, name) => objects.find((each) => each?.kind === kind && each.metadata.name === name);
    expect(named('Namespace', 'kubedoh'), stderr).toBeDefined();
    expect(named('ConfigMap', 'kubedoh-exporter').data['config.yaml']).not.toContain('network');
    expect(named('ConfigMap', 'kubedoh-ca').data['ca.crt']).toBe(cert.trim());
    expect(stderr).toContain('kubedoh clusters join east --identity-only --proxy');
    expect(stderr).toContain('east keeps the one that it has, or else gets one of its own');
  });

  test('without Helm, or with an id that is taken, nothing changes', async () => {
    expect((await clusters(['join', 'east'], { PATH: '' })).stderr).toContain('there is no helm on the PATH');
    const jwks = await cluster.request('GET', '/openid/v1/jwks');
    await worker.api('PUT', '/v1/clusters/east/identity', { uid: 'other', issuer: 'i', subject: 's', jwks });
    const refused = await clusters(['join', 'east']);
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('kubedoh clusters adopt east') });
    expect((await clusters(['leave', 'east'])).stderr).toContain('this cluster is not known to be east');
    expect(await identities()).toMatchObject([{ uid: 'other' }]);
    await expect(cluster.request('GET', '/api/v1/namespaces/kubedoh')).rejects.toMatchObject({ status: 404 });
  });

  test('an adopted id joins, waits for the first push, and prints a query that works', async () => {
    await worker.api('POST', '/v1/clusters/east/adopt');
    const more = tempFile('values.yaml', { config: { ttl: 7 } });
    const args = ['clusters', 'join', 'east', '--namespace', 'dns', '--proxy', '--values', more];
    const joining = startCli(args, { env: { ...env, HELM_KUBECONTEXT: 'elsewhere' } });
    await joining.output(/Waiting/);
    await worker.configure({ clusterIdentities: [] });
    const KUBEDOH_TOKEN = await tokenOf('kubedoh-exporter');
    await cli(['export', '--cluster', 'east', '--domain', 'cluster.local'], { env: { ...env, KUBEDOH_TOKEN } });

    const { code, stdout, stderr } = await joining.done;
    expect(code, stderr).toBe(0);
    expect(stderr).toMatch(/on a network of its own.*is a loopback URL.*today's keys/s);
    const name = 'kubernetes.default.svc.east.fleet.internal';
    expect(stdout.trim()).toBe(`kubedoh query ${name}`);
    expect((await worker.ask(name, 'A', { token: await tokenOf('kubedoh-proxy') })).text).toBe('NOERROR A 10.96.0.1');
  });

  test('the config can drop its copy of a joined identity with no warning, and cannot let the proxy push', async () => {
    const [{ uid, proxySubject, ...entry }] = await identities();
    await worker.configure({ clusterIdentities: [entry] });
    const applied = await worker.cli(['config', 'apply', '-f', tempFile('empty.yaml', RESOLVER)]);
    expect(applied).toMatchObject({ code: 0, stderr: expect.not.stringContaining('lock out') });
    const pushingProxy = { clusterIdentities: [{ ...entry, subject: proxySubject }] };
    await expect(worker.configure(pushingProxy)).rejects.toThrow('would also be a subject that may push');
    expect((await worker.ask('dns-version.east.fleet.internal', 'TXT')).text).toMatch(/^NOERROR TXT/);
  });

  test('--identity-only needs no Helm, and keeps the namespace and the proxy', async () => {
    const before = await identities();
    expect(await clusters(['join', 'east', '--identity-only'], { PATH: '' })).toMatchObject({ code: 0 });
    expect(await identities()).toEqual(before);
  });

  test('a proxy that could only query becomes a replica through --proxy, and in no other way', async () => {
    const [{ cluster: id, proxyRole, ...earlier }] = await identities();
    expect(proxyRole).toBe('replica');
    await worker.api('PUT', `/v1/clusters/${id}/identity`, earlier);
    const roleAfter = async (...flags) => {
      expect(await clusters(['join', 'east', ...flags])).toMatchObject({ code: 0 });
      return (await identities())[0].proxyRole;
    };
    expect(await roleAfter('--no-wait')).toBeUndefined();
    expect(await roleAfter('--identity-only', '--proxy')).toBe('replica');
  });

  test('joining again works after kubectl scale, and sets nothing that Autopilot or OpenShift would refuse', async () => {
    const deployment = '/apis/apps/v1/namespaces/dns/deployments/kubedoh-exporter';
    await cluster.request('PATCH', `${deployment}/scale?fieldManager=kubectl`, { spec: { replicas: 3 } });
    const { code, stderr } = await clusters(['join', 'east', '--no-wait']);
    expect(code, stderr).toBe(0);
    const { spec } = await cluster.request('GET', deployment);
    expect(spec.replicas).toBe(1);
    expect(spec.template.spec.securityContext).toEqual({
      runAsNonRoot: true,
      seccompProfile: { type: 'RuntimeDefault' },
    });
    const { items } = await cluster.request('GET', '/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/roles');
    expect(items.filter(({ metadata }) => metadata.name.includes('kubedoh'))).toEqual([]);
  });

  test('where the API server lists other keys than it signs with, as on EKS, those of the issuer are kept', async () => {
    const signing = await cluster.request('GET', '/openid/v1/jwks');
    const { publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    const listed = { keys: [{ ...signing.keys[0], ...publicKey.export({ format: 'jwk' }) }] };
    let published = signing;
    const keysUrl = `${await serveOnLoopback(createServer((_, response) => response.end(JSON.stringify(published))))}/keys`;
    // This stands in for EKS's API server. Only its list of keys and its issuer's URL are not the real server's.
    const eks = createServer(async (request, response) => {
      const body = request.method === 'POST' ? JSON.parse(Buffer.concat(await request.toArray())) : undefined;
      const real = await cluster.request(request.method, request.url, body);
      const changes = { '/openid/v1/jwks': listed, '/.well-known/openid-configuration': { jwks_uri: keysUrl } };
      response.end(JSON.stringify({ ...real, ...changes[request.url] }));
    });
    const viaEks = ['--kubeconfig', cluster.kubeconfigFor('', await serveOnLoopback(eks))];
    const join = (...flags) => clusters(['join', 'east', '--identity-only', ...flags]);
    const joined = await join(...viaEks);
    expect(joined.code, joined.stderr).toBe(0);
    const head = await worker.request('/v1/clusters/east/head', { token: await tokenOf('kubedoh-exporter') });
    expect([head.status, (await identities())[0].jwksUri]).toEqual([200, keysUrl]);

    published = listed;
    expect(await join(...viaEks)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('signed by none of the keys'),
    });
    expect((await join()).code).toBe(0);
    expect((await identities())[0]).toMatchObject({ jwks: signing });
  });

  test('each command that it suggests is aimed at the same cluster', async () => {
    const where = `--kubeconfig ${cluster.kubeconfig}`;
    const join = async (...args) => (await clusters(['join', ...args, '--kubeconfig', cluster.kubeconfig])).stderr;
    const late = await join('east', '--timeout', '1s');
    expect(late).toContain(`kubedoh clusters join east --identity-only ${where}`);
    expect(late).toContain(`kubedoh clusters leave east ${where}`);
    expect(await join('renamed', '--namespace', 'dns')).toContain(`kubedoh clusters leave east ${where}`);
  });

  test("joining again keeps what is not given, and a wait that runs out gives the pod's state", async () => {
    const labels = { 'app.kubernetes.io/instance': 'kubedoh', 'app.kubernetes.io/component': 'exporter' };
    const unscheduled = { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message: 'no nodes' };
    await cluster.apply({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'stuck', namespace: 'dns', labels },
      spec: { containers: [{ name: 'exporter', image: 'none' }] },
      status: { conditions: [unscheduled] },
    });
    const { code, stderr } = await clusters(['join', 'east', '--mode', 'cron', '--timeout', '1s']);
    expect(stderr).toMatch(/The pod stuck is Pending: Unschedulable: no nodes\n.*kubectl -n dns logs/s);
    expect(code).toBe(1);
    expect(await values()).toEqual({
      cluster: 'east',
      url: worker.url,
      mode: 'cron',
      bundle: { enabled: true },
      proxy: { enabled: true },
      config: { network: 'east', ttl: 7 },
    });
    expect((await cluster.request('GET', '/apis/batch/v1/namespaces/dns/jobs')).items).toHaveLength(1);
  });

  test('leave refuses another id, asks before it takes the last of a name, and then undoes the join', async () => {
    await worker.push('east', service('shop/web', { ips: ['10.96.0.9'], balancer: ['192.0.2.1'] }));
    const refusal = { code: 1, stderr: expect.stringMatching(/web.shop.lb.fleet.internal.*--yes/s) };
    expect(await clusters(['leave', 'east'])).toMatchObject(refusal);
    await worker.push('east', service('shop/web', { ips: ['10.96.0.9'] }));
    for (const verb of ['join', 'leave']) {
      expect((await clusters([verb, 'west', '--namespace', 'dns'])).stderr).toContain('exports this cluster as east');
    }
    const token = await tokenOf('kubedoh-exporter');
    expect(await clusters(['leave', 'east'])).toMatchObject({ code: 0 });
    await expect(values()).rejects.toThrow('release: not found');
    expect([await identities(), await worker.api('GET', '/v1/clusters')]).toEqual([[], []]);
    expect((await worker.request('/v1/clusters/east/head', { token })).status).toBe(401);
  });

  test("the Worker keeps the keys' URL only if it finds the cluster's keys there", async () => {
    const jwks = await cluster.request('GET', '/openid/v1/jwks');
    const documents = { '/same': jwks, '/other': { keys: [{ ...jwks.keys[0], n: 'AQAB' }] }, '/page': 'hello' };
    const issuer = await serveOnLoopback(createServer(({ url }, reply) => reply.end(JSON.stringify(documents[url]))));
    const identity = { uid: 'north', issuer, subject: 's' };
    for (const path of Object.keys(documents)) {
      const jwksUri = issuer + path;
      const kept = await worker.api('PUT', '/v1/clusters/north/identity', { ...identity, jwks, jwksUri });
      expect(kept).toEqual({ cluster: 'north', ...identity, ...(path === '/same' ? { jwksUri } : { jwks }) });
    }
  });

  test('before its first push, an identity holds its id, is recovered from KV, and can be removed', async () => {
    const web = service('shop/web', { ips: ['10.96.0.9'] });
    const system = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'kube-system', uid: 'impostor' } };
    await expect(worker.push('north', [system, web])).rejects.toThrow('belongs to another cluster');
    await expect(worker.show('north')).rejects.toThrow('has joined, but has not pushed yet');

    const before = await identities();
    await worker.checkpointed();
    await worker.stop();
    rmSync(join(worker.dataDir, 'do'), { recursive: true });
    worker = await startWorker({ dataDir: worker.dataDir });
    expect(await until(identities, 'recovery')).toEqual(before);
    await worker.api('DELETE', '/v1/clusters/north');
    expect(await identities()).toEqual([]);
  });
});
