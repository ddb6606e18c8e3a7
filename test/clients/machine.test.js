import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { ingress } from '../support/hostnames.ts';
import { describeOnMachine, startMachine } from '../support/machine.ts';
import { alias, list, service } from '../support/objects.ts';
import { BIN, later, tempDir, tempFile, until } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';
import { ADMIN, RESOLVER } from '../support/worker.ts';

// The network is this file's own, so every address and port in it is free.
const WORKER = 'https://localhost:8443';
const OFFICE_RESOLVER = '127.0.0.2';
const PROXY = '127.0.0.3';

const NAMES = {
  'shop.corp.example': '127.0.0.80',
  'web.shop.svc.clusterset.local': '10.96.0.2',
  'www.outside.example': '192.0.2.1',
  'printer.corp.example': '192.168.0.9',
  'db.shop.svc.cluster.local': '192.0.2.1',
};
const OFFICE_ZONE = `
$TTL 60
. SOA ns.outside.example. admin.outside.example. 1 60 60 60 60
www.outside.example. A 192.0.2.1
printer.corp.example. A 192.168.0.9
`;
const OBJECTS = [
  service('shop/web', { ips: ['10.96.0.2'], endpoints: ['10.1.0.1'], exported: true, balancer: ['127.0.0.80'] }),
  alias('shop/db', 'www.outside.example'),
  ingress('shop/storefront', { 'shop.corp.example': ['web'] }, { balancer: ['127.0.0.80'] }),
  ...[9, 1].map((weight, at) =>
    ingress(
      `shop/canary-${at}`,
      { 'canary.corp.example': ['web'] },
      {
        balancer: [`192.0.2.2${at + 1}`],
        annotations: { 'aws-weight': String(weight), 'set-identifier': `set-${at}` },
      },
    ),
  ),
];

/** Each of these prints the address that the system's resolver gives for a name. */
const PROGRAMS = {
  getent: (name) => ['getent', ['hosts', name]],
  Python: (name) => [
    'python3',
    ['-c', 'import socket, sys; print(socket.getaddrinfo(sys.argv[1], 80)[0][4][0])', name],
  ],
  Node: (name) => [process.execPath, ['-e', 'dns.lookup(process.argv[1], (_, ip) => console.log(ip))', name]],
};

