import { shellCommand } from '../base/quoting.ts';
import {
  demand,
  SERVICE_PATH,
  scriptStart,
  serviceCommand,
  storeCredentials,
  TOKEN_FILE,
  vpnNote,
} from './proxy-service.ts';
import type { Setup, SetupInput } from './setup.ts';
import { writeFile } from './setup.ts';
import { proxyZones } from './zones.ts';

const UNIT_FILE = '/etc/systemd/system/kubedoh-proxy.service';
const DROP_IN = '/etc/systemd/resolved.conf.d/kubedoh.conf';

/** This file lists the network's own resolvers, where /etc/resolv.conf would lead back to systemd-resolved. */
const NETWORK_RESOLVERS = '/run/systemd/resolve/resolv.conf';

/** systemd expands `%d` to the folder of a service's credentials. */
const TOKEN_CREDENTIAL = '%d/token';

/** Quotes a word of ExecStart, in which systemd would expand `%` and `$`. */
function unitWord(word: string): string {
  if (word === TOKEN_CREDENTIAL || /^[-\w:./]+$/.test(word)) return word;
  return JSON.stringify(word).replace(/[%$]/g, '$&$&');
}

function unit(input: SetupInput): string[] {
  return [
    '[Unit]',
    'Description=kubedoh proxy',
    'After=systemd-resolved.service',
    '',
    '[Service]',
    `Environment=PATH=${SERVICE_PATH}`,
    `ExecStart=${serviceCommand(input, TOKEN_CREDENTIAL, NETWORK_RESOLVERS).map(unitWord).join(' ')}`,
    ...(input.token ? [`LoadCredential=token:${TOKEN_FILE}`] : []),
    'DynamicUser=yes',
    'AmbientCapabilities=CAP_NET_BIND_SERVICE',
    'Restart=always',
    'RestartSec=2',
    '',
    '[Install]',
    'WantedBy=multi-user.target',
  ];
}

/** Writes a script that runs the proxy as a service, and routes kubedoh's zones to it. */
export function systemdResolved(input: SetupInput): Setup {
  // A tilde routes a zone without adding it to the search list.
  const zones = proxyZones(input);
  const domains = zones.map((zone) => `~${zone}`);
  const script = [
    ...scriptStart(),
    "# systemd-resolved takes all global servers to be alike, so another one would deny kubedoh's names.",
    'servers=$(resolvectl dns)',
    demand(
      `[ -e ${DROP_IN} ] || ! echo "$servers" | grep -q '^Global: *[^ ]'`,
      'systemd-resolved has global DNS servers. Move them from resolved.conf to a network interface first.',
    ),
    '# It would also ask a link that has one of the same domains, and take whichever answer came first.',
    `for zone in ${shellCommand(zones)}; do`,
    `  ! resolvectl domain | grep '^Link' | tr -s ' ~' '\\n' | grep -qxF "$zone" ||`,
    '    { echo "A link has the domain $zone, so its servers would race kubedoh. Take it off that link first: resolvectl domain shows which." >&2; exit 1; }',
    'done',
    '',
    ...storeCredentials(input, 'root'),
    writeFile(UNIT_FILE, unit(input)),
    'mkdir -p /etc/systemd/resolved.conf.d',
    writeFile(DROP_IN, ['[Resolve]', `DNS=${input.forwarder}`, `Domains=${domains.join(' ')}`]),
    '',
    'systemctl daemon-reload',
    'systemctl enable kubedoh-proxy',
    'systemctl restart systemd-resolved kubedoh-proxy',
  ];
  return {
    text: script.join('\n'),
    warnings: [
      "Save this script, read it, and run it with sudo sh. It needs systemd 251 or later. Only kubedoh's zones go to the Worker.",
      'If a network or a VPN later gives a link one of these domains, its servers race kubedoh, and answers become a matter of chance.',
      vpnNote(UNIT_FILE),
      'If /etc/nsswitch.conf has mdns4_minimal [NOTFOUND=return], names under .local may never reach DNS.',
      `To undo it: systemctl disable --now kubedoh-proxy; rm ${UNIT_FILE} ${DROP_IN}; systemctl restart systemd-resolved`,
    ],
  };
}
