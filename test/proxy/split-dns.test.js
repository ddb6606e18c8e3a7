import { writeFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { casesIn } from '../support/answers.ts';
import { startBehindCoreDns, startCoreDns } from '../support/coredns.ts';
import { ingress } from '../support/hostnames.ts';
import { alias, node, service } from '../support/objects.ts';
import { freePort, tempFile, until } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';
import { exchangeUdp, startProxy, udpServer } from '../support/proxy.ts';
import { startWorker } from '../support/worker.ts';

const PUBLIC_ZONE = `
$ORIGIN example.org.
$TTL 300
@    SOA ns admin 1 7200 1800 86400 60
vpn  A   198.51.100.1
lb-1 A   198.51.100.11
lb-2 A   198.51.100.12
`;

/** What the office's resolver knows. It even has names in the fleet's zones, which must never be seen. */
const OFFICE_ZONE = `
$TTL 300
. SOA ns.office. admin.office. 1 7200 1800 86400 60
vpn.example.org.             A     10.9.0.1
shop.example.org.            TXT   "office"
blog.example.org.            CNAME cdn.office.
cdn.office.                  TXT   "cdn"
link.office.                 CNAME shop.example.org.
ring.office.                 CNAME ring.app.svc.cluster.local.
db.corp.local.               A     10.9.0.2
www.example.com.             A     10.9.0.3
later.example.net.           A     10.9.0.4
gone.app.svc.cluster.local.  A     10.9.0.66
gone.fleet.internal.         A     10.9.0.66
1.0.96.10.in-addr.arpa.      PTR   wrong.office.
2.0.9.10.in-addr.arpa.       PTR   db.corp.local.
${Array.from({ length: 200 }, (_, at) => `many.office. A 10.8.0.${at}`).join('\n')}
`;

const OBJECTS = [
  node('n', 'us', 'us-1'),
  service('app/web', { ips: ['10.96.0.1'], endpoints: ['10.0.0.1'], balancer: ['192.0.2.9'], exported: true }),
  alias('app/db', 'db.corp.local'),
  alias('app/lost', 'lost.office'),
  alias('app/ring', 'ring.office'),
  ingress('app/shop', { 'shop.example.org': [], 'blog.example.org': [], 'new.team.example.org': [] }),
  ingress('app/pair', { 'pair.example.org': [] }, { balancer: ['lb-1.example.org', 'lb-2.example.org'] }),
  ingress('app/later', { 'later.example.net': [], 'sooner.example.edu': [] }),
];

describeWith(['coredns'], 'a proxy with a fallback', () => {
  let worker;
  let config;
  let office;
  let officeAddress;
  let proxy;

  beforeAll(async () => {
    const port = await freePort();
    officeAddress = `127.0.0.1:${port}`;
    office = await startCoreDns(`.:${port} {\n bind 127.0.0.1\n log\n file ${tempFile('zone', OFFICE_ZONE)} .\n}`);
    const started = await startBehindCoreDns(PUBLIC_ZONE);
    worker = started.worker;
    config = {
      upstreams: [started.upstream],
      hostZones: [{ domain: 'example.org' }],
      federations: [{ name: 'fed', domain: 'example.com' }],
    };
    await worker.configure(config);
    await worker.push('one', OBJECTS);
    const env = { KUBEDOH_TOKEN: await worker.token('query') };
    proxy = await startProxy(worker, ['--fallback', officeAddress], { env });
  });

  test.for(
    casesIn(`
    a service                        ; - ; web.app.svc.cluster.local    ; A   ; NOERROR A 10.96.0.1
    a miss in a cluster's zone       ; - ; gone.app.svc.cluster.local   ; A   ; NXDOMAIN -
    a miss in the fleet's zone       ; - ; gone.fleet.internal          ; A   ; NXDOMAIN -
    an outside name                  ; - ; cdn.office                   ; TXT ; NOERROR TXT cdn
    an outside miss                  ; - ; lost.office                  ; A   ; NXDOMAIN -
    an office name under .local      ; - ; db.corp.local                ; A   ; NOERROR A 10.9.0.2
    a hostname                       ; - ; shop.example.org             ; A   ; NOERROR A 192.0.2.1
    its other types                  ; - ; shop.example.org             ; TXT ; NOERROR TXT office
    without the office's CNAME       ; - ; blog.example.org             ; TXT ; NOERROR TXT cdn
    and never denied                 ; - ; new.team.example.org         ; TXT ; NOERROR -
    nor is its parent                ; - ; team.example.org             ; A   ; NOERROR -
    unclaimed, and not the public's  ; - ; vpn.example.org              ; A   ; NOERROR A 10.9.0.1
    balancers are still merged       ; - ; pair.example.org             ; A   ; NOERROR A 198.51.100.11 | A 198.51.100.12
    the end of a bare CNAME          ; - ; db.app.svc.cluster.local     ; A   ; NOERROR A 10.9.0.2 | CNAME db.corp.local
    which may be missing             ; - ; lost.app.svc.cluster.local   ; A   ; NXDOMAIN CNAME lost.office
    an office CNAME to a hostname    ; - ; link.office                  ; A   ; NOERROR A 192.0.2.1 | CNAME shop.example.org
    a ring of CNAMEs through both    ; - ; ring.office                  ; A   ; SERVFAIL -
    a federation's target            ; - ; web.app.fed.svc.example.com  ; A   ; NOERROR A 192.0.2.9
    the rest of its domain           ; - ; www.example.com              ; A   ; NOERROR A 10.9.0.3
    a cluster's address              ; - ; 1.0.96.10.in-addr.arpa       ; PTR ; NOERROR PTR web.app.svc.cluster.local
    an office address                ; - ; 2.0.9.10.in-addr.arpa        ; PTR ; NOERROR PTR db.corp.local
    nobody's address                 ; - ; 3.0.9.10.in-addr.arpa        ; PTR ; NXDOMAIN -
  `),
  )('$about', async ({ name, type, expected }) => expect((await proxy.ask(name, type)).text).toBe(expected));

  test("the fallback has heard none of the fleet's own names", async () => {
    await office.output(/3\.0\.9\.10\.in-addr\.arpa/);
    expect(office.stdout).not.toMatch(/(gone|web)\.app\.svc|fleet\.internal/);
  });

  test('a truncated reply is fetched again over TCP', async () => {
    expect((await proxy.askTcp('many.office')).answers).toHaveLength(200);
  });

  test('a dead fallback is passed over', async () => {
    const silent = await udpServer(async () => undefined);
    const second = await startProxy(worker, ['--fallback', silent, officeAddress]);
    expect((await second.ask('db.corp.local')).text).toBe('NOERROR A 10.9.0.2');
  });

  test('a resolv.conf is followed as it changes', async () => {
    const file = tempFile('resolv.conf', `nameserver 127.0.0.1:${await freePort()}\n`);
    const roaming = await startProxy(worker, ['--fallback-from', file]);
    expect((await roaming.ask('db.corp.local')).rcode).toBe('SERVFAIL');
    writeFileSync(file, `nameserver ${officeAddress}\n`);
    await roaming.server.output(/the fallbacks are now/);
    writeFileSync(file, '# offline\n');
    await roaming.server.output(/keeping the fallbacks/);
    expect((await roaming.ask('db.corp.local')).text).toBe('NOERROR A 10.9.0.2');
  });

  test('with no token it could never learn the zones, and says so', async () => {
    const args = ['proxy', '--listen', '127.0.0.1:0', '--fallback', officeAddress];
    const { code, stderr } = await worker.cli(args, { env: { KUBEDOH_TOKEN: '' } });
    expect([code, stderr]).toEqual([2, expect.stringContaining('a fallback needs a token')]);
  });

  test('new host zones are followed, and what the fallback said of them is dropped', async () => {
    expect((await proxy.ask('later.example.net')).text).toBe('NOERROR A 10.9.0.4');
    await worker.configure({ ...config, hostZones: [{ domain: 'example.net' }, { domain: 'example.edu' }] });
    let misses = 0;
    await until(async () => {
      await proxy.ask(`miss-${misses++}.office`);
      return (await proxy.ask('sooner.example.edu')).text === 'NOERROR A 192.0.2.1';
    }, 'the new zones');
    expect((await proxy.ask('later.example.net')).text).toBe('NOERROR A 192.0.2.1');
  });

  test("until the zones are learnt, only the fleet's likely names are kept from the fallback", async () => {
    const port = await freePort();
    const env = { ...worker.env, KUBEDOH_URL: `http://127.0.0.1:${port}` };
    const early = await startProxy({ env }, ['--fallback', officeAddress], { ready: false });
    const names = ['www.example.com', 'lost.office', 'db.corp.local', 'gone.fleet.internal'];
    const answers = () => Promise.all(names.map((name) => early.ask(name)));
    const before = await answers();
    expect(before.map(({ rcode }) => rcode)).toEqual(['NOERROR', 'NXDOMAIN', 'NOERROR', 'SERVFAIL']);
    expect(before.flatMap((reply) => [...reply.answers, ...reply.authorities]).map(({ ttl }) => ttl)).toEqual([
      30, 30, 30,
    ]);
    expect(before[3].errors).toContain("has not learnt kubedoh's zones yet");

    await (await startWorker({ port })).push('one', OBJECTS);
    const after = async () => (await answers()).map(({ rcode }) => rcode).join();
    await until(async () => (await after()) === 'NOERROR,NXDOMAIN,NOERROR,NXDOMAIN', 'the zones');
  });

  test('a Worker that cannot be sure lets the fallback deny a name in a host zone, but not a reverse name', async () => {
    const whole = await startWorker();
    await whole.configure({ hostZones: [{ domain: 'example.org' }] });
    await whole.push('one', OBJECTS);
    await whole.checkpointed();
    await whole.stop();
    const unsure = await startWorker({ dataDir: whole.dataDir, registryDown: true });
    const second = await startProxy(unsure, ['--fallback', officeAddress]);
    const names = ['shop.example.org', 'vpn.example.org', 'gone.example.org', '3.0.9.10.in-addr.arpa'];
    const replies = await Promise.all(names.map((name) => second.ask(name)));
    expect(replies.map(({ text }) => text)).toEqual([
      'NOERROR A 192.0.2.1',
      'NOERROR A 10.9.0.1',
      'NXDOMAIN -',
      'SERVFAIL -',
    ]);
  });

  test('a fallback that asks the proxy is noticed, and passed over', async () => {
    let looping;
    const relay = await udpServer((query) => exchangeUdp(looping.port, query));
    looping = await startProxy(worker, ['--fallback', relay]);
    expect((await looping.ask('db.corp.local')).rcode).toBe('SERVFAIL');
    await looping.server.output(/sends the question back to this proxy, in a loop/);
    expect((await looping.ask('cdn.office')).errors).toContain('in a loop');
    expect((await looping.ask('web.app.svc.cluster.local')).text).toBe('NOERROR A 10.96.0.1');
  });
});
