import { X509Certificate } from 'node:crypto';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { generateCertificate } from '../../src/node/certificate.ts';
import { dnsEndpoint, ingress } from '../support/hostnames.ts';
import { describeOnMachine } from '../support/machine.ts';
import { list, service } from '../support/objects.ts';
import { BIN, tempDir, tempFile } from '../support/processes.ts';
import { ACME_ZONE, ENV, NAME_SERVERS, RESOLVERS, ROOT, startInternet, ZONE } from './internet.js';

const [NS1, NS2] = Object.values(NAME_SERVERS);
/** Each name has a load balancer in each cluster, and prefers east's. */
const BALANCERS = {
  [`pods.deep.below.${ZONE}`]: { east: '203.0.113.1', west: '203.0.113.2' },
  [`probe.${ZONE}`]: { east: '203.0.113.11', west: '203.0.113.12' },
  [`alone.${ZONE}`]: { east: '203.0.113.21', west: '203.0.113.22' },
};
const [PODS, PROBE, ALONE] = Object.keys(BALANCERS);

function apps(id, { isReady = true } = {}) {
  const annotations = { 'kubedoh/policy': 'failover', 'kubedoh/priority': id === 'east' ? '1' : '2' };
  return Object.entries(BALANCERS).map(([name, balancers], at) => [
    service(`shop/web-${at}`, {
      ips: [`10.96.0.${at + 1}`],
      endpoints: [isReady || name !== PODS ? '10.0.0.1' : '!10.0.0.1'],
    }),
    ingress(`shop/site-${at}`, { [name]: [`web-${at}`] }, { balancer: [balancers[id]], annotations }),
  ]);
}

/** Each row has the section of RFC 8906, dig's arguments, what the reply must show, and what it must not. */
const SOA = /\sIN\s+SOA\s/;
const [NOERROR, BADVERS, NO_ANSWER] = [/status: NOERROR/, /status: BADVERS/, /ANSWER: 0,/];
const [AA, RD, AD, OPT, VERSION_0] = [
  /flags:[^;]* aa/,
  /flags:[^;]* rd/,
  /flags:[^;]* ad/,
  /OPT PSEUDO/,
  /EDNS: version: 0/,
];
const [MBZ, OPTION, DO] = [/MBZ/, /OPT=100/, /EDNS: version: 0, flags: do;/];
const PLAIN = '+noedns +noad +norec';
const EDNS = '+nocookie +noad +norec +edns=0';
const EDNS_1 = '+nocookie +noad +norec +edns=1 +noednsneg';
const RFC_8906 = [
  ['8.1.1', `${PLAIN} soa`, [NOERROR, SOA, AA], [RD, AD, OPT]],
  ['8.1.2', `${PLAIN} type1000`, [NOERROR, NO_ANSWER, AA], [RD, AD, OPT]],
  ['8.1.3.1', `${PLAIN} +cd soa`, [NOERROR, SOA, AA], [RD, AD, OPT]],
  ['8.1.3.2', '+noedns +norec +ad soa', [NOERROR, SOA, AA], [RD, OPT]],
  ['8.1.3.3', `${PLAIN} +zflag soa`, [NOERROR, SOA, AA], [MBZ, RD, AD, OPT]],
  ['8.1.3.4', '+noedns +noad +rec soa', [NOERROR, SOA, AA, RD], [AD, OPT]],
  [
    '8.1.4',
    `${PLAIN} +opcode=15 +header-only`,
    [/opcode: RESERVED15, status: NOTIMP/, /QUERY: 0, ANSWER: 0, AUTHORITY: 0, ADDITIONAL: 0/],
    [AA, RD, AD, OPT],
  ],
  ['8.1.5', `${PLAIN} +tcp soa`, [NOERROR, SOA, AA], [RD, AD, OPT]],
  ['8.2.1', `${EDNS} soa`, [NOERROR, SOA, VERSION_0, AA], [AD]],
  ['8.2.2', `${EDNS_1} soa`, [BADVERS, NO_ANSWER, VERSION_0], [AA, AD]],
  ['8.2.3', `${EDNS} +ednsopt=100 soa`, [NOERROR, SOA, VERSION_0, AA], [OPTION, AD]],
  ['8.2.4', `${EDNS} +ednsflags=0x40 soa`, [NOERROR, SOA, VERSION_0, AA], [MBZ, AD]],
  ['8.2.5', `${EDNS_1} +ednsflags=0x40 soa`, [BADVERS, NO_ANSWER, VERSION_0], [MBZ, AA, AD]],
  ['8.2.6', `${EDNS_1} +ednsopt=100 soa`, [BADVERS, NO_ANSWER, VERSION_0], [OPTION, AA, AD]],
  ['8.2.7', '+norec +dnssec +bufsize=512 +ignore dnskey', [NOERROR, VERSION_0], []],
  ['8.2.8', `${EDNS} +dnssec soa`, [NOERROR, SOA, DO, AA], []],
  ['8.2.9', `${EDNS_1} +dnssec soa`, [BADVERS, NO_ANSWER, DO], [AA]],
  ['8.2.10', '+edns=0 +noad +norec +cookie +nsid +expire +subnet=0.0.0.0/0 soa', [NOERROR, SOA, VERSION_0, AA], [AD]],
];

