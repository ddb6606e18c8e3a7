import { shellCommand } from '../base/quoting.ts';
import { nested, plist, plistString } from './apple.ts';
import { SERVICE_PATH, scriptStart, serviceCommand, storeCredentials, TOKEN_FILE, vpnNote } from './proxy-service.ts';
import { forwarderParts, type Setup, type SetupInput, writeFile } from './setup.ts';
import { proxyZones } from './zones.ts';

const LABEL = 'kubedoh.proxy';
const JOB_FILE = `/Library/LaunchDaemons/${LABEL}.plist`;
const LOG_FILE = '/var/log/kubedoh-proxy.log';
const USER = 'nobody';

/** This line marks the files in /etc/resolver that the script may replace or remove. */
const MARK = '# Written by kubedoh.';

function launchdJob(input: SetupInput): string {
  const command = serviceCommand(input, TOKEN_FILE, '/etc/resolv.conf');
  return plist([
    `<key>Label</key>${plistString(LABEL)}`,
    ...nested('<key>ProgramArguments</key><array>', command.map(plistString), '</array>'),
    `<key>EnvironmentVariables</key><dict><key>PATH</key>${plistString(SERVICE_PATH)}</dict>`,
    `<key>UserName</key>${plistString(USER)}`,
    `<key>StandardErrorPath</key>${plistString(LOG_FILE)}`,
    '<key>KeepAlive</key><true/>',
  ]);
}

/** Writes a script that runs the proxy under launchd, and gives each of kubedoh's zones a file in /etc/resolver. */
export function macos(input: SetupInput): Setup {
  const { address, port } = forwarderParts(input);
  const resolverFiles = proxyZones(input).map((zone) => `/etc/resolver/${zone}`);
  const script = [
    ...scriptStart(),
    `set -- ${shellCommand(resolverFiles)}`,
    'for file in "$@"; do',
    `  [ ! -e "$file" ] || grep -qxF '${MARK}' "$file" ||`,
    '    { echo "Another program has $file. Move it away first." >&2; exit 1; }',
    'done',
    '',
    ...storeCredentials(input, USER),
    `install -m 644 -o ${USER} /dev/null ${LOG_FILE}`,
    writeFile(JOB_FILE, [launchdJob(input)]),
    '',
    '# Zones that kubedoh no longer has go back to the usual resolver.',
    'mkdir -p /etc/resolver',
    'for file in /etc/resolver/*; do',
    `  if grep -qsxF '${MARK}' "$file"; then rm "$file"; fi`,
    'done',
    'for file in "$@"; do',
    `  printf '%s\\n' ${shellCommand([MARK, `nameserver ${address}`, `port ${port}`])} > "$file"`,
    'done',
    '',
    `launchctl unload ${JOB_FILE} 2> /dev/null || true`,
    `launchctl load -w ${JOB_FILE}`,
  ];
  return {
    text: script.join('\n'),
    warnings: [
      "Save this script, read it, and run it with sudo sh. Only kubedoh's zones go to the proxy.",
      `macOS also asks multicast DNS for names under .local: prefer the names under ${input.info.fleetDomain}.`,
      vpnNote(JOB_FILE),
      'dig and nslookup ignore /etc/resolver, so try a name with: dscacheutil -q host -a name NAME',
      `To undo it: launchctl unload ${JOB_FILE}; rm ${JOB_FILE} $(grep -lxF '${MARK}' /etc/resolver/*)`,
    ],
  };
}
