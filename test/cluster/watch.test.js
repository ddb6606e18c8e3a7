import { writeFileSync } from 'node:fs';
import { afterEach, beforeAll, beforeEach, expect, test } from 'vitest';
import { PUSH_FORMAT } from '../../src/snapshot/formats.ts';
import { startCoreDns } from '../support/coredns.ts';
import { startFaultyProxy } from '../support/faulty-proxy.ts';
import { dnsEndpoint, ingress, randomClaimants } from '../support/hostnames.ts';
import { multiclusterCrd, startKubernetes } from '../support/kubernetes.ts';
import { namespace, node, seededRandom, service, serviceExport, slices } from '../support/objects.ts';
import { startOlderWorker } from '../support/older-worker.ts';
import { freePort, sleep, startCli, tempFile } from '../support/processes.ts';
import { describeWith, KUBERNETES } from '../support/programs.ts';
import { randomCluster } from '../support/random-cluster.ts';
import { startWorker } from '../support/worker.ts';

describeWith(KUBERNETES, 'export --watch, against real API servers', () => {
  let east;
  let west;
  let worker;
  const watchers = [];

  function watch(cluster, kubeconfig, ...args) {
    const common = ['--watch', '--interval', '2s', '--min-push-interval', '200ms', '--domain', 'cluster.local'];
    watchers.push(
      startCli(['export', '--cluster', cluster, '--kubeconfig', kubeconfig, ...common, ...args], { env: worker.env }),
    );
    return watchers.at(-1);
  }
  const answer = async (name) => (await worker.ask(name, 'A', { home: 'east' })).text;
  const eventually = (name, text) => expect.poll(() => answer(name)).toBe(text);
  const state = async (id) => (await worker.show(id)).state;

  /** Starts a watcher on east, and waits until the Worker has its first snapshot. */
  async function watchEast(kubeconfig, ...args) {
    const watcher = watch('east', kubeconfig, ...args);
    await watcher.output(/pushed revision/);
    return watcher;
  }

  async function expectEqualToFreshExport() {
    const { stdout } = await worker.cli([
      'export',
      '--cluster',
      'east',
      '--kubeconfig',
      east.kubeconfig,
      '--domain',
      'cluster.local',
      '--dry-run',
      '-o',
      'json',
    ]);
    await expect
      .poll(async () => (await worker.api('GET', '/v1/clusters/east/head')).manifest)
      .toBe(JSON.parse(stdout).manifest);
  }

  beforeAll(async () => {
    [east, west] = await Promise.all([startKubernetes(), startKubernetes()]);
    await east.apply(
      namespace('shop'),
      node('n', 'us', 'us-1'),
      service('shop/web', { ips: ['10.96.0.10'], endpoints: ['10.1.0.1'] }),
    );
    await west.apply(
      namespace('shop'),
      node('n', 'us', 'us-2'),
      service('shop/web', { ips: ['10.96.0.20'], endpoints: ['10.2.0.1'], exported: true }),
    );
  });

  // The API servers are slow to start, so tests share them, and each uses names of its own. Each gets an empty Worker.
  beforeEach(async () => {
    worker = await startWorker({ port: await freePort() });
  });

  afterEach(async () => {
    // A test that fails may leave a watcher paused, and only SIGKILL ends that.
    await Promise.all(watchers.splice(0).map((watcher) => watcher.stop('SIGKILL')));
    await worker.stop();
  });

  test('a name moves to the other cluster when its pods go unready, it is drained, or it falls silent, and comes back', async () => {
    const name = 'web.shop.svc.clusterset.local';
    const [home, away] = ['NOERROR A 10.96.0.10', 'NOERROR A 10.2.0.1'];
    // A stale home gives way to another cluster's pods only on a network that is declared.
    const network = ['--network', 'flat'];
    const westWatcher = watch('west', west.kubeconfig, ...network);
    const eastWatcher = await watchEast(east.kubeconfig, ...network);
    await eventually(name, away);
    // Only east has the CRD, and it gets it while its watcher runs.
    await east.apply(multiclusterCrd('ServiceExport'));
    await expect.poll(() => east.apply(serviceExport('shop/web')).then(() => true)).toBe(true);
    await eventually(name, home);

    for (const [fail, recover] of [
      [() => east.apply(slices('shop/web', ['!10.1.0.1'])), () => east.apply(slices('shop/web', ['10.1.0.1']))],
      [() => worker.cli(['clusters', 'drain', 'east']), () => worker.cli(['clusters', 'undrain', 'east'])],
      [() => eastWatcher.signal('SIGSTOP'), () => eastWatcher.signal('SIGCONT')],
    ]) {
      await fail();
      await eventually(name, away);
      await recover();
      await eventually(name, home);
    }
    expect(
      westWatcher.stderr
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line).level),
    ).not.toContain('warn');
  });

  test('with two watchers one pushes, and the other takes over on SIGTERM and on SIGKILL', async () => {
    const first = await watchEast(east.kubeconfig, '--interval', '1m');
    const second = watch('east', east.kubeconfig);
    await second.output(/standing by/);
    await east.apply(service('shop/one', { ips: ['10.96.0.11'] }));
    await first.output(/pushed revision.*pushed revision/s);
    expect(second.stderr).not.toMatch(/pushed revision/);

    // Its lease would last two minutes, so a takeover shows that it was given up.
    expect(await first.stop()).toBe(0);
    await east.apply(service('shop/two', { ips: ['10.96.0.12'] }));
    await eventually('two.shop.svc.cluster.local', 'NOERROR A 10.96.0.12');

    await watch('east', east.kubeconfig).output(/standing by/);
    await second.stop('SIGKILL');
    await east.apply(service('shop/three', { ips: ['10.96.0.13'] }));
    await eventually('three.shop.svc.cluster.local', 'NOERROR A 10.96.0.13');
  });

  test('changes are batched by minPushInterval, and a one-shot push in between is put right', async () => {
    const watcher = await watchEast(east.kubeconfig, '--min-push-interval', '1h');
    await worker.push('east', namespace('other'), { force: true });
    await watcher.output(/another push came first.*pushed revision/s);
    const { revision } = await worker.show('east');
    const startedAt = Date.now();
    for (let at = 0; at < 10; at++)
      await east.apply(service(`shop/batch-${at}`, { ips: [`10.96.0.${100 + at}`] })).then(() => sleep(60));
    await eventually('batch-9.shop.svc.cluster.local', 'NOERROR A 10.96.0.109');
    // Only the reports that it promised carry them.
    expect((await worker.show('east')).revision - revision).toBeLessThanOrEqual(
      Math.ceil((Date.now() - startedAt) / 2000) + 1,
    );
  });

  test('after seeded random churn, the snapshot equals a fresh export', async () => {
    await watchEast(east.kubeconfig, '--force');
    const random = seededRandom(7);
    const [base, ...groups] = randomCluster(7);
    await east.apply(base);
    const present = new Set();
    for (let step = 0; step < 150; step++) {
      const object = random.pick(random.pick(groups));
      if (!present.has(object)) await east.apply(object).then(() => present.add(object));
      else if (object.endpoints) await east.apply({ ...object, endpoints: object.endpoints.slice(random.below(2)) });
      else await east.remove(object).then(() => present.delete(object));
    }
    await expectEqualToFreshExport();
  });

  test('after churn of hostnames, and a CRD installed late, the snapshot equals a fresh export', async () => {
    await watchEast(east.kubeconfig, '--force');
    const record = dnsEndpoint('shop/db', [['db.corp.example', 'A', ['192.0.2.201']]]);
    await east.apply(multiclusterCrd('DNSEndpoint', 'v1alpha1', 'externaldns.k8s.io'));
    await expect.poll(() => east.apply(record).then(() => true)).toBe(true);
    const random = seededRandom(8);
    const pool = randomClaimants(8);
    const present = new Set();
    for (let step = 0; step < 80; step++) {
      const object = random.pick(pool);
      if (present.delete(object)) await east.remove(object);
      else await east.apply(object).then(() => present.add(object));
    }
    await expectEqualToFreshExport();
    expect((await worker.show('east')).counts.hostnames).toBeGreaterThan(1);
    await worker.configure({ hostZones: [{ domain: 'corp.example' }] });
    await eventually('db.corp.example', 'NOERROR A 192.0.2.201');
    await east.remove(record, [...present]);
  });

  test('a new hostname is looked up, and waits if it points elsewhere', async () => {
    const port = await freePort();
    const zone = tempFile('zone', '$TTL 60\n@ SOA ns admin 1 1 1 1 1\nmail A 203.0.113.25\nwww A 203.0.113.1\n');
    await startCoreDns(`.:${port} {\n bind 127.0.0.1\n file ${zone} corp.example\n}`);
    await worker.configure({ hostZones: [{ domain: 'corp.example' }] });
    const watcher = await watchEast(east.kubeconfig, '--real-zone-resolver', `127.0.0.1:${port}`);
    const claim = ingress(
      'shop/new',
      { 'mail.corp.example': [], 'www.corp.example': [] },
      { balancer: ['203.0.113.1'], defaultBackend: 'web' },
    );
    await east.apply(claim);
    await eventually('www.corp.example', 'NOERROR A 203.0.113.1');
    await watcher.output(/waits, because the real zone points mail.corp.example at 203.0.113.25/);
    expect(await answer('mail.corp.example')).toBe('REFUSED -');
    await east.remove(claim);
  });

  test('a connection that goes silent is noticed, and a blind watcher goes stale', async () => {
    const proxy = await startFaultyProxy(east);
    const watcher = await watchEast(proxy.kubeconfig);
    proxy.fault = (url) => url.searchParams.has('watch');
    proxy.freeze();
    await east.apply(service('shop/unseen', { ips: ['10.96.0.14'] }));
    await watcher.output(/silent/);
    await expect.poll(() => state('east')).toBe('stale');
    proxy.fault = () => false;
    await eventually('unseen.shop.svc.cluster.local', 'NOERROR A 10.96.0.14');
    expect(await state('east')).toBe('active');
  });

  test('behind a proxy that throttles and cuts, it stays active, lists each kind once, and ends right', async () => {
    const proxy = await startFaultyProxy(east);
    const random = seededRandom(12);
    const throttle = (response) => response.writeHead(429, { 'retry-after': '1' }).end();
    let hasThrottledPage = false;
    proxy.fault = (url, response) => {
      if (url.searchParams.has('continue') && !hasThrottledPage) {
        hasThrottledPage = true;
        return throttle(response);
      }
      if (proxy.requests.length % 10 === 0) return throttle(response);
      // Small pages make a small cluster take several.
      if (Number(url.searchParams.get('limit')) > 2) url.searchParams.set('limit', '2');
      if (url.searchParams.has('watch')) setTimeout(() => response.destroy(), 300 + random.below(1500));
      return false;
    };
    const watcher = await watchEast(proxy.kubeconfig);
    for (let at = 0; at < 20; at++) {
      await east.apply(service(`shop/cut-${at}`, { ips: [`10.96.1.${at + 1}`] }));
      if (at % 3 === 2) await east.remove(service(`shop/cut-${at - 1}`));
      await sleep(400);
      expect(await state('east')).toBe('active');
    }
    await expectEqualToFreshExport();
    expect(watcher.stderr).toMatch(/HTTP 429.*connection broke/s);
    expect(['namespaces', 'nodes', 'services', 'endpointslices', 'pods'].map(proxy.listings)).toEqual([1, 1, 1, 1, 1]);
  });

  test('Pods and Nodes that cannot be watched do not hold up reports', async () => {
    const proxy = await startFaultyProxy(east);
    const watcher = await watchEast(proxy.kubeconfig);
    proxy.fault = (url, response) => /(pods|nodes)$/.test(url.pathname) && response.writeHead(503).end();
    proxy.cut();
    await watcher.output(/cannot watch Pods/);
    // Any other kind would be blind after 5 s.
    await sleep(5500);
    await east.apply(service('shop/podless', { ips: ['10.96.0.30'] }));
    await eventually('podless.shop.svc.cluster.local', 'NOERROR A 10.96.0.30');
  });

  test('an API server that goes back in time, with no outage, is listed again', async () => {
    // East has seen more writes than west, so to a watcher of east, west is an old backup.
    for (let at = 0; at < 150; at++)
      await east.apply({ ...namespace('busy'), metadata: { name: 'busy', labels: { at: `${at}` } } });
    const proxy = await startFaultyProxy(east);
    await watchEast(proxy.kubeconfig, '--force');
    await worker.cli(['clusters', 'adopt', 'east']);
    proxy.switchTo(west);
    proxy.cut();
    await eventually('web.shop.svc.cluster.local', 'NOERROR A 10.96.0.20');
  });

  test('a wall clock that steps back or forward does not stop it', async () => {
    const steps = `const { now } = Date;
      const offsets = [-86_400_000, 86_400_000];
      process.on('SIGUSR2', () => {
        const offset = offsets.shift();
        Date.now = () => now() + offset;
        console.error('stepped by', offset);
      });`;
    worker.env.NODE_OPTIONS = `--import=${tempFile('steps.mjs', steps)}`;
    const watcher = await watchEast(east.kubeconfig);
    for (const [at, stepped] of [/stepped by -/, /stepped by 8/].entries()) {
      watcher.signal('SIGUSR2');
      await watcher.output(stepped);
      await east.apply(service(`shop/step-${at}`, { ips: [`10.96.0.4${at}`] }));
      await eventually(`step-${at}.shop.svc.cluster.local`, `NOERROR A 10.96.0.4${at}`);
      const lastContact = async () => (await worker.show('east')).lastContact;
      await expect.poll(lastContact).not.toBe(await lastContact());
    }
  });

  test('a lease of two hours is claimed from a killed watcher', async () => {
    const killed = await watchEast(east.kubeconfig, '--interval', '1h');
    await watch('east', east.kubeconfig, '--interval', '1h').output(/standing by/);
    await killed.stop('SIGKILL');
    await east.apply(service('shop/claimed', { ips: ['10.96.0.31'] }));
    await eventually('claimed.shop.svc.cluster.local', 'NOERROR A 10.96.0.31');
  });

  test('a newer kind is passed over while it is forbidden, until it has once been read', async () => {
    await east.apply(multiclusterCrd('ServiceExport', 'v1', 'net.gke.io'));
    await east.apply(service('shop/gke', { ips: ['10.96.0.32'], endpoints: ['10.1.0.3'] }));
    const exported = { ...serviceExport('shop/gke'), apiVersion: 'net.gke.io/v1' };
    await expect.poll(() => east.apply(exported).then(() => true)).toBe(true);
    const proxy = await startFaultyProxy(east);
    const forbid = (url, response) => url.pathname.includes('net.gke.io/v1/') && response.writeHead(403).end();
    proxy.fault = forbid;
    const first = await watchEast(proxy.kubeconfig);
    expect(first.stderr).toMatch(/ServiceExports of net.gke.io are passed over/);
    proxy.fault = () => false;
    await eventually('gke.shop.svc.clusterset.local', 'NOERROR A 10.96.0.32');

    proxy.fault = forbid;
    proxy.cut();
    await first.output(/could be read before/);
    await first.stop();
    // A new process knows it only from the stored revision.
    await watch('east', proxy.kubeconfig).output(/could be read before/);
    expect(await answer('gke.shop.svc.clusterset.local')).toBe('NOERROR A 10.96.0.32');
    await east.remove(exported);
  });

  test("one team's held deletion does not hold up its neighbour's new address", async () => {
    const hosts = Object.fromEntries(Array.from({ length: 60 }, (_, at) => [`p${at}.held.example`, []]));
    const previews = ingress('shop/previews', hosts);
    const neighbour = (address) => ingress('shop/neighbour', { 'next.held.example': [] }, { balancer: [address] });
    await worker.configure({ hostZones: [{ domain: 'held.example' }] });
    await east.apply(previews, neighbour('192.0.2.2'));
    const watcher = await watchEast(east.kubeconfig);
    await east.remove(previews);
    await watcher.output(/the push is held/);
    await east.apply(neighbour('192.0.2.3'));
    await eventually('next.held.example', 'NOERROR A 192.0.2.3');
    expect(await answer('p7.held.example')).toBe('NOERROR A 192.0.2.1');
    expect(watcher.stderr).not.toContain('listing again');
    await east.remove(neighbour('192.0.2.3'));
  });

  test('a 410 makes it list again', async () => {
    const proxy = await startFaultyProxy(east);
    await east.apply(service('shop/expired', { ips: ['10.96.0.17'] }));
    await watchEast(proxy.kubeconfig);
    await eventually('expired.shop.svc.cluster.local', 'NOERROR A 10.96.0.17');
    const lists = () => proxy.listings('services');
    const gone = JSON.stringify({ type: 'ERROR', object: { code: 410, message: 'too old resource version' } });
    proxy.fault = (url, response) =>
      lists() === 1 && url.pathname.endsWith('/services') && url.searchParams.has('watch') && response.end(`${gone}\n`);
    await expect.poll(lists).toBe(2);
    await east.remove(service('shop/expired'));
    await eventually('expired.shop.svc.cluster.local', 'NXDOMAIN -');
  });

  test('it says to upgrade an older Worker, and pushes once that Worker takes its pushes', async () => {
    const standIn = await startOlderWorker(worker, { version: '0.0.9', format: PUSH_FORMAT });
    standIn.refusal = 'invalid';
    const watcher = watch('east', east.kubeconfig, '--url', standIn.url);
    await watcher.output(/0\.0\.9.*upgrade the Worker/);
    await watcher.output(/the push failed: refused/);
    const { versionRequests } = standIn;
    standIn.refusal = undefined;
    await eventually('web.shop.svc.cluster.local', 'NOERROR A 10.96.0.10');
    expect(standIn.versionRequests).toBe(versionRequests);
  });

  test('it outlives the Worker, and rereads a rotated token', async () => {
    const old = await worker.api('POST', '/v1/tokens', { role: 'push', cluster: 'east' });
    const tokenFile = tempFile('token', old.token);
    const watcher = await watchEast(east.kubeconfig, '--token-file', tokenFile);
    writeFileSync(tokenFile, `${await worker.token('push', 'east')}\n`);
    await worker.api('DELETE', `/v1/tokens/${old.id}`);
    await worker.stop();
    await east.apply(service('shop/meanwhile', { ips: ['10.96.0.15'] }));
    await watcher.output(/cannot reach the Worker/);
    worker = await startWorker({ dataDir: worker.dataDir, port: Number(new URL(worker.url).port) });
    await eventually('meanwhile.shop.svc.cluster.local', 'NOERROR A 10.96.0.15');
  });

  test('the API server is killed and restarted, with changes meanwhile: no name is lost', async () => {
    // The export is an object of a CRD, which an API server may not serve as soon as it starts.
    await east.apply(multiclusterCrd('ServiceExport'));
    await east.apply(service('shop/kept', { ips: ['10.96.0.18'], endpoints: ['10.1.0.2'] }));
    await east.apply(service('shop/removed', { ips: ['10.96.0.19'] }));
    await expect.poll(() => east.apply(serviceExport('shop/kept')).then(() => true)).toBe(true);
    await watchEast(east.kubeconfig);
    await eventually('kept.shop.svc.clusterset.local', 'NOERROR A 10.96.0.18');
    await eventually('removed.shop.svc.cluster.local', 'NOERROR A 10.96.0.19');
    const seen = new Set();
    let asking = true;
    const asker = (async () => {
      for (; asking; await sleep(50))
        for (const name of ['kept.shop.svc.cluster.local', 'kept.shop.svc.clusterset.local'])
          seen.add((await answer(name)).split(' ')[0]);
    })();

    await east.server.stop('SIGKILL');
    const spare = await east.startApiServer(await freePort());
    await spare.apply(service('shop/added', { ips: ['10.96.0.16'] }));
    await spare.remove(service('shop/removed'));
    await spare.server.stop('SIGKILL');
    await expect.poll(() => state('east')).toBe('stale');
    await east.startApiServer(east.port);

    await eventually('added.shop.svc.cluster.local', 'NOERROR A 10.96.0.16');
    await expectEqualToFreshExport();
    expect(await answer('removed.shop.svc.cluster.local')).toBe('NXDOMAIN -');
    asking = false;
    await asker;
    expect([...seen]).toEqual(['NOERROR']);
  }, 240_000);
});