describeOnMachine(
  ['named', 'unbound', 'dig', 'nsupdate', 'zonemaster-cli', 'pebble', 'lego'],
  'two name servers under a private root',
  () => {
    let internet;
    const balancers = {};

    beforeAll(async () => {
      const addresses = Object.values(BALANCERS).flatMap(Object.values);
      internet = await startInternet(addresses);
      const listen = (some) =>
        internet.machine.start(process.execPath, [
          '-e',
          `for (const host of ${JSON.stringify(some)}) require('net').createServer((socket) => socket.destroy()).listen(80, host)`,
        ]);
      for (const name of [PROBE, ALONE]) balancers[name] = listen([BALANCERS[name].east]);
      listen(addresses.filter((address) => ![PROBE, ALONE].some((name) => BALANCERS[name].east === address)));
      await Promise.all(['east', 'west'].map((id) => internet.push(id, apps(id))));
    });

    test.for(RFC_8906)('RFC 8906, %s', async ([, args, wanted, unwanted]) => {
      const output = await internet.dig(NS1, '+nocmd', '+noquestion', ZONE, ...args.split(' '));
      for (const pattern of wanted) expect(output).toMatch(pattern);
      for (const pattern of unwanted) expect(output).not.toMatch(pattern);
    });

    test('Zonemaster finds no error, apart from addresses that are not global', async () => {
      const args = [ZONE, '--hints', internet.hints, '--no-ipv6', '--raw', '--level', 'INFO', '--no-progress'];
      const output = await internet.machine.mustRun('zonemaster-cli', args);
      const errors = [...output.matchAll(/ (?:ERROR|CRITICAL) +(\w+)/g)].map(([, tag]) => tag);
      expect(output).toMatch(/ENOUGH_NS_DEL/);
      expect(errors).toEqual([NS1, NS2].map(() => 'NAMESERVER_IP_PRIVATE_NETWORK'));
    });

    /** Two clients ask for one name at once. Neither is validated until `present` has run for both. */
    async function issueToBoth(name, present) {
      const folder = tempDir();
      const issued = ['east', 'west'].map(async (id) => {
        const script = tempFile(
          'hook',
          `#!/bin/sh
        set -e
        [ "$1" = present ] || exit 0
        ${present(id)}
        touch ${folder}/${id}.done
        until [ -e ${folder}/east.done ] && [ -e ${folder}/west.done ]; do sleep 0.1; done
        sleep 1.5`,
        );
        chmodSync(script, 0o755);
        const env = { ...ENV, EXEC_PATH: script, EXEC_POLLING_INTERVAL: '1', LEGO_CA_CERTIFICATES: internet.authority };
        const flags = [
          '--server',
          'https://localhost:14000/dir',
          '--accept-tos',
          '--email',
          `${id}@corp.example`,
          '--path',
          join(folder, id),
        ];
        await internet.machine.mustRun(
          'lego',
          [...flags, '--dns', 'exec', '--dns.resolvers', RESOLVERS.unbound, '--domains', name, 'run'],
          { env },
        );
        return new X509Certificate(readFileSync(join(folder, id, 'certificates', `${name}.crt`))).subjectAltName;
      });
      expect(await Promise.all(issued)).toEqual([`DNS:${name}`, `DNS:${name}`]);
    }

    test("pebble issues a certificate to two lego clients at once, by their clusters' DNSEndpoints", async () => {
      const { cert, key } = await generateCertificate([]);
      internet.authority = tempFile('cert', cert);
      const config = {
        pebble: { listenAddress: '127.0.0.1:14000', certificate: internet.authority, privateKey: tempFile('key', key) },
      };
      const env = { PEBBLE_VA_NOSLEEP: '1', PEBBLE_WFE_NONCEREJECT: '0' };
      await internet.machine
        .start('pebble', ['-config', tempFile('config', config), '-dnsserver', `${RESOLVERS.unbound}:53`], { env })
        .output(/Listening on/);

      await issueToBoth(PROBE, (id) => {
        const objects = tempFile(
          'objects',
          list([apps(id), dnsEndpoint('certs/a', [[`_acme-challenge.${PROBE}`, 'TXT', ['TOKEN']]])]),
        );
        return `sed -i "s/TOKEN/$3/" ${objects}; ${process.execPath} ${BIN} export --cluster ${id} --domain cluster.local --from-file ${objects}`;
      });
    });

    test("with acmeChallenges, they write to their provider's zone instead", async () => {
      await internet.configure({ acmeChallenges: ACME_ZONE });
      await issueToBoth(
        ALONE,
        () => `printf 'server ${ROOT}\\nzone ${ACME_ZONE}\\nupdate add %s 1 TXT "%s"\\nsend\\n' "$2" "$3" | nsupdate`,
      );
    });

    const checkNameServers = async () => {
      const { stdout } = await internet.machine.run(process.execPath, [BIN, 'check', '-o', 'json'], { env: ENV });
      return JSON.parse(stdout).checks.filter(({ check }) => check.startsWith('name server'));
    };

    /** Both resolvers must give west's address, and have given east's until then. */
    async function expectFailover(name, incident) {
      const answers = () =>
        Promise.all(
          Object.values(RESOLVERS).map(async (resolver) => (await internet.dig(resolver, name, '+short')).trim()),
        );
      const { east, west } = BALANCERS[name];
      expect(await answers()).toEqual([east, east]);
      await incident();
      await expect.poll(answers, { timeout: 30_000, interval: 300 }).toEqual([west, west]);
    }

    test('unbound and BIND follow the delegation, and fail over when the pods go', () =>
      expectFailover(PODS, () => internet.push('east', apps('east', { isReady: false }))));

    test('they fail over when a probe fails', () => expectFailover(PROBE, () => balancers[PROBE].stop()));

    test('check compares each name server with the Worker, and fails one that has fallen silent', async () => {
      const agrees = { status: 'ok', detail: expect.stringMatching(/at serial \d{10}, and agrees with the Worker/) };
      expect(await checkNameServers()).toMatchObject([agrees, agrees]);
      internet.nameServers[1].signal('SIGSTOP');
      const findings = await checkNameServers().finally(() => internet.nameServers[1].signal('SIGCONT'));
      expect(findings).toMatchObject([
        agrees,
        { status: 'failure', detail: expect.stringContaining(`at ${NS2}, asked for ${ZONE} over UDP`) },
      ]);
    });

    test('they fail over when a probe fails while the Worker is down, and absent names are still denied', async () => {
      await internet.serve.stop('SIGKILL');
      await expectFailover(ALONE, () => balancers[ALONE].stop());
      for (const resolver of Object.values(RESOLVERS))
        expect(await internet.dig(resolver, `a.b.${ZONE}`)).toMatch(/status: NXDOMAIN/);
    });
  },
);