describeOnMachine(['coredns', 'dig', 'python3'], 'a machine that runs the proxy', () => {
  let machine;
  let caFile;
  let env;

  const kubedoh = (args, input) => machine.mustRun(process.execPath, [BIN, ...args], { env, input });
  const setUp = (client, ...flags) => kubedoh(['client-config', client, '--cluster', 'east', ...flags]);
  const startCoreDns = (corefile) => machine.start('coredns', ['-conf', tempFile('Corefile', corefile)]);

  async function addressFrom(server, name, port = 53) {
    const { stdout } = await machine.run('dig', [`@${server}`, '-p', port, '+short', '+tries=1', name]);
    return stdout.trim().split('\n').at(-1);
  }

  async function expectNames(resolve, names = Object.keys(NAMES)) {
    for (const name of names) await expect.poll(() => resolve(name), { message: name }).toBe(NAMES[name]);
  }

  beforeAll(async () => {
    machine = await startMachine();
    const dataDir = tempDir();
    caFile = join(dataDir, 'tls.crt');
    env = { KUBEDOH_URL: WORKER, KUBEDOH_TOKEN: ADMIN, KUBEDOH_CA_FILE: caFile };
    const config = tempFile('config.json', { ...RESOLVER, hostZones: [{ domain: 'corp.example' }] });
    const flags = ['--data-dir', dataDir, '--tls-port', 8443, '--config', config];
    const worker = machine.start(process.execPath, [BIN, 'serve', ...flags], { env: { KUBEDOH_ADMIN_TOKEN: ADMIN } });
    later(() => worker.stop());
    startCoreDns(`. {\n bind ${OFFICE_RESOLVER}\n file ${tempFile('zone', OFFICE_ZONE)}\n}`);
    await worker.output(/serving on/);
    await kubedoh(
      ['export', '--cluster', 'east', '--interval', '1h', '--from-file', '-'],
      JSON.stringify(list(OBJECTS)),
    );

    const token = (await kubedoh(['tokens', 'create', '--role', 'query'])).trim();
    const proxy = ['proxy', '--listen', `${PROXY}:53`, '--cluster', 'east', '--fallback', OFFICE_RESOLVER];
    const running = machine.start(process.execPath, [BIN, ...proxy], { env: { ...env, KUBEDOH_TOKEN: token } });
    await machine.write('/etc/resolv.conf', `nameserver ${PROXY}\n`);
    await until(
      async () => (await addressFrom(PROXY, 'shop.corp.example')) === '127.0.0.80',
      () => `the proxy, which said:\n${running.stderr}`,
    );
  });

  test.for(Object.keys(PROGRAMS))('%s resolves fleet, office and outside names through it', async (program) => {
    for (const [name, address] of Object.entries(NAMES)) {
      const printed = await machine.mustRun(...PROGRAMS[program](name));
      expect([name, printed.split(/\s/)[0]]).toEqual([name, address]);
    }
  });

  test('so does CoreDNS, with the printed block', async () => {
    const block = (await setUp('coredns', '--forwarder', PROXY)).replace('{', '{\n bind 127.0.0.4');
    expect(block).toMatch(/^ +loadbalance$/m);
    startCoreDns(`${block}\n. {\n bind 127.0.0.4\n forward . ${PROXY}\n}`);
    await expectNames((name) => addressFrom('127.0.0.4', name));
  });

  test("CoreDNS starts beside Submariner's block only with --no-clusterset, as the set-up warns", async () => {
    const submariner = `clusterset.local:53 {\n forward . ${OFFICE_RESOLVER}\n}`;
    const beside = (block) => startCoreDns(`${block}\n${submariner}`.replaceAll('{', '{\n bind 127.0.0.5'));
    const { text, warnings } = JSON.parse(await setUp('coredns', '--forwarder', PROXY, '-o', 'json'));
    expect(warnings).toContainEqual(expect.stringMatching(/Submariner.*--no-clusterset/));
    await beside(text).output(/already defined/);

    beside(await setUp('coredns', '--forwarder', PROXY, '--no-clusterset'));
    await expectNames((name) => addressFrom('127.0.0.5', name), ['shop.corp.example']);
  });

  describeWith(['unbound'], 'unbound', () => {
    test('resolves with the printed config, though it validates and filters private addresses', async () => {
      const config = `
server:
    interface: 127.0.0.6
    so-reuseport: no
    username: ""
    chroot: ""
    pidfile: ""
    use-syslog: no
    private-address: 10.0.0.0/8
    private-address: 192.168.0.0/16
    trust-anchor: "local. DS 1 8 2 ${'0'.repeat(64)}"
    local-zone: "example." static
    local-zone: "outside.example." transparent
forward-zone:
    name: "."
    forward-addr: ${OFFICE_RESOLVER}
${await setUp('unbound', '--forwarder', PROXY)}`;
      machine.start('unbound', ['-d', '-c', tempFile('unbound.conf', config)]);
      await expectNames((name) => addressFrom('127.0.0.6', name));
    });
  });

  /** A cache that kept one draw would send all 200 to one cluster. */
  async function expectCanarySplit(server) {
    const questions = Array(200).fill('canary.corp.example');
    const addresses = (await machine.mustRun('dig', [`@${server}`, '+short', ...questions])).trim().split('\n');
    const toCanary = addresses.filter((address) => address === '192.0.2.22').length;
    expect(addresses).toHaveLength(200);
    expect(toCanary).toBeGreaterThan(2);
    expect(toCanary).toBeLessThan(50);
  }

  describeWith(['named'], 'BIND', () => {
    test('resolves with the printed config, though it validates, and keeps a canary split', async () => {
      const [inOptions, zones] = (await setUp('bind', '--forwarder', PROXY)).split('\n\n');
      const config = `
options {
  directory "${tempDir()}"; pid-file none; session-keyfile none; listen-on { 127.0.0.1; }; listen-on-v6 { none; };
  dnssec-validation yes; forward only; forwarders { ${OFFICE_RESOLVER}; };
  ${inOptions}
};
controls { };
trust-anchors { "local." static-ds 1 8 2 "${'0'.repeat(64)}"; };
${zones}`;
      const named = machine.start('named', ['-g', '-n', 1, '-c', tempFile('named.conf', config)]);
      await expectNames((name) => addressFrom('127.0.0.1', name));
      await expectCanarySplit('127.0.0.1');
      await named.stop();
    });
  });

  describeWith(['dnsmasq'], 'dnsmasq', () => {
    test('resolves with the printed config, though it filters private addresses, and keeps a canary split', async () => {
      const own = [
        'listen-address=127.0.0.7',
        'bind-interfaces',
        'no-resolv',
        `server=${OFFICE_RESOLVER}`,
        'stop-dns-rebind',
      ];
      const config = tempFile('dnsmasq.conf', [...own, await setUp('dnsmasq', '--forwarder', PROXY)].join('\n'));
      machine.start('dnsmasq', ['--no-daemon', `--conf-file=${config}`]);
      await expectNames(
        (name) => addressFrom('127.0.0.7', name),
        Object.keys(NAMES).filter((name) => !name.includes('outside')),
      );
      await expectCanarySplit('127.0.0.7');
    });
  });

  describeWith(['firefox-esr'], 'Firefox', () => {
    test("loads a page under the network's suffix by DoH alone, from a Worker that has no upstream", async () => {
      const serve = `http.createServer((request, response) => {
        console.log(request.headers.host);
        response.end();
      }).listen(80, '127.0.0.80', () => console.log('listening'))`;
      const pages = machine.start(process.execPath, ['-e', serve]);
      await pages.output(/listening/);
      const profile = tempDir();
      const preferences = await setUp('firefox');
      writeFileSync(join(profile, 'user.js'), preferences);
      expect(preferences).toContain('user_pref("network.trr.confirmationNS", "skip");');
      const policies = { Certificates: { Install: [caFile] } };
      await machine.write('/etc/firefox/policies/policies.json', JSON.stringify({ policies }));
      await machine.write('/etc/resolv.conf', `nameserver ${OFFICE_RESOLVER}\nsearch corp.example\n`);

      // The certificate is installed while Firefox starts, so this page asks until the name resolves.
      const asking = "<script>setInterval(() => fetch(`http://shop.corp.example/`, { mode: 'no-cors' }), 500)</script>";
      const args = ['--headless', '--profile', profile, tempFile('page.html', asking)];
      const firefox = machine.start('firefox-esr', args, { env: { HOME: profile } });
      await pages.output(/^shop.corp.example$/m);
      await firefox.stop();
    });
  });

  describeWith(['systemd-analyze'], 'the scripts that install the proxy', () => {
    // No service manager can run here, so these stand in for their commands.
    const STAND_INS = {
      kubedoh: `exec '${process.execPath}' '${BIN}' "$@"`,
      systemctl: '',
      launchctl: '',
      resolvectl: 'echo "Global: $GLOBAL_SERVERS"; echo "Link 2 (eth0): $LINK_DOMAINS"',
      // The namespace has only one user.
      install: 'exec /usr/bin/install $(echo "$@" | sed "s/-o nobody//")',
    };
    let bin;

    beforeAll(() => {
      bin = tempDir();
      for (const [name, line] of Object.entries(STAND_INS)) {
        writeFileSync(join(bin, name), `#!/bin/sh\n${line}\n`, { mode: 0o755 });
      }
    });

    /** Moves the folders that the machine has no private copy of. */
    function runScript(script, more = {}) {
      const input = script
        .replaceAll('/opt/homebrew/bin', bin)
        .replaceAll(/\/Library\/LaunchDaemons|\/var\/log/g, '/run');
      return machine.run('sh', [], { input, env: { PATH: `${bin}:${process.env.PATH}`, ...more } });
    }

    async function readPlist(path) {
      const toJson = 'import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], "rb"))))';
      return JSON.parse(await machine.mustRun('python3', ['-c', toJson, path]));
    }

    async function expectProxyFrom([program, ...args]) {
      const proxy = machine.start(program, args, { env: { PATH: bin } });
      await expectNames((name) => addressFrom('127.0.0.1', name, 5300));
      expect(await machine.mustRun('stat', ['-c', '%a', '/etc/kubedoh/proxy-token'])).toBe('600\n');
      expect(await machine.read('/etc/kubedoh/proxy-token')).toMatch(/^kdh_/);
      await proxy.stop('SIGKILL');
    }

    test('systemd-resolved gets the zones, and a valid unit whose command resolves', async () => {
      const script = await setUp('systemd-resolved');
      expect(await runScript(script, { GLOBAL_SERVERS: '192.0.2.53' })).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('has global DNS servers'),
      });
      expect(await runScript(script, { LINK_DOMAINS: 'lan ~corp.example' })).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('A link has the domain corp.example'),
      });
      expect(await runScript(script, { LINK_DOMAINS: 'eng.corp.example' })).toMatchObject({ code: 0, stderr: '' });
      expect(await machine.read('/etc/systemd/resolved.conf.d/kubedoh.conf')).toBe(
        '[Resolve]\nDNS=127.0.0.1:5300\nDomains=~fleet.internal ~clusterset.local ~svc.cluster.local ~pod.cluster.local ~corp.example\n',
      );
      const unit = '/etc/systemd/system/kubedoh-proxy.service';
      const verified = await machine.run('systemd-analyze', ['verify', unit]);
      expect([verified.code, verified.stderr]).toEqual([0, expect.not.stringContaining('kubedoh')]);

      await machine.write('/run/systemd/resolve/resolv.conf', `nameserver ${OFFICE_RESOLVER}\n`);
      const [, command] = /^ExecStart=(.*)$/m.exec(await machine.read(unit));
      await expectProxyFrom(command.replace('%d/token', '/etc/kubedoh/proxy-token').split(' '));
    });

    test("macOS gets a file for each zone, keeps others' files, and has a job whose command resolves", async () => {
      const script = await setUp('macos');
      await machine.write('/etc/resolver/corp.example', 'nameserver 192.0.2.53\n');
      expect((await runScript(script)).stderr).toContain('Another program has /etc/resolver/corp.example');
      await machine.mustRun('mv', ['/etc/resolver/corp.example', '/etc/resolver/vpn.example']);
      expect(await runScript(script)).toMatchObject({ code: 0, stderr: '' });
      expect(await machine.read('/etc/resolver/clusterset.local')).toContain('\nnameserver 127.0.0.1\nport 5300\n');

      await runScript(await setUp('macos', '--no-clusterset'));
      expect(await machine.mustRun('ls', ['/etc/resolver'])).toBe(
        'corp.example\nfleet.internal\npod.cluster.local\nsvc.cluster.local\nvpn.example\n',
      );
      await machine.write('/etc/resolv.conf', `nameserver ${OFFICE_RESOLVER}\n`);
      await expectProxyFrom((await readPlist('/run/kubedoh.proxy.plist')).ProgramArguments);
    });

    test("Apple's profile is a property list for the whole system", async () => {
      expect(await readPlist(tempFile('kubedoh.mobileconfig', await setUp('apple')))).toMatchObject({
        PayloadScope: 'System',
        PayloadContent: [{ DNSSettings: { DNSProtocol: 'HTTPS' } }],
      });
    });
  });
});
