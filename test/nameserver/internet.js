// A private Internet in a network namespace: a root zone on BIND, two of kubedoh's name servers, and two resolvers.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startMachine } from '../support/machine.ts';
import { list } from '../support/objects.ts';
import { BIN, tempDir, tempFile, until } from '../support/processes.ts';
import { ADMIN, RESOLVER } from '../support/worker.ts';

export const ZONE = 'apps.corp.example';
export const ROOT = '198.51.100.1';
/** The second lies inside the zone, and so needs glue. */
export const NAME_SERVERS = { 'ns1.corp.example': '198.51.100.11', [`ns2.${ZONE}`]: '198.51.100.12' };
export const RESOLVERS = { unbound: '127.0.0.1', BIND: '198.51.100.53' };
/** This zone stands for one at the user's DNS provider, and takes updates. */
export const ACME_ZONE = 'acme.corp.example';
export const ENV = { KUBEDOH_URL: 'http://127.0.0.1:8787', KUBEDOH_TOKEN: ADMIN };

const apexOf = (zone) => `$TTL 300\n${zone}. SOA a.root. admin.root. 1 14400 3600 604800 1\n${zone}. NS a.root.\n`;
const ROOT_ZONE = [
  apexOf(''),
  `a.root. A ${ROOT}`,
  `${ACME_ZONE}. NS a.root.`,
  ...Object.entries(NAME_SERVERS).flatMap(([name, address]) => [`${ZONE}. NS ${name}.`, `${name}. A ${address}`]),
  '',
].join('\n');

export async function startInternet(moreAddresses) {
  const machine = await startMachine();
  const addresses = [ROOT, RESOLVERS.BIND, ...Object.values(NAME_SERVERS), ...moreAddresses];
  await machine.mustRun('ip', ['-batch', '-'], {
    input: addresses.map((each) => `address add ${each} dev lo`).join('\n'),
  });
  const hints = tempFile('hints', `. 3600 NS a.root.\na.root. 3600 A ${ROOT}\n`);

  function startNamed(address, options, zones, files = {}) {
    const folder = tempDir();
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    const common = `directory "${folder}"; pid-file none; session-keyfile none; notify no; dnssec-validation no;
      listen-on { ${address}; }; listen-on-v6 { none; };`;
    const config = tempFile('named.conf', `options { ${common} ${options} };\ncontrols { };\n${zones}\n`);
    return machine.start('named', ['-4', '-g', '-n', 1, '-c', config]).output(/running$/m);
  }
  const rootZones = `zone "." { type primary; file "root"; };
    zone "${ACME_ZONE}" { type primary; file "acme"; allow-update { any; }; };`;
  const unboundConfig = `server:
    interface: ${RESOLVERS.unbound}
    root-hints: "${hints}"
    qname-minimisation-strict: yes
    use-caps-for-id: yes
    harden-below-nxdomain: yes
    module-config: "iterator"
    do-ip6: no
    unblock-lan-zones: yes
    local-zone: "100.51.198.in-addr.arpa." nodefault
    username: ""
    chroot: ""
    pidfile: ""
    use-syslog: no`;

  const kubedoh = (args, env = ENV) => machine.mustRun(process.execPath, [BIN, ...args], { env });
  const serve = machine.start(process.execPath, [BIN, 'serve', '--data-dir', tempDir()], {
    env: { KUBEDOH_ADMIN_TOKEN: ADMIN },
  });
  await Promise.all([
    serve.output(/serving on/),
    startNamed(ROOT, 'recursion no;', rootZones, { root: ROOT_ZONE, acme: apexOf(ACME_ZONE) }),
    startNamed(RESOLVERS.BIND, 'allow-recursion { any; };', `zone "." { type hint; file "${hints}"; };`),
    machine.start('unbound', ['-d', '-v', '-c', tempFile('unbound.conf', unboundConfig)]).output(/start of service/),
  ]);

  function configure(delegation) {
    const glue = { name: `ns2.${ZONE}`, type: 'A', values: [NAME_SERVERS[`ns2.${ZONE}`]], ttl: 300 };
    const hostZones = [{ domain: ZONE, delegation: { nameServers: Object.keys(NAME_SERVERS), ...delegation } }];
    const records = [glue, { name: ZONE, type: 'CAA', values: ['0 issue "pebble.letsencrypt.org"'] }];
    return kubedoh([
      'config',
      'apply',
      '-f',
      tempFile('config', { ...RESOLVER, sharedTTL: 1, negativeTTL: 1, hostZones, records }),
    ]);
  }
  await configure();

  const env = {
    ...ENV,
    KUBEDOH_TOKEN: JSON.parse(await kubedoh(['tokens', 'create', '--role', 'replica', '-o', 'json'])).token,
  };
  const nameServers = Object.values(NAME_SERVERS).map((address) =>
    machine.start(
      process.execPath,
      [BIN, 'nameserver', '--replica', tempDir(), '--listen', `${address}:53`, '--probe'],
      { env },
    ),
  );
  const dig = (server, ...args) => machine.mustRun('dig', [`@${server}`, '+tries=1', '+time=3', ...args]);
  for (const address of Object.values(NAME_SERVERS))
    await until(() => dig(address, ZONE, 'SOA', '+short'), `the name server at ${address}`);

  const exportArgs = (id, objects) => [
    'export',
    '--cluster',
    id,
    '--domain',
    'cluster.local',
    '--from-file',
    tempFile('objects', list(objects)),
  ];
  return {
    machine,
    hints,
    serve,
    nameServers,
    kubedoh,
    configure,
    dig,
    push: (id, objects) => kubedoh([...exportArgs(id, objects), '--force']),
  };
}
